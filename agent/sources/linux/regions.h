/* Says what each mapping is for. Linux labels few of them, so most are known by their shape and their neighbours. */
#pragma once

#include "agent/sources/linux/region_map.h"
#include "common/snapshot/builder.h"

/* Writes a region for each mapping, or for each part of one that merged.h splits. */
void vms_region_map_write(const struct vms_region_map *map, struct vms_builder *builder);
void vms_region_map_deinit(struct vms_region_map *map);
