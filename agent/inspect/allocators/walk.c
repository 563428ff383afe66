#include "agent/inspect/allocators/walk.h"

#include "common/base/buffer.h"

static void drop_heap(struct vms_walk_part *part)
{
    vms_heap_deinit(&part->heap);
    part->heap = (struct vms_heap){0};
    part->was_walked = false;
}

bool vms_heap_walk_run(struct vms_heap_walk *walk, const struct vms_allocator *const *allocators,
                       struct vms_target *target, enum vms_map_request request, struct vms_error *err)
{
    walk->allocators = allocators;
    if (!vms_target_memory_map(target, request, &walk->map, err))
        return false;
    for (; *allocators; allocators++) {
        const struct vms_allocator *allocator = *allocators;
        if (!vms_allocator_may_be_in(allocator, target, &walk->map))
            continue;
        struct vms_walk_part part = {allocator, .library = vms_allocator_mapped_library(allocator, &walk->map)};
        part.was_walked = allocator->walk && allocator->walk(target, &walk->map, &part.heap, &part.why);
        if (!part.was_walked)
            drop_heap(&part);
        vms_vec_push(&walk->parts, part);
    }
    return true;
}

bool vms_heap_walk_found_any(const struct vms_heap_walk *walk)
{
    VMS_EACH(part, &walk->parts) {
        if (part->was_walked)
            return true;
    }
    return false;
}

bool vms_walk_part_is_left_out(const struct vms_walk_part *part)
{
    return !part->was_walked && part->why.code != VMS_ERR_NOT_FOUND;
}

/* What a block has beyond the arenas in it stays the outer allocator's overhead. */
static void take_arenas_from(struct vms_heap *outer, const vms_spans *arenas)
{
    size_t kept = 0;
    VMS_EACH(block, &outer->blocks) {
        uint64_t end = block->address + block->size, taken = 0;
        for (size_t i = vms_spans_seek(arenas, block->address); i < arenas->count && arenas->items[i].start < end; i++)
            taken += VMS_MIN(arenas->items[i].end, end) - VMS_MAX(arenas->items[i].start, block->address);
        outer->system_bytes -= VMS_MIN(outer->system_bytes, taken);
        if (!taken)
            outer->blocks.items[kept++] = *block;
    }
    outer->blocks.count = kept;
}

/* The longer list takes in the shorter, so that it is never copied. */
static void move_blocks(vms_heap_blocks *all, vms_heap_blocks *part)
{
    if (part->count > all->count) {
        vms_heap_blocks shorter = *all;
        *all = *part;
        *part = shorter;
    }
    vms_heap_blocks_merge(all, part);
    vms_vec_deinit(part);
}

static bool fail_without_walker(const struct vms_heap_walk *walk, const char *library, struct vms_error *why)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer names = {0};
    for (const struct vms_allocator *const *allocator = walk->allocators; *allocator; allocator++)
        if ((*allocator)->walk)
            vms_buffer_printf(&names, "%s%s's", names.size ? " or " : "", (*allocator)->name);
    return vms_fail(why, VMS_ERR_UNSUPPORTED, "", "it allocates with %s, and only %s heap can be walked", library,
                    vms_buffer_text(&names));
}

/* A library that the program chose to load says more than the state of the one that it has replaced. */
static bool explain_failure(const struct vms_heap_walk *walk, struct vms_error *why)
{
    const struct vms_walk_part *best = walk->parts.items;
    VMS_EACH(part, &walk->parts) {
        if (vms_walk_part_is_left_out(part))
            best = part;
    }
    if (best && best->allocator->walk)
        return vms_fail(why, VMS_ERR_UNSUPPORTED, "", "%s", best->why.message);
    return fail_without_walker(walk, best && best->library ? best->library : "no known allocator", why);
}

bool vms_heap_walk_join(struct vms_heap_walk *walk, struct vms_target *target, bool is_of_one_instant,
                        struct vms_error *why)
{
    VMS_EACH(part, &walk->parts) {
        if (part->was_walked && part->allocator->check &&
            !part->allocator->check(target, &part->heap, is_of_one_instant, &part->why))
            drop_heap(part);
        vms_spans_tidy(&part->heap.arenas);
        for (struct vms_walk_part *outer = walk->parts.items; outer < part && part->heap.arenas.count; outer++)
            take_arenas_from(&outer->heap, &part->heap.arenas);
    }
    VMS_EACH(part, &walk->parts)
        move_blocks(&walk->blocks, &part->heap.blocks);
    return vms_heap_walk_found_any(walk) || explain_failure(walk, why);
}

void vms_heap_walk_deinit(struct vms_heap_walk *walk)
{
    VMS_EACH(part, &walk->parts)
        vms_heap_deinit(&part->heap);
    vms_vec_deinit(&walk->parts);
    vms_vec_deinit(&walk->blocks);
    vms_memory_map_deinit(&walk->map);
}
