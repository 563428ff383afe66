/* Says what each mapping is for. Linux labels few of them, so most are known by their shape and their neighbours. */
#pragma once

#include "agent/platform/linux/smaps.h"
#include "common/base/map.h"
#include "common/snapshot/builder.h"
#include "common/symbols/ranges.h"

struct vms_target;
typedef VMS_VEC(struct vms_mapping) vms_mappings;

/* Zeroed is empty. All but the mappings are optional clues. */
struct vms_memory_map {
    vms_mappings mappings;
    struct vms_map image_ends; /* from the start of an image's code to the end of its .bss */
    vms_ranges stack_pointers; /* each a byte long; the value is the id of a label in `texts` */
    struct vms_target *target;
    struct vms_interner texts;
    bool with_shares; /* regions get their proportional sizes too */
};

bool vms_memory_map_read(struct vms_memory_map *map, int fd, const char *name, struct vms_error *err);
/* Whether it has no name but one that the program gave it. */
bool vms_mapping_is_anonymous(const struct vms_mapping *mapping);
/* Whether it is the private memory of the recorder. */
bool vms_mapping_is_recorders(const struct vms_mapping *mapping);
/* Writes a region for each mapping, or for each part of one that merged.h splits. */
void vms_memory_map_write(const struct vms_memory_map *map, struct vms_builder *builder);
void vms_memory_map_deinit(struct vms_memory_map *map);
