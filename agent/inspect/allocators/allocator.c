#include "agent/inspect/allocators/allocator.h"

#include "common/base/text.h"

void vms_heap_deinit(struct vms_heap *heap)
{
    vms_vec_deinit(&heap->blocks);
    vms_vec_deinit(&heap->records);
    vms_vec_deinit(&heap->arenas);
}

void vms_heap_blocks_merge(vms_heap_blocks *blocks, const vms_heap_blocks *added)
{
    size_t own = blocks->count, left = added->count;
    vms_vec_reserve(blocks, own + left);
    blocks->count += left;
    for (size_t place = blocks->count; left;) {
        bool own_is_higher = own && blocks->items[own - 1].address > added->items[left - 1].address;
        blocks->items[--place] = own_is_higher ? blocks->items[--own] : added->items[--left];
    }
}

bool vms_is_among_libraries(const char *path, const char *const *libraries)
{
    const char *name = vms_basename(path);
    for (; libraries && *libraries; libraries++)
        if (vms_starts_with(name, *libraries))
            return true;
    return false;
}

const char *vms_allocator_mapped_library(const struct vms_allocator *allocator, const struct vms_memory_map *map)
{
    VMS_EACH(mapping, &map->mappings) {
        if (mapping->inode && (mapping->flags & VMS_MAP_EXECUTE) &&
            vms_is_among_libraries(mapping->name, allocator->libraries))
            return vms_basename(mapping->name);
    }
    return NULL;
}

bool vms_allocator_may_be_in(const struct vms_allocator *allocator, struct vms_target *target,
                             const struct vms_memory_map *map)
{
    return vms_allocator_mapped_library(allocator, map) || (allocator->detect && allocator->detect(target, map));
}
