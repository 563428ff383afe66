/* Which grouping says most about a snapshot that may lack stacks, classes or blocks. */
#pragma once

#include "viewer/analysis/heap/grouping.h"

/* Whether a finished grouping has rows, but only because the snapshot does not know the property. */
bool vms_grouping_is_blank(const struct vms_grouping *grouping, const struct vms_model *model);
/* Whether another grouping may stand in for a blank one. */
bool vms_grouping_has_fallback(const struct vms_grouping *blank, const struct vms_model *model);
/* The grouping to try after `tried`, which is such a blank one or its fallback. Once `tried` is the best, that is its
 * own. The order is: classes that name much of the heap, sizes, any classes, processes. */
enum vms_group_by vms_grouping_fallback(const struct vms_grouping *tried, const struct vms_model *model);

/* The first of stack, class and size that is known for the blocks in that state. */
enum vms_group_by vms_grouping_for_leaks(const struct vms_model *model, Vms__LeakState state);
/* Makes the finished grouping for an overview: by function if any is known, else by class. It needs no blocks. */
void vms_grouping_for_overview(struct vms_grouping *grouping, const struct vms_model *model,
                               struct vms_wrappers *wrappers);
