#include "agent/sources/linux/merged.h"

#include <unistd.h>

#include "agent/inspect/allocators/allocators.h"
#include "agent/target/page_cursor.h"
#include "common/snapshot/shares.h"

struct splitting {
    const struct vms_region_map *map;
    vms_mappings *parts;
    uint64_t page_size;
    uint64_t heap_end; /* of the allocator's latest heap, with its reserve */
};

struct usage {
    uint64_t resident, swapped;
};

/* Returns how many pages it gave, or 0 if the kernel does not say. */
static size_t read_states(const struct splitting *splitting, uint64_t start, uint64_t end,
                          uint8_t states[VMS_PAGES_AT_A_TIME])
{
    struct vms_error ignored = {0};
    struct vms_target *target = splitting->map->target;
    size_t count = (size_t)VMS_MIN((end - start) / splitting->page_size, VMS_PAGES_AT_A_TIME);
    return target && vms_target_page_states_with_guards(target, start, count, states, &ignored) ? count : 0;
}

/* Extends the parts of the mapping up to `end`. */
static void add_part(struct splitting *splitting, const struct vms_mapping *mapping, uint64_t end, unsigned flags)
{
    vms_mappings *parts = splitting->parts;
    struct vms_mapping part = *mapping;
    part.start = VMS_MAX(mapping->start, parts->count ? parts->items[parts->count - 1].end : 0);
    part.end = end;
    part.flags = flags;
    if (part.start < end)
        vms_vec_push(parts, part);
}

/* Before Linux 6.15 a guard page is listed as swapped. */
static bool is_guard(const struct vms_mapping *mapping, uint8_t state)
{
    return state == VMS_PAGE_GUARD || (state == VMS_PAGE_SWAPPED && !mapping->swapped);
}

static bool may_hold_guarded_stacks(const struct splitting *splitting, const struct vms_mapping *mapping)
{
    const struct vms_range *pointer = vms_ranges_find_before(&splitting->map->stack_pointers, mapping->end);
    if (!(mapping->flags & VMS_MAP_NO_HUGE_PAGES) && !(pointer && pointer->start >= mapping->start))
        return false;
    uint8_t states[VMS_PAGES_AT_A_TIME];
    return (mapping->flags & VMS_MAP_MAY_HAVE_GUARDS) ||
           (read_states(splitting, mapping->start, mapping->start + splitting->page_size, states) &&
            is_guard(mapping, states[0]));
}

static void cut_at_guards(struct splitting *splitting, const struct vms_mapping *mapping)
{
    uint8_t states[VMS_PAGES_AT_A_TIME];
    unsigned flags = mapping->flags;
    uint64_t at = mapping->start;
    for (size_t count; at < mapping->end && (count = read_states(splitting, at, mapping->end, states));) {
        for (size_t i = 0; i < count; i++, at += splitting->page_size) {
            unsigned own = is_guard(mapping, states[i]) ? mapping->flags & ~(unsigned)VMS_MAP_ACCESS : mapping->flags;
            if (own != flags)
                add_part(splitting, mapping, at, flags);
            flags = own;
        }
    }
    add_part(splitting, mapping, at, flags);
}

static void cut_at_heaps(struct splitting *splitting, const struct vms_mapping *mapping)
{
    VMS_AUTO_VEC vms_spans heaps = {0};
    for (const struct vms_allocator *const *allocator = vms_allocators; *allocator; allocator++)
        if ((*allocator)->find_reserved_heaps)
            (*allocator)->find_reserved_heaps(splitting->map->target, &splitting->map->memory, mapping, &heaps);
    vms_vec_sort(&heaps, vms_span_compare);
    VMS_EACH(heap, &heaps) {
        splitting->heap_end = heap->end;
        add_part(splitting, mapping, heap->start, mapping->flags);
        add_part(splitting, mapping, VMS_MIN(heap->end, mapping->end), mapping->flags | VMS_MAP_RESERVED_HEAP);
    }
}

/* Where the kernel does not say, a page is as likely to be in use as any other of the mapping. */
static struct usage measure(const struct splitting *splitting, const struct vms_mapping *part, uint64_t whole_size)
{
    struct usage usage = {0};
    uint8_t states[VMS_PAGES_AT_A_TIME];
    uint64_t at = part->start;
    for (size_t count; at < part->end && (count = read_states(splitting, at, part->end, states));) {
        for (size_t i = 0; i < count; i++, at += splitting->page_size) {
            usage.resident += states[i] == VMS_PAGE_RESIDENT ? splitting->page_size : 0;
            usage.swapped += states[i] == VMS_PAGE_SWAPPED ? splitting->page_size : 0;
        }
    }
    usage.resident += vms_scale(part->resident, part->end - at, whole_size);
    usage.swapped += vms_scale(part->swapped, part->end - at, whole_size);
    return usage;
}

static uint64_t take_share(uint64_t *figure, uint64_t part, uint64_t whole)
{
    if (*figure == VMS_UNKNOWN)
        return VMS_UNKNOWN;
    uint64_t share = part ? vms_scale(*figure, part, whole) : 0;
    *figure -= share;
    return share;
}

/* The kernel gives the other figures only for the whole, so they are divided as the pages are. */
static void move_usage(struct vms_mapping *rest, struct vms_mapping *part, struct usage usage)
{
    uint64_t resident = rest->resident, swapped = rest->swapped;
    usage = (struct usage){VMS_MIN(usage.resident, resident), VMS_MIN(usage.swapped, swapped)};
    part->resident = take_share(&rest->resident, usage.resident, resident);
    part->dirty = take_share(&rest->dirty, usage.resident, resident);
    part->anonymous = take_share(&rest->anonymous, usage.resident, resident);
    part->lazy_free = take_share(&rest->lazy_free, usage.resident, resident);
    part->proportional_resident = take_share(&rest->proportional_resident, usage.resident, resident);
    part->proportional_dirty = take_share(&rest->proportional_dirty, usage.resident, resident);
    part->swapped = take_share(&rest->swapped, usage.swapped, swapped);
    part->proportional_swapped = take_share(&rest->proportional_swapped, usage.swapped, swapped);
}

/* Each part starts with the figures of the whole. The largest is not measured, and keeps what the others leave. */
static void divide_figures(const struct splitting *splitting, struct vms_mapping *parts, size_t count)
{
    struct vms_mapping *largest = parts;
    for (struct vms_mapping *part = parts; part < parts + count; part++)
        if (part->end - part->start > largest->end - largest->start)
            largest = part;
    for (struct vms_mapping *part = parts; part < parts + count; part++)
        if (part != largest)
            move_usage(largest, part, measure(splitting, part, parts[count - 1].end - parts->start));
}

static void split(struct splitting *splitting, const struct vms_mapping *mapping)
{
    size_t first = splitting->parts->count;
    if (vms_mapping_is_reserve(mapping) && mapping->start < splitting->heap_end) {
        add_part(splitting, mapping, VMS_MIN(splitting->heap_end, mapping->end),
                 mapping->flags | VMS_MAP_RESERVED_HEAP);
    } else if (vms_mapping_is_anonymous(mapping) && (mapping->flags & VMS_MAP_WRITE)) {
        if (may_hold_guarded_stacks(splitting, mapping))
            cut_at_guards(splitting, mapping);
        else
            cut_at_heaps(splitting, mapping);
    }
    if (splitting->parts->count == first) {
        vms_vec_push(splitting->parts, *mapping);
        return;
    }
    add_part(splitting, mapping, mapping->end, mapping->flags);
    divide_figures(splitting, splitting->parts->items + first, splitting->parts->count - first);
}

void vms_split_merged_mappings(const struct vms_region_map *map, vms_mappings *parts)
{
    struct splitting splitting = {map, parts,
                                  .page_size = map->target ? map->target->page_size : (uint64_t)getpagesize()};
    VMS_EACH(mapping, &map->memory.mappings)
        split(&splitting, mapping);
}
