/* The call sites that a failed budget names. A snapshot knows only what is live in it, so none is named for a peak that
 * has passed, or for a footprint that lies elsewhere. */
#pragma once

#include "viewer/analysis/budget/verdict.h"
#include "viewer/analysis/growth/diff.h"

enum { VMS_MOST_CONTRIBUTORS = 3 };

struct vms_contributors {
    struct vms_contributor {
        struct vms_subject subject;
        uint64_t bytes; /* that it holds, or grew by */
        double variance;
    } items[VMS_MOST_CONTRIBUTORS]; /* largest first */
    size_t count;

    /* These own the subjects' names. */
    struct vms_grouping functions;
    struct vms_diff own_diff;
};

/* The verdict must be over its budget. For one on growth, `diff` is that of the whole snapshots; otherwise NULL. */
void vms_contributors_init(struct vms_contributors *contributors, const struct vms_verdict *verdict,
                           const struct vms_diff *diff, struct vms_wrappers *wrappers);
void vms_contributors_deinit(struct vms_contributors *contributors);

/* Whether the heap shows what was live at its peak. */
bool vms_scope_is_at_peak(const struct vms_model *scope);
