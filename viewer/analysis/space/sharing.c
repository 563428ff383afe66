#include "viewer/analysis/space/sharing.h"

#include "common/base/text.h"
#include "viewer/model/figures.h"

/* The kernel's counters behind a footprint lag a little, and processes are read one after another. */
enum { TOLERATED_PART = 16, TOLERATED_BYTES = 1 << 20 };

bool vms_heaps_overlap(const Vms__Summary *summary)
{
    return summary->heap_overlap && summary->heap_overlap != VMS_UNKNOWN;
}

static bool is_forked_from_another(const struct vms_model *model, const Vms__Process *child)
{
    VMS_EACH(process, &model->processes) {
        const Vms__Process *parent = (*process)->info;
        if (parent->has_pid && parent->pid == child->parent_pid && vms_text_equal(parent->path, child->path))
            return true;
    }
    return false;
}

bool vms_heaps_may_overlap(const struct vms_model *model)
{
    if (model->summary->heap_overlap != VMS_UNKNOWN)
        return false;
    VMS_EACH(process, &model->processes) {
        if (vms_process_has_heap(*process) && is_forked_from_another(model, (*process)->info))
            return true;
    }
    return false;
}

/* Processes that share only among themselves add up to no less than the largest. */
uint64_t vms_footprint_shared_outside(const struct vms_model *model)
{
    uint64_t sum = model->summary->footprint, largest = 0;
    VMS_EACH(process, &model->processes)
        largest = VMS_MAX(largest, vms_add_known(0, (*process)->info->footprint));
    bool is_larger = largest > vms_add(sum, sum / TOLERATED_PART + TOLERATED_BYTES);
    return model->summary->proportional && is_larger ? largest : 0;
}
