/* Ranks what grows in a series, which it is given a point at a time and does not keep. */
#pragma once

#include "viewer/analysis/growth/history.h"
#include "viewer/analysis/growth/kept_stacks.h"

struct vms_growth_row {
    struct vms_subject subject; /* it lasts as long as the growth */
    enum vms_trend trend;
    struct vms_usage first, last;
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
    struct vms_tally tally;
    struct vms_history history;
    VMS_VEC(struct vms_subject) subjects; /* of the tally's entries */
    bool knows_any;                       /* more than an empty heap */
};

enum { VMS_MOST_TRACKS = 5 };

struct vms_growth {
    struct vms_model_consumer consumer;
    VMS_VEC(struct vms_growth_run) runs; /* oldest first */
    size_t unsuited_point; /* the last that lacks the grouping that was asked for, or stacks; else SIZE_MAX */

    struct vms_grouping blocks; /* of the point being read, where the grouping needs its blocks */
    struct vms_growth_track tracks[VMS_MOST_TRACKS];
    size_t track_count;
    struct vms_kept_stacks stacks;
    struct vms_arena arena, latest; /* the second holds the newest summary */
};

/* Without `by`, each run is ranked by stack if it has stacks, else by class and by region type, else by process.
 * By process means by footprint where a heap is unknown. It must not be moved afterwards. Give the consumer the
 * points in order of time. */
struct vms_model_consumer *vms_growth_init(struct vms_growth *growth, const enum vms_group_by *by,
                                           struct vms_wrappers *wrappers);
void vms_growth_finish(struct vms_growth *growth);
void vms_growth_deinit(struct vms_growth *growth);

/* Why no run could be ranked. */
enum vms_growth_obstacle {
    VMS_GROWTH_RANKED,
    VMS_GROWTH_UNSUITED,  /* see `unsuited_point` */
    VMS_GROWTH_RESTARTED, /* each point is from another run */
    VMS_GROWTH_ONE_POINT,
};

enum vms_growth_obstacle vms_growth_obstacle(const struct vms_growth *growth);

/* The rows of that grouping whose trend is `last_trend` or a more suspect one. */
size_t vms_run_count_rows(const struct vms_growth_run *run, enum vms_group_by by, enum vms_trend last_trend);
/* Whether the footprint grew notably, and mostly outside the rows, as it does when a mapping is filled. */
bool vms_run_grew_elsewhere(const struct vms_growth_run *run);
/* Whether a leak may have gone without being called steady, for want of points. */
bool vms_run_is_too_short(const struct vms_growth_run *run);
