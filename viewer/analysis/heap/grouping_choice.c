#include "viewer/analysis/heap/grouping_choice.h"

/* Sizes say more than classes that name no more than one byte in this many. */
enum { LEAST_CLASSED_SHARE = 4 };

bool vms_grouping_is_blank(const struct vms_grouping *grouping, const struct vms_model *model)
{
    bool found_no_classes = grouping->by == VMS_BY_CLASS && model->summary->heap->classes_sought;
    return grouping->groups.count && !vms_grouping_knows_any(grouping) && !found_no_classes;
}

bool vms_grouping_has_fallback(const struct vms_grouping *blank, const struct vms_model *model)
{
    /* A massif profile has stacks, if not in this snapshot. */
    return vms_group_by_uses_stacks(blank->by) && !model->summary->header->elapsed_unit;
}

static uint64_t known_bytes(const struct vms_grouping *grouping)
{
    uint64_t bytes = 0;
    VMS_EACH(group, &grouping->groups) {
        bytes = vms_add(bytes, group->known ? group->bytes : 0);
    }
    return bytes;
}

enum vms_group_by vms_grouping_fallback(const struct vms_grouping *tried, const struct vms_model *model)
{
    bool lacks_sizes = tried->by == VMS_BY_SIZE && !vms_grouping_knows_any(tried);
    if (!lacks_sizes && !vms_group_by_uses_stacks(tried->by))
        return tried->by;
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping classes;
    vms_grouping_init(&classes, VMS_BY_CLASS, tried->wrappers);
    vms_grouping_finish(&classes, model);
    uint64_t classed = known_bytes(&classes);
    if (lacks_sizes)
        return classed ? VMS_BY_CLASS : VMS_BY_PROCESS;
    return classed > classes.bytes / LEAST_CLASSED_SHARE ? VMS_BY_CLASS : VMS_BY_SIZE;
}

enum vms_group_by vms_grouping_for_leaks(const struct vms_model *model, Vms__LeakState state)
{
    bool has_classes = false;
    VMS_EACH(process, &model->processes) {
        VMS_EACH(total, &(*process)->totals) {
            if (total->leak == state && total->stack)
                return VMS_BY_STACK;
            has_classes |= total->leak == state && total->block_class;
        }
    }
    return has_classes ? VMS_BY_CLASS : VMS_BY_SIZE;
}

void vms_grouping_for_overview(struct vms_grouping *grouping, const struct vms_model *model,
                               struct vms_wrappers *wrappers)
{
    vms_grouping_init(grouping, VMS_BY_FUNCTION, wrappers);
    vms_grouping_finish(grouping, model);
    if (vms_grouping_knows_any(grouping))
        return;
    vms_grouping_deinit(grouping);
    vms_grouping_init(grouping, VMS_BY_CLASS, wrappers);
    vms_grouping_finish(grouping, model);
}
