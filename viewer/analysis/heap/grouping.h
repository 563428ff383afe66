/* The heap of a snapshot, summed by some property of its blocks. By stack, function and image, raw mappings form groups
 * of their own beside the heap's. */
#pragma once

#include "viewer/model/call_site.h"
#include "viewer/model/paths.h"

enum vms_group_by {
    VMS_BY_STACK,
    VMS_BY_FUNCTION,
    VMS_BY_IMAGE,
    VMS_BY_THREAD,
    VMS_BY_SIZE,
    VMS_BY_CLASS,
    VMS_BY_PROCESS,
    /* Only a tally groups so. Neither needs the heap. */
    VMS_BY_REGION,
    VMS_BY_FOOTPRINT, /* processes, by their shares of the footprint */
};

static inline bool vms_group_by_uses_stacks(enum vms_group_by by)
{
    return by == VMS_BY_STACK || by == VMS_BY_FUNCTION || by == VMS_BY_IMAGE;
}

struct vms_group {
    uint64_t bytes, blocks;
    double variance; /* of `bytes`; 0 if they are exact */
    bool mapping;
    bool known;       /* false for the one group of all that lacks the property */
    const char *name; /* of the function, thread, class or process, or the image's path; may be NULL */
    uint64_t number;  /* the size, thread id or pid; else unknown */
    /* Its heaviest member. */
    const struct vms_model_process *process;
    uint32_t leaf;
    uint64_t heaviest;
    size_t arrival; /* keeps the order of equals the same on every system */
};

struct vms_grouping {
    struct vms_block_visitor visitor;
    enum vms_group_by by;
    Vms__LeakState leak;              /* if set after init, only the blocks in that state count */
    VMS_VEC(struct vms_group) groups; /* largest first, once finished */
    uint64_t bytes, blocks;           /* over the processes whose heap is known */
    uint64_t mapped_bytes, mappings;  /* which those leave out */

    struct vms_wrappers *wrappers;
    struct vms_map row_of_identity;
    struct vms_interner names;
    struct vms_paths paths;
    struct vms_total listed; /* the blocks in that state */
};

/* Returns NULL if the snapshot's totals are enough, else the visitor that must see its blocks. */
struct vms_block_visitor *vms_grouping_init(struct vms_grouping *grouping, enum vms_group_by by,
                                            struct vms_wrappers *wrappers);
/* Call it once the model is whole. The groups point into the model. */
void vms_grouping_finish(struct vms_grouping *grouping, const struct vms_model *model);
void vms_grouping_deinit(struct vms_grouping *grouping);

/* Whether any of the heap has the property. */
bool vms_grouping_knows_any(const struct vms_grouping *grouping);
