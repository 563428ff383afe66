#include "agent/target/memory_map.h"

#include "common/base/text.h"
#include "common/base/units.h"

void vms_memory_map_add(struct vms_memory_map *map, const struct vms_mapping *mapping)
{
    struct vms_mapping kept = *mapping;
    kept.name = *mapping->name ? vms_intern_text(&map->names, mapping->name) : "";
    /* Linux lists a mapping again if it grew or merged between two reads. */
    while (map->mappings.count && map->mappings.items[map->mappings.count - 1].end > kept.start)
        map->mappings.count--;
    vms_vec_push(&map->mappings, kept);
}

void vms_memory_map_deinit(struct vms_memory_map *map)
{
    vms_vec_deinit(&map->mappings);
    vms_interner_deinit(&map->names);
}

struct vms_mapping vms_unmeasured_mapping(uint64_t start, uint64_t end, unsigned flags, const char *name)
{
    return (struct vms_mapping){.start = start,
                                .end = end,
                                .resident = VMS_UNKNOWN,
                                .dirty = VMS_UNKNOWN,
                                .swapped = VMS_UNKNOWN,
                                .anonymous = VMS_UNKNOWN,
                                .proportional_resident = VMS_UNKNOWN,
                                .proportional_dirty = VMS_UNKNOWN,
                                .proportional_swapped = VMS_UNKNOWN,
                                .flags = flags,
                                .name = name};
}

bool vms_mapping_is_anonymous(const struct vms_mapping *mapping)
{
    return !*mapping->name || vms_starts_with(mapping->name, "[anon:");
}

bool vms_mapping_is_reserve(const struct vms_mapping *mapping)
{
    return !(mapping->flags & VMS_MAP_ACCESS) && vms_mapping_is_anonymous(mapping);
}

bool vms_mapping_is_private_anonymous(const struct vms_mapping *mapping)
{
    const char *name = mapping->name;
    return !(mapping->flags & VMS_MAP_SHARED) &&
           (!*name || vms_starts_with(name, "[anon:") || vms_starts_with(name, "[stack") ||
            vms_text_equal(name, "[heap]") || vms_starts_with(name, "/anon_hugepage"));
}

/* Few kernels can name anonymous memory, so the recorder marks its own with a rare mix of advice. */
bool vms_mapping_is_recorders(const struct vms_mapping *mapping)
{
    unsigned advice = VMS_MAP_NOT_DUMPED | VMS_MAP_READ_AT_RANDOM;
    return (mapping->flags & (advice | VMS_MAP_SHARED)) == advice && vms_mapping_is_anonymous(mapping);
}
