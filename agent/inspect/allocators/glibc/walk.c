#include "agent/inspect/allocators/glibc/internal.h"

/* Both runs are in order already, and the second is short. */
static void merge_runs(struct vms_glibc_heap *heap, size_t first_count)
{
    struct vms_glibc_block *blocks = heap->blocks.items;
    size_t second_count = heap->blocks.count - first_count;
    VMS_AUTO_FREE struct vms_glibc_block *second = vms_alloc(second_count + 1, sizeof *second);
    for (size_t i = 0; i < second_count; i++)
        second[i] = blocks[first_count + i];
    for (size_t place = heap->blocks.count; second_count;) {
        bool first_is_higher = first_count && blocks[first_count - 1].address > second[second_count - 1].address;
        blocks[--place] = first_is_higher ? blocks[--first_count] : second[--second_count];
    }
}

enum vms_glibc_outcome vms_glibc_walk(const struct vms_glibc_process *process, struct vms_glibc_heap *heap)
{
    VMS_SCOPED(vms_glibc_walk_deinit) struct vms_glibc_walk walk;
    vms_glibc_walk_init(&walk, process, heap);
    uint64_t main_arena = vms_glibc_find_main_arena(&walk);
    if (!main_arena)
        return VMS_GLIBC_ABSENT;
    vms_glibc_find_segments(&walk, main_arena);
    VMS_EACH(segment, &walk.segments)
        vms_glibc_walk_chunks(&walk, segment, (struct vms_address_span){segment->start, segment->end});
    size_t in_arenas = heap->blocks.count;
    vms_glibc_add_mapped_blocks(&walk);
    if (!heap->system_bytes)
        return VMS_GLIBC_UNUSED;
    merge_runs(heap, in_arenas);
    vms_glibc_drop_cached_blocks(&walk); /* since version 2.43 a mapped block can be among them */
    return VMS_GLIBC_WALKED;
}

const char *vms_glibc_misfit(const struct vms_glibc_heap *heap, bool is_of_one_instant)
{
    if (is_of_one_instant && heap->unwalked_bytes)
        return "its chunks do not add up to what it holds";
    if (!heap->caches)
        return "it has no thread cache of a known layout";
    if (is_of_one_instant && heap->unsound_lists)
        return "its lists of free chunks are not linked and counted in a known way";
    return heap->has_counted_mappings ? NULL : "its count of separately mapped blocks was not found";
}

void vms_glibc_heap_deinit(struct vms_glibc_heap *heap)
{
    vms_vec_deinit(&heap->blocks);
    vms_vec_deinit(&heap->records);
}

/* Foreign memory starts a page, so only those gaps between live blocks are walked in which one starts. */
static void find_foreign_memory(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment,
                                const vms_spans *blocks)
{
    uint64_t chunk = segment->start, gap = segment->start, page = walk->process->page_size;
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

void vms_glibc_main_arena_memory(const struct vms_glibc_process *process, const vms_spans *blocks,
                                 struct vms_address_span *record, vms_spans *brk_parts)
{
    VMS_SCOPED(vms_glibc_heap_deinit) struct vms_glibc_heap heap = {0};
    VMS_SCOPED(vms_glibc_walk_deinit) struct vms_glibc_walk walk;
    vms_glibc_walk_init(&walk, process, &heap);
    uint64_t address = vms_glibc_find_main_arena(&walk);
    *record = (struct vms_address_span){address, address ? address + vms_glibc_arena_size(&walk) : 0};
    if (address)
        vms_glibc_add_main_segment(&walk, address);
    VMS_EACH(segment, &walk.segments) {
        find_foreign_memory(&walk, segment, blocks);
        vms_spans_add(brk_parts, segment->start, segment->end);
    }
    vms_spans_remove(brk_parts, &walk.foreign);
}
