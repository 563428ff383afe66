/* A first pass over a series: the figures of every point, and which points deserve their detail. Zeroed is empty. */
#pragma once

#include "viewer/analysis/growth/timeline.h"
#include "viewer/import/series.h"
#include "viewer/report/pack.h"

struct vms_outline_point {
    size_t index; /* in the series */
    uint64_t margin;
    bool has_stacks;
};

struct vms_report_outline {
    struct vms_timeline timeline;
    VMS_VEC(struct vms_outline_point) points;
    size_t chosen, lost;
    uint64_t blocks; /* of all points together */
    uint64_t rows;   /* regions and stacks of the chosen point */
};

bool vms_report_outline_read(struct vms_report_outline *outline, struct vms_series *series, struct vms_error *err);
/* A flag for each point: the ends, the peaks, and about `wanted` evenly spread. With `among`, which is such a choice
 * too, only from those. The caller frees it. */
bool *vms_report_outline_choose(const struct vms_report_outline *outline, size_t wanted, const bool *among);
void vms_report_outline_pack(const struct vms_report_outline *outline, struct vms_pack *pack, json_t *manifest);
void vms_report_outline_deinit(struct vms_report_outline *outline);
