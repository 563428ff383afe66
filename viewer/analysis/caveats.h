/* What the snapshots behind a result lack, cut down to what matters for that result. */
#pragma once

#include "viewer/analysis/growth/diff.h"
#include "viewer/analysis/growth/growth.h"

enum { VMS_MOST_NAMELESS_IMAGES = 3 };

/* It points into what it was made from. */
struct vms_caveats {
    VMS_VEC(Vms__Missing *) missing;
    /* The paths of the images without symbols that the large rows pass through, largest first. */
    const char *nameless_images[VMS_MOST_NAMELESS_IMAGES];
    size_t nameless_count;
};

struct vms_caveats vms_caveats_of_model(const struct vms_model *model, struct vms_wrappers *wrappers);
/* These keep what either end lacks, where that could pass for a change or hide one. The run must have a grouping. */
struct vms_caveats vms_caveats_of_diff(const struct vms_diff *diff, const Vms__Summary *before,
                                       const Vms__Summary *after);
struct vms_caveats vms_caveats_of_run(const struct vms_growth_run *run, struct vms_wrappers *wrappers);
void vms_caveats_deinit(struct vms_caveats *caveats);
