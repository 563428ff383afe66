/* Streams the mappings in /proc/PID/smaps, or in /proc/PID/maps, which lacks the sizes and flags. */
#pragma once

#include "agent/target/memory_map.h"
#include "common/base/error.h"

/* The mapping and its name last only for the call. */
typedef void vms_mapping_visitor(void *context, const struct vms_mapping *mapping);

/* Reads from the descriptor's position. `name` is for messages. Lines that it does not know are skipped. */
bool vms_smaps_parse(int fd, const char *name, vms_mapping_visitor *visit, void *context, struct vms_error *err);
/* The same, into a map. */
bool vms_memory_map_read(struct vms_memory_map *map, int fd, const char *name, struct vms_error *err);
