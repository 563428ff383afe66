/* What changed between two snapshots. */
#pragma once

#include "viewer/analysis/growth/tally.h"

struct vms_change {
    struct vms_subject subject; /* its stack is the later snapshot's, unless it was released */
    struct vms_usage before, after;
    int64_t bytes, blocks; /* `blocks` is 0 where either count is unknown */
    double variance;       /* of `bytes`; too high if both sides hold the same samples */
    bool is_new, is_released;
    size_t arrival;
};

struct vms_diff {
    VMS_VEC(struct vms_change) changes; /* only what changed: the largest growth first, the largest fall last */
    /* Over all entries, changed or not. */
    struct vms_diff_sum {
        uint64_t before, after;
    } total, mappings; /* the total is of the heap or the regions, without raw mappings */
    bool estimated;    /* either heap was sampled */
    struct vms_tally tally;
};

struct vms_diff_side {
    const struct vms_model *model;
    const struct vms_grouping *blocks; /* as for vms_tally_update */
};

struct vms_diff_request {
    enum vms_group_by by; /* both sides must suit it */
    struct vms_diff_side before, after;
    struct vms_wrappers *wrappers;
    bool one_profile; /* they are points of one file, which counts as one run even without a pid */
};

/* The changes point into both models. A zeroed diff may be released too. */
void vms_diff_init(struct vms_diff *diff, const struct vms_diff_request *request);
void vms_diff_deinit(struct vms_diff *diff);

/* What was `asked` for, or if that is NULL the first of stack, class and region that both suit, else process; but stack
 * for a massif profile. By process becomes by footprint where a heap is unknown. */
enum vms_group_by vms_diff_choose_grouping(const enum vms_group_by *asked, const struct vms_model *before,
                                           const struct vms_model *after);

/* The changes that a limit on rows leaves out, which lie between the large rises and the large falls. */
struct vms_minor_changes {
    size_t first, end;
    uint64_t rise, fall; /* their sums in each direction */
};

struct vms_minor_changes vms_diff_minor_changes(const struct vms_diff *diff, uint64_t most_rows);

/* `after` minus `before`, held to what the type can hold. */
int64_t vms_difference(uint64_t before, uint64_t after);
