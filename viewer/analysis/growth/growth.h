/* Ranks what grows in a series, which it is given a point at a time and does not keep. */
#pragma once

#include "viewer/analysis/growth/history.h"
#include "viewer/analysis/growth/kept_stacks.h"

struct vms_growth_row {
    struct vms_subject subject; /* it lasts as long as the growth */
    enum vms_trend trend;
    struct vms_balance first, last;
    int64_t bytes;   /* from the first to the last */
    double rate;     /* in bytes per unit of the run's time; NAN if no time passed */
    double variance; /* of `bytes`; 0 if they are exact */
    size_t arrival;
};

/* The points between two restarts. */
struct vms_growth_run {
    const Vms__Summary *first, *last;
    size_t first_point, last_point;   /* as numbered by the caller */
    size_t points, used_points;       /* those that lack the grouping are not used */
    size_t noisy_rows, unproven_rows; /* that rise and fall; that may have risen evenly by chance */
    const char *unit;                 /* of time: "s", massif's "i" or "B", or "snapshot" */
    double span;
    VMS_VEC(enum vms_group_by) groupings; /* that the rows have; none if no two points suit any */
    VMS_VEC(struct vms_growth_row) rows;  /* what changed: by trend, then the fastest or largest first */
};

struct vms_growth_track {
    struct vms_ledger ledger;
    struct vms_history history;
    VMS_VEC(struct vms_subject) subjects; /* of the ledger's accounts */
    bool knows_any;                       /* more than an empty heap */
};

enum { VMS_MOST_TRACKS = 5 };

struct vms_growth {
    VMS_VEC(struct vms_growth_run) runs; /* oldest first */

    struct vms_growth_track tracks[VMS_MOST_TRACKS];
    size_t track_count;
    struct vms_kept_stacks stacks;
    struct vms_arena arena, latest; /* the second holds the newest summary */
};

/* Without `by`, each run is ranked by stack if it has stacks, else by class and by region type, else by process.
 * By process means by footprint where a heap is unknown. It must not be moved afterwards. */
void vms_growth_init(struct vms_growth *growth, const enum vms_group_by *by, struct vms_wrappers *wrappers);
/* Points come in order of time. `blocks` is as for vms_ledger_post. */
void vms_growth_add(struct vms_growth *growth, size_t point, const struct vms_model *model,
                    const struct vms_grouping *blocks);
void vms_growth_finish(struct vms_growth *growth);
void vms_growth_deinit(struct vms_growth *growth);

/* Whether a leak may have gone without being called steady, for want of points. */
bool vms_run_is_too_short(const struct vms_growth_run *run);
