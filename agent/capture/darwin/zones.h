/* The live blocks of another task's malloc zones. The allocator's structures are private, so our own copy of libmalloc
 * walks them. It trusts what it reads, and may crash or loop on it: call this only through zones_child.h. */
#pragma once

#include "agent/platform/darwin/task.h"
#include "common/base/vec.h"

struct vms_zone_block {
    uint64_t address, size;
    uint64_t first_word; /* 0 if it is unreadable */
};

/* Zeroed is empty. */
struct vms_zone_walk {
    VMS_VEC(struct vms_zone_block) blocks; /* ascending, and each once */
    char foreign_zones[256];               /* the names of those that are not libmalloc's, and were left out */
};

/* The task must share our shared cache. The blocks are those of one instant. */
bool vms_zones_walk(vms_port task, struct vms_zone_walk *walk, struct vms_error *why);
void vms_zone_walk_deinit(struct vms_zone_walk *walk);
