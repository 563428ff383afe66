#include "viewer/analysis/space/region_list.h"

#include "viewer/model/figures.h"

static int heaviest_first(const void *left, const void *right)
{
    const struct vms_listed_region *a = left, *b = right;
    int order = VMS_COMPARE(vms_region_weight(b->region), vms_region_weight(a->region));
    return order ? order : VMS_COMPARE(a->place, b->place);
}

struct vms_region_list vms_list_regions(const struct vms_model *model, bool largest_first)
{
    struct vms_region_list list = {0};
    VMS_EACH(process, &model->processes) {
        list.unknown_processes += !(*process)->has_regions && !(*process)->regions.count;
        VMS_EACH(region, &(*process)->regions) {
            struct vms_listed_region row = {*process, region, list.rows.count};
            vms_vec_push(&list.rows, row);
        }
    }
    if (largest_first)
        vms_vec_sort(&list.rows, heaviest_first);
    return list;
}

struct vms_model_region vms_region_list_sum(const struct vms_region_list *list, size_t first)
{
    struct vms_model_region sum = {0};
    for (size_t i = first; i < list->rows.count; i++) {
        struct vms_model_region share = vms_region_share(list->rows.items[i].process, list->rows.items[i].region);
        vms_region_accumulate(&sum, &share);
    }
    return sum;
}

void vms_region_list_deinit(struct vms_region_list *list)
{
    vms_vec_deinit(&list->rows);
}
