/* The figures of a series over time; zeroed is empty. */
#pragma once

#include "viewer/model/figures.h"
#include "viewer/model/peaks.h"

enum vms_curve { VMS_CURVE_HEAP, VMS_CURVE_EXTRA, VMS_CURVE_STACKS, VMS_CURVE_TOTAL, VMS_CURVE_FOOTPRINT, VMS_CURVES };

/* The first that gives every point a place, in order, and not all the same one. */
enum vms_clock { VMS_CLOCK_ELAPSED, VMS_CLOCK_WALL, VMS_CLOCK_INDEX };

struct vms_timeline_point {
    uint64_t value[VMS_CURVES]; /* each may be unknown */
    uint64_t time_ns;           /* or unknown */
    double elapsed;             /* on the profile's own clock; NAN without one */
    bool estimated;             /* its heap was sampled */
};

struct vms_timeline {
    VMS_VEC(struct vms_timeline_point) points;
    enum vms_clock clock;
    char elapsed_unit[16];
    /* These are valid once there is a point. */
    struct vms_series_peaks peaks;
    size_t highest[VMS_CURVES]; /* the first of equals, or SIZE_MAX */

    bool unusable[VMS_CLOCK_INDEX];
};

void vms_timeline_add(struct vms_timeline *timeline, const Vms__Summary *summary);
void vms_timeline_deinit(struct vms_timeline *timeline);

const char *vms_curve_name(enum vms_curve curve);
/* A point's place on the clock: in `elapsed_unit`, in seconds since the first point, or its index. */
double vms_timeline_position(const struct vms_timeline *timeline, size_t index);
size_t vms_timeline_nearest(const struct vms_timeline *timeline, double position);
/* "1m05s", "1.25G instr", "3.0 MiB" or "#12". */
struct vms_label vms_timeline_position_label(const struct vms_timeline *timeline, double position);

/* What a curve covers within one column of a chart, lines between points included. Unknown if it is not there. */
struct vms_curve_span {
    uint64_t low, high;
};

/* Spreads the positions `from` to `to` over the columns. No spike is lost, however many points share a column. */
void vms_timeline_trace(const struct vms_timeline *timeline, enum vms_curve curve, double from, double to,
                        struct vms_curve_span *columns, size_t count);
/* The column in which that puts a position between `from` and `to`. */
size_t vms_timeline_column(double position, double from, double to, size_t count);
/* A round size for the lines of an axis, of which at most `most` reach `highest`. */
uint64_t vms_size_step(uint64_t highest, unsigned most);
