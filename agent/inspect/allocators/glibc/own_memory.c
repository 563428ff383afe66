/* Tells glibc's memory from the anonymous memory around it, without a whole walk. */
#include "agent/inspect/allocators/glibc/internal.h"

/* Go's heap has the shape of a thread's, but grows in these steps, and glibc's by pages. */
#define GO_HEAP_STEP (UINT64_C(4) << 20)
/* In a larger mapping, such as a sanitizer's shadow memory, only the end is looked at. */
#define LARGEST_SEARCH_FOR_HEAPS (4096 * VMS_THREAD_HEAP_SIZE)

/* Foreign memory starts a page, so only those gaps between live blocks are walked in which one starts. */
static void find_foreign_memory(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment,
                                const vms_spans *blocks)
{
    uint64_t chunk = segment->start, gap = segment->start, page = walk->page_size;
    for (size_t i = vms_spans_seek(blocks, segment->start); i < blocks->count; i++) {
        const struct vms_address_span *block = &blocks->items[i];
        uint64_t next_chunk = block->start - VMS_CHUNK_HEADER;
        if (block->start >= segment->end)
            break;
        if (gap + -gap % page < next_chunk)
            vms_glibc_walk_chunks(walk, segment, (struct vms_address_span){chunk, next_chunk});
        chunk = next_chunk;
        gap = block->end;
    }
    vms_glibc_walk_chunks(walk, segment, (struct vms_address_span){chunk, segment->end});
    vms_spans_tidy(&walk->foreign);
}

/* The main arena's links point into blocks. Of the brk heap, the program may have taken parts with sbrk itself. */
static void list_main_arena(struct vms_glibc_walk *walk, const vms_spans *blocks, struct vms_allocator_memory *out)
{
    uint64_t address = vms_glibc_find_main_arena(walk);
    if (!address)
        return;
    vms_spans_add(&out->metadata, address, address + vms_glibc_arena_size(walk));
    vms_glibc_add_main_segment(walk, address);
    VMS_AUTO_VEC vms_spans parts = {0};
    VMS_EACH(segment, &walk->segments) {
        find_foreign_memory(walk, segment, blocks);
        vms_spans_add(&parts, segment->start, segment->end);
    }
    vms_spans_remove(&parts, &walk->foreign);
    VMS_EACH(part, &parts)
        vms_spans_add(&out->heaps, part->start, part->end);
}

static uint64_t next_heap_address(uint64_t address)
{
    return address + -address % VMS_THREAD_HEAP_SIZE;
}

void vms_glibc_list_memory(struct vms_target *target, const struct vms_memory_map *map, const vms_spans *blocks,
                           struct vms_allocator_memory *out)
{
    VMS_SCOPED(vms_heap_deinit) struct vms_heap heap = {0};
    VMS_SCOPED(vms_glibc_walk_deinit) struct vms_glibc_walk walk;
    vms_glibc_walk_init(&walk, target, map, &heap);
    list_main_arena(&walk, blocks, out);
    VMS_EACH(mapping, &map->mappings) {
        if (!vms_mapping_is_private_anonymous(mapping) || vms_mapping_is_recorders(mapping) ||
            (!mapping->resident && !mapping->swapped))
            continue;
        for (uint64_t at = next_heap_address(mapping->start); at >= mapping->start && at < mapping->end;
             at += VMS_THREAD_HEAP_SIZE) {
            if (vms_page_is_touched(&walk.pages, at, at + 1) && vms_glibc_starts_thread_heap(target, at))
                vms_spans_add(&out->heaps, at, at + VMS_THREAD_HEAP_SIZE);
        }
    }
}

/* Its header tells, unless that may not be read or is swapped out. Then a reserve that ends with the heap does. */
static bool seems_to_start_thread_heap(struct vms_target *target, const struct vms_memory_map *map,
                                       const struct vms_mapping *mapping, uint64_t address)
{
    const struct vms_mapping *next = mapping + 1;
    bool has_reserve =
        next < map->mappings.items + map->mappings.count && next->start == mapping->end && vms_mapping_is_reserve(next);
    uint64_t end = address + VMS_THREAD_HEAP_SIZE;
    if (end > (has_reserve ? next->end : mapping->end))
        return false;
    struct vms_error ignored = {0};
    uint8_t state;
    if (target && vms_target_page_states_with_guards(target, address, 1, &state, &ignored)) {
        if (state == VMS_PAGE_RESIDENT && vms_target_can_read(target, &ignored))
            return vms_glibc_starts_thread_heap(target, address);
        if (!state)
            return false;
    }
    return has_reserve && next->end == end && mapping->end % GO_HEAP_STEP;
}

void vms_glibc_find_thread_heaps(struct vms_target *target, const struct vms_memory_map *map,
                                 const struct vms_mapping *mapping, vms_spans *heaps)
{
    uint64_t from =
        mapping->end - mapping->start > LARGEST_SEARCH_FOR_HEAPS ? mapping->end - VMS_THREAD_HEAP_SIZE : mapping->start;
    for (uint64_t at = next_heap_address(from); at >= from && at < mapping->end; at += VMS_THREAD_HEAP_SIZE) {
        if (seems_to_start_thread_heap(target, map, mapping, at))
            vms_vec_push(heaps, (struct vms_address_span){at, at + VMS_THREAD_HEAP_SIZE});
    }
}
