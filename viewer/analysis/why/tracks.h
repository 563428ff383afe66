/* Follows every figure that may explain a footprint's change through one run of a program, a snapshot at a time. */
#pragma once

#include "viewer/analysis/growth/history.h"
#include "viewer/analysis/growth/kept_stacks.h"
#include "viewer/analysis/why/causes.h"
#include "viewer/analysis/why/runtimes.h"

/* What tells one track of a cause from another. */
enum vms_clue {
    VMS_CLUE_NONE, /* it is the cause's whole size */
    VMS_CLUE_CALL_SITE,
    VMS_CLUE_CLASS,
    VMS_CLUE_SIZE,
    VMS_CLUE_REGION,
};

struct vms_track {
    enum vms_cause cause;
    enum vms_clue clue;
    const char *name; /* of the call site, the class, the size or the regions; else "" */
    uint64_t size;    /* of each block, with VMS_CLUE_SIZE */
    uint32_t leaf;    /* in the kept stacks: its heaviest stack */
    /* The history has its latest figures, and these are from when its process was first seen. */
    struct vms_usage first;
    uint64_t first_virtual, virtual; /* of regions */

    uint32_t heaviest_leaf; /* in the snapshot being read */
    uint64_t heaviest;
};

struct vms_tracked_process {
    uint64_t pid, start;
    const char *name, *role, *record_hint;
    const char *unknown_heap; /* why its heap is not all known, or NULL */
    const struct vms_runtime *runtime;
    bool is_recorded;
    bool has_had_stacks;
    enum vms_heap_knowledge knowledge; /* when it was first seen, which every later snapshot is held to */
    size_t first_point, last_point;
    struct vms_cause_sizes first, last;
    int64_t copied; /* its rise in `sharing` while no process came or went */
    VMS_VEC(size_t) tracks;
    size_t whole[VMS_PROCESS_CAUSES]; /* the tracks of its sizes */
};

/* The first three tracks are of all processes together. The total leaves out the recorder's table, which grows in
 * steps that say nothing of the program's trend. */
enum { VMS_TOTAL_TRACK, VMS_COPY_ON_WRITE_TRACK, VMS_PROCESSES_TRACK };

/* Set the first two, and zero the rest. */
struct vms_tracks {
    struct vms_wrappers *wrappers;
    bool uses_heaps; /* if so, it passes over the snapshots that lack a heap which the first had */

    size_t points, first_index, last_index; /* those that it has used */
    const Vms__Summary *first, *last;
    uint64_t highest; /* of vms_explained_size */
    bool processes_changed;
    VMS_VEC(struct vms_tracked_process) processes;
    VMS_VEC(struct vms_track) all;
    struct vms_history history; /* with an entry for each track */
    struct vms_kept_stacks stacks;

    struct vms_tally tally;
    struct vms_map process_of_run;
    struct vms_interner keys, texts;
    struct vms_arena arena, latest;
};

void vms_tracks_add(struct vms_tracks *tracks, size_t index, const struct vms_model *model);
void vms_tracks_deinit(struct vms_tracks *tracks);

/* The footprint, or for a profile that has none, all the memory that it counts. It may be unknown. */
uint64_t vms_explained_size(const Vms__Summary *summary);
/* With the pid, it tells one run of a process from another. */
uint64_t vms_process_start(const Vms__Process *process);
/* The name of a stack's track: its call site, down to the line. */
void vms_name_call_site(struct vms_wrappers *wrappers, const struct vms_model_process *process, uint32_t leaf,
                        struct vms_buffer *out);
