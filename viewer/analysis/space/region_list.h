/* The regions of all the processes of a snapshot, in one list. */
#pragma once

#include "viewer/model/model.h"

struct vms_listed_region {
    const struct vms_model_process *process;
    const struct vms_model_region *region;
    size_t place; /* in the snapshot */
};

/* It points into the model. */
struct vms_region_list {
    VMS_VEC(struct vms_listed_region) rows;
    size_t unknown_processes; /* whose regions the snapshot lacks */
};

/* In the snapshot's order, or by resident and swapped bytes. */
struct vms_region_list vms_list_regions(const struct vms_model *model, bool largest_first);
/* The sum of the rows from `first` on, in which a page that processes share counts once if the snapshot allows. */
struct vms_model_region vms_region_list_sum(const struct vms_region_list *list, size_t first);
void vms_region_list_deinit(struct vms_region_list *list);
