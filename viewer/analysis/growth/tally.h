/* Sums one snapshot after another into entries that keep their place, so that snapshots can be compared. Raw
 * mappings get entries of their own beside the heap's stacks, functions and images. */
#pragma once

#include "viewer/analysis/heap/grouping.h"
#include "viewer/model/matching.h"

/* What an entry is about. */
struct vms_subject {
    enum vms_group_by by;
    bool known;       /* false for all that lacks the property */
    bool mapping;     /* anonymous mmap, not the heap */
    const char *name; /* as in a group, or a region's type; owned by the tally; may be NULL */
    const char *role; /* of a process; owned by the tally; may be NULL */
    uint64_t number;  /* the size, thread id or pid; else unknown */
    /* Its heaviest stack, in the last model that had any of it. */
    const struct vms_model_process *process;
    uint32_t leaf;
};

struct vms_usage {
    uint64_t bytes;  /* of regions, their weight */
    uint64_t blocks; /* or regions; may be unknown */
    double age_ns;   /* summed over the blocks; NAN unless all have one */
    double variance; /* of `bytes`; 0 if they are exact */
};

struct vms_tally_entry {
    struct vms_subject subject;
    struct vms_usage usage; /* in the last model */
    bool present;           /* there */
    uint64_t heaviest;
};

/* Set the first three members, and zero the rest. */
struct vms_tally {
    enum vms_group_by by;
    struct vms_wrappers *wrappers;
    bool without_file_cache;      /* in regions */
    struct vms_matching matching; /* across builds, threads and processes go by name instead of id */
    VMS_VEC(struct vms_tally_entry) entries;
    struct vms_map entry_of_key;
    struct vms_interner names;
};

/* Replaces the usage with the model's. By size or thread it needs the finished grouping of the model's blocks;
 * otherwise `blocks` is NULL. */
void vms_tally_update(struct vms_tally *tally, const struct vms_model *model, const struct vms_grouping *blocks);
void vms_tally_deinit(struct vms_tally *tally);

bool vms_tally_sums_heap(enum vms_group_by by);
/* Whether the snapshot can be summed that way. An empty heap suits every way of summing a heap. */
bool vms_tally_suits(enum vms_group_by by, const struct vms_model *model, const struct vms_grouping *blocks);
