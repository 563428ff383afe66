#include "viewer/model/figures.h"

#include "common/base/text.h"

void vms_region_accumulate(struct vms_model_region *sum, const struct vms_model_region *region)
{
    sum->count = vms_add(sum->count, region->count);
    sum->size = vms_add(sum->size, region->size);
    sum->resident = vms_add(sum->resident, region->resident);
    sum->dirty = vms_add(sum->dirty, region->dirty);
    sum->swapped = vms_add(sum->swapped, region->swapped);
}

uint64_t vms_region_weight(const struct vms_model_region *region)
{
    uint64_t used = vms_add_known(region->resident, region->swapped);
    if (used != VMS_UNKNOWN)
        return used;
    return region->size == VMS_UNKNOWN ? 0 : region->size;
}

uint64_t vms_region_weight_without_file_cache(const struct vms_model_region *region)
{
    bool is_of_file = region->category == VMS__CATEGORY__CODE || region->category == VMS__CATEGORY__DATA ||
                      region->category == VMS__CATEGORY__MAPPED;
    if (!is_of_file || region->dirty == VMS_UNKNOWN)
        return vms_region_weight(region);
    return vms_add_known(region->dirty - VMS_MIN(region->dirty, region->dirty_in_cache), region->swapped);
}

struct vms_model_region vms_region_share(const struct vms_model_process *process, const struct vms_model_region *region)
{
    struct vms_model_region share = *region;
    if (process->proportional) {
        share.resident = region->proportional.resident;
        share.dirty = region->proportional.dirty;
        share.swapped = region->proportional.swapped;
        share.dirty_in_cache = vms_scale(region->dirty_in_cache, share.dirty, region->dirty);
    }
    return share;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct vms_model_region *a = left, *b = right;
    int order = VMS_COMPARE(vms_region_weight(b), vms_region_weight(a));
    return order ? order : VMS_COMPARE(a->category, b->category);
}

size_t vms_model_categories(const struct vms_model *model, struct vms_model_region sums[VMS_CATEGORY_COUNT])
{
    struct vms_model_region all[VMS_CATEGORY_COUNT] = {{0}};
    VMS_EACH(process, &model->processes) {
        VMS_EACH(region, &(*process)->regions) {
            all[region->category].category = region->category;
            struct vms_model_region share = vms_region_share(*process, region);
            vms_region_accumulate(&all[region->category], &share);
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < VMS_CATEGORY_COUNT; i++)
        if (all[i].count)
            sums[count++] = all[i];
    qsort(sums, count, sizeof *sums, heaviest_first);
    return count;
}

uint64_t vms_process_footprint_share(const struct vms_model_process *process)
{
    return process->proportional ? process->info->proportional_footprint : process->info->footprint;
}

bool vms_summary_is_plain_sum(const Vms__Summary *summary)
{
    return summary->process_count > 1 && !summary->proportional;
}

bool vms_process_has_heap(const struct vms_model_process *process)
{
    return process->heap && process->heap->bytes != VMS_UNKNOWN;
}

static const Vms__Missing *find_missing(const struct vms_model_process *process, const char *what)
{
    VMS_EACH(missing, &process->missing) {
        if (vms_text_equal((*missing)->what, what))
            return *missing;
    }
    return NULL;
}

bool vms_model_has_only_mappings(const struct vms_model *model)
{
    bool has_mappings = false;
    VMS_EACH(process, &model->processes) {
        const Vms__Heap *heap = (*process)->heap;
        if (vms_process_has_heap(*process))
            return false;
        has_mappings |= heap && heap->mapping_bytes && heap->mapping_bytes != VMS_UNKNOWN;
    }
    return has_mappings;
}

const Vms__Missing *vms_model_find_missing(const struct vms_model *model, const char *what)
{
    VMS_EACH(process, &model->processes) {
        const Vms__Missing *missing = find_missing(*process, what);
        if (missing)
            return missing;
    }
    return NULL;
}

static const char *record_hint(const Vms__Missing *stacks)
{
    return stacks && stacks->hint ? stacks->hint
                                  : "start the program with `vmagent run -- PROGRAM`, and take the snapshot again";
}

const char *vms_process_record_hint(const struct vms_model_process *process)
{
    return record_hint(find_missing(process, "stacks"));
}

const char *vms_model_record_hint(const struct vms_model *model)
{
    return record_hint(vms_model_find_missing(model, "stacks"));
}

uint64_t vms_summary_total(const Vms__Summary *summary)
{
    const Vms__Heap *heap = summary->heap;
    if (heap->bytes == VMS_UNKNOWN)
        return VMS_UNKNOWN;
    return vms_add_known(heap->bytes, vms_add_known(heap->extra_bytes, heap->stack_bytes));
}

bool vms_process_omits_blocks(const struct vms_model_process *process, size_t listed)
{
    const Vms__Heap *heap = process->heap;
    return heap && !heap->sample_interval && heap->blocks != VMS_UNKNOWN && listed < heap->blocks;
}

bool vms_summary_lacks(const Vms__Summary *summary, const char *what)
{
    for (size_t i = 0; i < summary->n_missing; i++)
        if (vms_text_equal(summary->missing[i]->what, what))
            return true;
    return false;
}

size_t vms_model_count_heaps(const struct vms_model *model)
{
    size_t count = 0;
    VMS_EACH(process, &model->processes)
        count += vms_process_has_heap(*process);
    return count;
}

uint64_t vms_model_listed_bytes(const struct vms_model *model)
{
    uint64_t bytes = 0;
    VMS_EACH(process, &model->processes)
        bytes = vms_add(bytes, (*process)->listed_bytes);
    return bytes;
}
