#include "viewer/analysis/why/causes.h"

#include "common/base/text.h"
#include "viewer/model/figures.h"

/* Keeps the sums of a forged snapshot's figures from overflowing. */
#define LARGEST_FIGURE (UINT64_C(1) << 50)
#define LARGEST_SUM (INT64_C(1) << 58)

const char *vms_cause_name(enum vms_cause cause)
{
    static const char *const names[] = {"heap",    "fragmentation", "mapping",     "threads", "shared",
                                        "files",   "recorder",      "unexplained", "lost",    "held",
                                        "runtime", "copy_on_write", "processes",   "outside"};
    return names[cause];
}

enum vms_heap_knowledge vms_heap_knowledge_of(const struct vms_model_process *process)
{
    if (process->heap && process->heap->footprint_parts)
        return VMS_HEAP_PLACED;
    return vms_process_has_heap(process) ? VMS_HEAP_TOTALS : VMS_HEAP_UNKNOWN;
}

int64_t vms_figure(uint64_t bytes)
{
    return bytes == VMS_UNKNOWN ? 0 : (int64_t)VMS_MIN(bytes, LARGEST_FIGURE);
}

void vms_add_change(int64_t *sum, int64_t change)
{
    *sum = VMS_MAX(-LARGEST_SUM, VMS_MIN(*sum + change, LARGEST_SUM));
}

enum vms_cause vms_region_cause(const struct vms_model_region *region)
{
    switch (region->category) {
    case VMS__CATEGORY__HEAP:
        return VMS_CAUSE_HEAP;
    case VMS__CATEGORY__STACK:
        return VMS_CAUSE_THREADS;
    case VMS__CATEGORY__SHARED:
        return VMS_CAUSE_SHARED;
    case VMS__CATEGORY__CODE:
    case VMS__CATEGORY__DATA:
    case VMS__CATEGORY__MAPPED:
        return VMS_CAUSE_FILES;
    default:
        return vms_text_equal(region->type, "recorder") ? VMS_CAUSE_RECORDER : VMS_CAUSE_MAPPING;
    }
}

/* A shared file's dirty pages are the page cache's. */
static uint64_t written_bytes(const struct vms_model_region *region)
{
    if (region->category == VMS__CATEGORY__MAPPED && vms_text_equal(region->sharing, "shared"))
        return 0;
    uint64_t written = (uint64_t)(vms_figure(region->dirty) + vms_figure(region->swapped));
    return written - VMS_MIN(written, region->dirty_in_cache);
}

uint64_t vms_region_footprint(const struct vms_model_process *process, const struct vms_model_region *region)
{
    struct vms_model_region share = vms_region_share(process, region);
    return written_bytes(region->category == VMS__CATEGORY__SHARED ? &share : region);
}

static int64_t sum_of(const struct vms_cause_sizes *sizes)
{
    int64_t sum = 0;
    for (size_t i = 0; i < VMS_PROCESS_CAUSES; i++)
        sum += sizes->of[i];
    return sum;
}

/* What the parts leave of anonymous regions is raw mappings that no recorder has seen. A raw mapping that is shared
 * counts as shared memory, recorded or not. */
static void place_heap(const Vms__FootprintParts *parts, int64_t footprint, struct vms_cause_sizes *sizes)
{
    int64_t anonymous = sizes->of[VMS_CAUSE_MAPPING];
    int64_t mapped_shared =
        VMS_MAX(0, VMS_MIN(sizes->of[VMS_CAUSE_SHARED] - vms_figure(parts->shared), vms_figure(parts->mappings)));
    *sizes = (struct vms_cause_sizes){{vms_figure(parts->heap), vms_figure(parts->slack),
                                       vms_figure(parts->mappings) - mapped_shared, vms_figure(parts->stacks),
                                       vms_figure(parts->shared) + mapped_shared, vms_figure(parts->files),
                                       vms_figure(parts->recorder)},
                                      0};
    sizes->of[VMS_CAUSE_MAPPING] += VMS_MAX(0, VMS_MIN(footprint - sum_of(sizes), anonymous));
}

static void split_heap_regions(const struct vms_model_process *process, struct vms_cause_sizes *sizes)
{
    int64_t live = vms_figure(process->heap->bytes), regions = sizes->of[VMS_CAUSE_HEAP];
    if (!process->has_regions) {
        regions = live + vms_figure(process->heap->extra_bytes);
        sizes->of[VMS_CAUSE_THREADS] = vms_figure(process->heap->stack_bytes);
    }
    sizes->of[VMS_CAUSE_HEAP] = VMS_MIN(live, regions);
    sizes->of[VMS_CAUSE_FRAGMENTATION] = regions - sizes->of[VMS_CAUSE_HEAP];
}

struct vms_cause_sizes vms_divide_footprint(const struct vms_model_process *process, enum vms_heap_knowledge knowledge)
{
    struct vms_cause_sizes sizes = {0};
    int64_t others_share = 0; /* of its shared memory */
    VMS_EACH(region, &process->regions) {
        int64_t *size = &sizes.of[vms_region_cause(region)], whole = vms_figure(written_bytes(region));
        *size = vms_figure((uint64_t)(*size + whole));
        others_share = vms_figure(
            (uint64_t)(others_share + VMS_MAX(0, whole - vms_figure(vms_region_footprint(process, region)))));
    }
    int64_t footprint = vms_figure(process->info->footprint);
    if (knowledge == VMS_HEAP_PLACED)
        place_heap(process->heap->footprint_parts, footprint, &sizes);
    else if (knowledge == VMS_HEAP_TOTALS)
        split_heap_regions(process, &sizes);
    if (process->info->footprint == VMS_UNKNOWN)
        return sizes;
    sizes.of[VMS_CAUSE_UNEXPLAINED] = footprint - sum_of(&sizes);
    sizes.of[VMS_CAUSE_SHARED] -= others_share;
    sizes.sharing = vms_figure(vms_process_footprint_share(process)) - footprint + others_share;
    return sizes;
}
