/* A visitor that keeps a bounded number of the blocks that pass a filter, and counts them all. */
#pragma once

#include "viewer/analysis/heap/block_filter.h"

struct vms_chosen_block {
    const struct vms_model_process *process;
    struct vms_block block;
};

struct vms_block_selection {
    struct vms_block_visitor visitor;
    struct vms_block_filter filter;
    uint64_t skip, most; /* keep `most`, after the first `skip` */
    bool largest;        /* or keep the `most` largest, largest first */
    /* If set, it gets the chosen blocks at once, and none is kept. Not for the largest. */
    struct vms_block_visitor *pass_to;

    VMS_VEC(struct vms_chosen_block) kept;
    uint64_t matched, matched_bytes, chosen, chosen_bytes;
    uint64_t represented_bytes; /* that samples among the matched stand for, besides their own */
    double variance;            /* of that */
    uint64_t least_size;        /* that can still be among the largest */
};

/* Set the first members, then call this. */
struct vms_block_visitor *vms_block_selection_start(struct vms_block_selection *selection);
void vms_block_selection_finish(struct vms_block_selection *selection);
void vms_block_selection_deinit(struct vms_block_selection *selection);
