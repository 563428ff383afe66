#include "agent/sources/recorder/earlier_blocks.h"

#include "agent/sources/linux/heap_walk.h"
#include "agent/sources/linux/steady_walk.h"

/* The writer's clock may lag by one, and ours is read in between. */
enum { TICKS_OF_DOUBT = 3 };

static void judge_walk(const struct vms_heap_walk *walk, struct vms_earlier_blocks *earlier)
{
    VMS_EACH(part, &walk->parts) {
        if (vms_walk_part_is_left_out(part))
            vms_fail(&earlier->why_lacking, VMS_ERR_UNSUPPORTED, "", "the heap of %s cannot be walked",
                     part->library ? part->library : part->allocator->name);
        else if (part->heap.unwalked_bytes && !earlier->is_unsteady)
            vms_fail(&earlier->why_lacking, VMS_ERR_UNSUPPORTED, "", "%s of the heap could not be walked",
                     vms_size_label(part->heap.unwalked_bytes).text);
        earlier->may_have_freed_ones |= part->heap.unsound_lists || part->heap.has_unknown_caches;
    }
}

static struct vms_live_block earlier_block(const struct vms_heap_block *block)
{
    return (struct vms_live_block){.place = block->address | block->size >> 32 << VMS_TABLE_ADDRESS_BITS,
                                   .size_low = (uint32_t)block->size,
                                   .is_earlier = true};
}

static bool overlaps_mapping(const vms_live_blocks *mappings, size_t *next, const struct vms_heap_block *block)
{
    while (*next < mappings->count &&
           vms_live_address(&mappings->items[*next]) + vms_live_size(&mappings->items[*next]) <= block->address)
        ++*next;
    return *next < mappings->count && vms_live_address(&mappings->items[*next]) < block->address + block->size;
}

/* Both lists ascend. A record of at least that age was live throughout the walk, unless it is stale. */
static void join(struct vms_table_copy *table_copy, const vms_heap_blocks *walked, uint64_t age_of_walk)
{
    vms_live_blocks joined = {0};
    size_t next = 0, next_mapping = 0;
    for (size_t i = 0; i <= table_copy->blocks.count; i++) {
        const struct vms_live_block *record = i < table_copy->blocks.count ? &table_copy->blocks.items[i] : NULL;
        uint64_t start = record ? vms_live_address(record) : UINT64_MAX;
        for (; next < walked->count && walked->items[next].address + VMS_MAX(walked->items[next].size, 1) <= start;
             next++)
            if (!overlaps_mapping(&table_copy->mappings, &next_mapping, &walked->items[next]))
                vms_vec_push(&joined, earlier_block(&walked->items[next]));
        if (!record)
            break;
        bool was_walked = next < walked->count && walked->items[next].address == start &&
                          walked->items[next].size >= vms_live_size(record);
        if (!was_walked && !record->moving && table_copy->tick - record->tick >= age_of_walk)
            continue;
        vms_vec_push(&joined, *record);
        while (next < walked->count && walked->items[next].address < start + VMS_MAX(vms_live_size(record), 1))
            next++;
    }
    vms_vec_deinit(&table_copy->blocks);
    table_copy->blocks = joined;
}

bool vms_table_copy_read_joined(struct vms_table_copy *table_copy, struct vms_table_view *view,
                                struct vms_capture *capture, struct vms_earlier_blocks *earlier, struct vms_error *err)
{
    VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
    struct vms_target *target = capture->target;
    struct vms_error *why = &earlier->why_lacking, failure = {0};
    bool is_stopped = vms_capture_seeks_leaks(capture), is_of_one_instant = false;
    uint64_t start = vms_monotonic_ns();
    bool was_walked = vms_target_can_read(target, &failure) && vms_may_walk_heap(capture, &failure) &&
                      vms_steady_walk(&walk, target, is_stopped, &is_of_one_instant, &failure) &&
                      vms_heap_walk_join(&walk, target, is_of_one_instant, &failure);
    if (!vms_table_copy_read(table_copy, view, err))
        return false;
    if (!was_walked) {
        *why = failure;
        return true;
    }
    earlier->is_unsteady = !is_of_one_instant;
    judge_walk(&walk, earlier);
    uint64_t age_of_walk = is_stopped ? 0 : (vms_monotonic_ns() - start) / VMS_TABLE_TICK_NS + TICKS_OF_DOUBT;
    join(table_copy, &walk.blocks, is_of_one_instant && !why->code ? age_of_walk : UINT64_MAX);
    return true;
}
