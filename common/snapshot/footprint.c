#include "common/snapshot/footprint.h"

#include "common/base/text.h"

struct vms_charged_region {
    uint64_t start, end, charge;
    uint64_t heap, mapped; /* the bytes of blocks and of raw mappings in it, whether or not they take memory */
    Vms__Category category;
    bool is_recorders;
};

void vms_footprint_add_region(struct vms_footprint *footprint, const Vms__Region *region)
{
    footprint->unknowable |= region->dirty == VMS_UNKNOWN;
    if (region->start == VMS_UNKNOWN)
        return;
    /* A shared file's dirty pages are the page cache's. */
    bool is_shared_file = region->category == VMS__CATEGORY__MAPPED && vms_text_equal(region->sharing, "shared");
    uint64_t charge = is_shared_file ? 0 : vms_add_known(region->dirty, region->swapped);
    uint64_t in_cache = VMS_MIN(region->dirty_in_cache, charge);
    footprint->dirty_in_cache = vms_add(footprint->dirty_in_cache, in_cache);
    struct vms_charged_region charged = {.start = region->start,
                                         .end = vms_add(region->start, region->size),
                                         .charge = charge - in_cache,
                                         .category = region->category,
                                         .is_recorders = vms_text_equal(region->type, "recorder")};
    footprint->last = NULL;
    vms_vec_push(&footprint->regions, charged);
}

static int by_start(const void *a, const void *b)
{
    return VMS_COMPARE(((const struct vms_charged_region *)a)->start, ((const struct vms_charged_region *)b)->start);
}

/* The first that ends after the address, or else the last of all. */
static struct vms_charged_region *region_from(struct vms_footprint *footprint, uint64_t address)
{
    if (!footprint->last)
        vms_vec_sort(&footprint->regions, by_start);
    size_t low = 0, high = footprint->regions.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (footprint->regions.items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return &footprint->regions.items[low];
}

void vms_footprint_add_block(struct vms_footprint *footprint, const struct vms_block *block)
{
    if (!footprint->regions.count)
        return;
    bool is_heap = block->kind == VMS__BLOCK_KIND__MALLOC;
    uint64_t start = block->address, end = vms_add(start, block->size), bytes = vms_block_total(block).bytes;
    footprint->heap_bytes += is_heap ? bytes : 0;
    if (!footprint->last || start < footprint->last->start || start >= footprint->last->end)
        footprint->last = region_from(footprint, start);
    uint64_t represented = bytes > block->size ? bytes - block->size : 0; /* a sample's peers count as its neighbours */
    const struct vms_charged_region *limit = footprint->regions.items + footprint->regions.count;
    for (struct vms_charged_region *at = footprint->last; at < limit && at->start < end && at->end > start; at++) {
        *(is_heap ? &at->heap : &at->mapped) += VMS_MIN(end, at->end) - VMS_MAX(start, at->start) + represented;
        represented = 0;
    }
}

/* The part for what is neither block nor raw mapping; NULL if it is unexplained. */
static uint64_t *part_for_the_rest(const struct vms_charged_region *region, Vms__FootprintParts *parts)
{
    if (region->is_recorders)
        return &parts->recorder;
    switch (region->category) {
    case VMS__CATEGORY__HEAP:
        return &parts->slack;
    case VMS__CATEGORY__STACK:
        return &parts->stacks;
    case VMS__CATEGORY__CODE:
    case VMS__CATEGORY__DATA:
    case VMS__CATEGORY__MAPPED:
        return &parts->files;
    case VMS__CATEGORY__SHARED:
        return &parts->shared;
    default:
        return region->heap ? &parts->slack : NULL;
    }
}

bool vms_footprint_explain(const struct vms_footprint *footprint, const Vms__Heap *heap, Vms__FootprintParts *out)
{
    if (footprint->unknowable || !footprint->regions.count || footprint->heap_bytes != heap->bytes)
        return false;
    vms__footprint_parts__init(out);
    out->has_recorder = heap->recorder_bytes == VMS_UNKNOWN; /* if there is one, its regions must be told */
    uint64_t charged = 0;
    VMS_EACH(region, &footprint->regions) {
        charged = vms_add(charged, region->charge);
        uint64_t known = vms_add(region->heap, region->mapped), covered = VMS_MIN(known, region->charge);
        /* Which pages of a region take memory is not known, so its blocks and mappings are taken to be alike. */
        uint64_t mapped = known ? (uint64_t)((__uint128_t)covered * region->mapped / known) : 0;
        out->has_recorder |= region->is_recorders;
        out->heap += covered - mapped;
        out->mappings += mapped;
        uint64_t *rest = part_for_the_rest(region, out);
        if (rest)
            *rest += region->charge - covered;
    }
    /* Cached pages are in the footprint only if their file is on tmpfs, which shows as room left for them. */
    if (footprint->total != VMS_UNKNOWN && footprint->total > charged)
        out->files += VMS_MIN(footprint->dirty_in_cache, footprint->total - charged);
    out->has_heap = out->has_slack = out->has_stacks = out->has_files = out->has_shared = true;
    out->has_mappings = true;
    return true;
}

void vms_footprint_deinit(struct vms_footprint *footprint)
{
    vms_vec_deinit(&footprint->regions);
}
