/* The kernel lists anonymous neighbours that have the same flags as one mapping. Since version 2.37 that joins the
 * heaps of glibc's thread arenas to other memory, and since 2.42 the threads' stacks to each other, because their guard
 * pages are no longer mappings. */
#pragma once

#include "agent/sources/linux/region_map.h"

/* Gives the map's mappings, cut at the bounds of the allocators' reserved heaps and at the guards of stacks. The parts'
 * figures add up to the mapping's. A guard has no access, and each part of such a heap has VMS_MAP_RESERVED_HEAP. */
void vms_split_merged_mappings(const struct vms_region_map *map, vms_mappings *parts);
