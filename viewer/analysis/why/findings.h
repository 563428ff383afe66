/* Divides a footprint's change among its causes, and each cause among the clues to it. */
#pragma once

#include "viewer/analysis/why/tracks.h"

/* Further evidence is a further member, and a function that fills it in, as search.h has. */
struct vms_finding {
    enum vms_cause cause;
    int64_t delta;   /* of the footprint; those of all findings add up to its change, but for VMS_CAUSE_OUTSIDE */
    uint64_t bytes;  /* at the end */
    double variance; /* of `delta`; 0 unless the heap is sampled */
    enum vms_trend trend;

    const struct vms_tracked_process *process; /* in which it grew most; NULL if it is of no one process */
    size_t process_count;                      /* in which it grew about as much */

    enum vms_clue clue;
    const char *name;       /* its track's */
    const char *class_name; /* or NULL */
    uint64_t size;          /* of each block, or VMS_UNKNOWN */
    uint32_t leaf;          /* in the kept stacks, or 0 */
    int64_t more;           /* blocks, regions or processes; 0 if unknown */
    uint64_t gained;        /* the bytes that its track gained in `process`, in memory or not */
    bool is_newly_touched;  /* its blocks or mappings are older, and only their pages are new */
};
typedef VMS_VEC(struct vms_finding) vms_findings;

/* Largest first. They point into the tracks. What is too small to matter is one finding for each cause. */
void vms_find_causes(const struct vms_tracks *tracks, vms_findings *out);
