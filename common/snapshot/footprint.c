#include "common/snapshot/footprint.h"

#include "common/base/text.h"
#include "common/snapshot/shares.h"

/* A block that has a mapping to itself is larger than this, and its header and rounding are smaller. */
enum { USUAL_PAGE = 4096 };

struct vms_charged_region {
    uint64_t start, end;
    uint64_t charge;   /* dirty and swapped, without the next two */
    uint64_t in_cache; /* dirty pages of the file, rather than of the process */
    uint64_t lazy_free;
    uint64_t used, own_share; /* their ratio is how much of it counts in a proportional footprint */
    uint64_t heap, mapped;    /* the bytes of blocks and of raw mappings in it, whether or not they take memory */
    uint64_t blocks;
    Vms__Category category;
    bool is_recorders, is_hugetlb, has_small_block;
};

void vms_footprint_add_region(struct vms_footprint *footprint, const Vms__Region *region)
{
    footprint->unknowable |= region->dirty == VMS_UNKNOWN;
    if (region->start == VMS_UNKNOWN)
        return;
    /* A shared file's dirty pages are the page cache's. */
    bool is_shared_file = region->category == VMS__CATEGORY__MAPPED && vms_text_equal(region->sharing, "shared");
    uint64_t used = is_shared_file ? 0 : vms_add_known(region->dirty, region->swapped);
    uint64_t in_cache = VMS_MIN(region->dirty_in_cache, used);
    struct vms_region_use share = vms_region_proportional_use(region);
    struct vms_charged_region charged = {.start = region->start,
                                         .end = vms_add(region->start, region->size),
                                         .charge = used - in_cache,
                                         .in_cache = in_cache,
                                         .lazy_free = region->lazy_free,
                                         .used = used,
                                         .own_share = vms_add_known(share.dirty, share.swapped),
                                         .category = region->category,
                                         .is_recorders = vms_text_equal(region->type, "recorder"),
                                         .is_hugetlb = vms_text_equal(region->type, "huge pages")};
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
        at->blocks += is_heap;
        at->has_small_block |= is_heap && block->size < USUAL_PAGE;
        represented = 0;
    }
}

/* The kernel merges a large block's mapping with its neighbours, such as a runtime's pools. So a region of no known
 * kind is the allocator's only if it holds small blocks, and the raw mappings in it are known. Hugetlb mappings
 * never merge. */
static uint64_t slack_in_unknown_region(const struct vms_charged_region *region, const Vms__Heap *heap, uint64_t rest)
{
    bool is_allocators = region->is_hugetlb ? region->blocks != 0 : region->has_small_block && heap->has_mapping_bytes;
    return is_allocators ? rest : VMS_MIN(rest, region->blocks * USUAL_PAGE);
}

/* What no part gets is unexplained. */
static Vms__FootprintParts explain_region(const struct vms_charged_region *region, const Vms__Heap *heap)
{
    Vms__FootprintParts parts = VMS__FOOTPRINT_PARTS__INIT;
    uint64_t known = vms_add(region->heap, region->mapped), covered = VMS_MIN(known, region->charge);
    /* Which pages of a region take memory is not known, so its blocks and mappings are taken to be alike. */
    parts.mappings = vms_scale(covered, region->mapped, known);
    parts.heap = covered - parts.mappings;
    uint64_t rest = region->charge - covered;
    if (region->is_recorders) {
        parts.recorder = rest;
        return parts;
    }
    switch (region->category) {
    case VMS__CATEGORY__HEAP:
        parts.slack = rest;
        break;
    case VMS__CATEGORY__STACK:
        parts.stacks = rest;
        break;
    case VMS__CATEGORY__CODE:
    case VMS__CATEGORY__DATA:
    case VMS__CATEGORY__MAPPED:
        parts.files = rest;
        break;
    case VMS__CATEGORY__SHARED:
        parts.shared = rest;
        break;
    default:
        parts.slack = slack_in_unknown_region(region, heap, rest);
    }
    return parts;
}

static uint64_t counted(uint64_t bytes, const struct vms_charged_region *region, bool proportional)
{
    return proportional && region->own_share < region->used ? vms_scale(bytes, region->own_share, region->used) : bytes;
}

static bool is_any_region_divided(const struct vms_footprint *footprint)
{
    VMS_EACH(region, &footprint->regions) {
        if (region->own_share < region->used)
            return true;
    }
    return false;
}

static bool explain(const struct vms_footprint *footprint, const Vms__Heap *heap, bool proportional,
                    Vms__FootprintParts *out)
{
    if (footprint->unknowable || !footprint->regions.count || footprint->heap_bytes != heap->bytes)
        return false;
    vms__footprint_parts__init(out);
    out->has_recorder = heap->recorder_bytes == VMS_UNKNOWN; /* if there is one, its regions must be told */
    uint64_t charged = 0, in_cache = 0, lazy_free = 0, whole_slack = 0;
    VMS_EACH(region, &footprint->regions) {
        Vms__FootprintParts parts = explain_region(region, heap);
        out->heap += counted(parts.heap, region, proportional);
        out->slack += counted(parts.slack, region, proportional);
        out->mappings += counted(parts.mappings, region, proportional);
        out->stacks += counted(parts.stacks, region, proportional);
        out->files += counted(parts.files, region, proportional);
        out->shared += counted(parts.shared, region, proportional);
        out->recorder += counted(parts.recorder, region, proportional);
        out->has_recorder |= region->is_recorders;
        charged = vms_add(charged, counted(region->charge, region, proportional));
        in_cache = vms_add(in_cache, counted(region->in_cache, region, proportional));
        lazy_free = vms_add(lazy_free, counted(region->lazy_free, region, proportional));
        whole_slack += parts.slack;
    }
    /* macOS divides only the whole footprint, and what it takes off is shared memory. */
    if (proportional && !is_any_region_divided(footprint) && footprint->total != VMS_UNKNOWN &&
        footprint->total > footprint->proportional_total)
        out->shared -= VMS_MIN(out->shared, footprint->total - footprint->proportional_total);
    /* What is beyond the allocator's own count belongs to another user of its regions, such as a caller of sbrk. */
    if (heap->has_extra_bytes && whole_slack > heap->extra_bytes)
        out->slack = vms_scale(out->slack, heap->extra_bytes, whole_slack);
    out->slack = vms_add(out->slack, lazy_free);
    charged = vms_add(charged, lazy_free);
    /* Cached pages are in the footprint only if their file is on tmpfs, which shows as room left for them. */
    uint64_t total = proportional ? footprint->proportional_total : footprint->total;
    if (total != VMS_UNKNOWN && total > charged)
        out->files += VMS_MIN(in_cache, total - charged);
    out->has_heap = out->has_slack = out->has_stacks = out->has_files = out->has_shared = true;
    out->has_mappings = true;
    return true;
}

bool vms_footprint_explain(const struct vms_footprint *footprint, const Vms__Heap *heap, Vms__FootprintParts *out)
{
    return explain(footprint, heap, false, out);
}

bool vms_footprint_explain_share(const struct vms_footprint *footprint, const Vms__Heap *heap, Vms__FootprintParts *out)
{
    return footprint->proportional_total != VMS_UNKNOWN && explain(footprint, heap, true, out);
}

void vms_footprint_deinit(struct vms_footprint *footprint)
{
    vms_vec_deinit(&footprint->regions);
}
