#include "agent/platform/linux/glibc/internal.h"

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
    if (!heap->system_bytes)
        return VMS_GLIBC_UNUSED;
    VMS_EACH(segment, &walk.segments)
        vms_glibc_walk_segment(&walk, segment);
    vms_glibc_drop_cached_blocks(&walk);
    size_t in_arenas = heap->blocks.count;
    vms_glibc_add_mapped_blocks(&walk);
    merge_runs(heap, in_arenas);
    return VMS_GLIBC_WALKED;
}

void vms_glibc_heap_deinit(struct vms_glibc_heap *heap)
{
    vms_vec_deinit(&heap->blocks);
}

struct vms_address_span vms_glibc_main_arena(const struct vms_glibc_process *process)
{
    VMS_SCOPED(vms_glibc_walk_deinit) struct vms_glibc_walk walk;
    vms_glibc_walk_init(&walk, process, NULL);
    uint64_t address = vms_glibc_find_main_arena(&walk);
    return (struct vms_address_span){address, address ? address + sizeof(struct vms_glibc_arena) : 0};
}
