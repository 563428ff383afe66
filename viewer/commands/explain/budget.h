/* The options --fail-over SIZE and --metric, and a verdict as an error. One that is over is VMS_ERR_OVER_BUDGET. */
#pragma once

#include "viewer/analysis/budget/verdict.h"
#include "viewer/analysis/growth/diff.h"
#include "viewer/commands/client.h"

// clang-format off
#define VMS_BUDGET_OPTIONS \
    {"fail-over", "SIZE", "exit with status 3 if the metric is over SIZE", 0}, \
    {"metric", "METRIC", "what --fail-over checks: heap (default), footprint or peak", 0}
// clang-format on

#define VMS_SEARCH_HINT "take the snapshot with `vmclient take PROCESS --find-leaks`"

/* Without --fail-over, the limit is VMS_NO_LIMIT and every check passes. */
bool vms_budget_parse(const struct vms_args *args, struct vms_budget *budget, struct vms_error *err);
/* Every point that the SNAP means must be within it. */
bool vms_budget_check(const struct vms_budget *budget, struct vms_series *series, struct vms_wrappers *wrappers,
                      struct vms_error *err);

struct vms_budget_side {
    const struct vms_series *series;
    const struct vms_model *model;
};

/* The same for one point that has been read. */
bool vms_budget_check_point(const struct vms_budget *budget, struct vms_budget_side side, struct vms_wrappers *wrappers,
                            struct vms_error *err);
/* The net growth of the figure must be within it. `diff` supplies the rises that a failure names. */
bool vms_budget_check_growth(const struct vms_budget *budget, struct vms_budget_side before,
                             struct vms_budget_side after, const struct vms_diff *diff, struct vms_error *err);
