/* One walk of all the allocators in a target, and the list of blocks that they make together. */
#pragma once

#include "agent/inspect/allocators/allocator.h"

/* An allocator that may be in the target. */
struct vms_walk_part {
    const struct vms_allocator *allocator;
    const char *library; /* the name of the file that it was loaded from, or NULL */
    bool was_walked;
    struct vms_heap heap; /* empty unless it was */
    struct vms_error why; /* it was not, if it has a walker */
};

/* Zeroed is empty. */
struct vms_heap_walk {
    const struct vms_allocator *const *allocators;
    struct vms_memory_map map;
    VMS_VEC(struct vms_walk_part) parts;
    vms_heap_blocks blocks; /* once joined: those of all parts, ascending */
};

/* `allocators` is a list such as vms_allocators. False if the memory map cannot be read. */
bool vms_heap_walk_run(struct vms_heap_walk *walk, const struct vms_allocator *const *allocators,
                       struct vms_target *target, enum vms_map_request request, struct vms_error *err);
bool vms_heap_walk_found_any(const struct vms_heap_walk *walk);
/* Drops the heaps that fail their check, takes the arenas of each inner heap out of the outer ones, and moves all
 * blocks to `walk->blocks`. If no heap is left it fails, and the caller adds the hint. */
bool vms_heap_walk_join(struct vms_heap_walk *walk, struct vms_target *target, bool is_of_one_instant,
                        struct vms_error *why);
/* Whether it may have blocks that the walk lacks altogether. */
bool vms_walk_part_is_left_out(const struct vms_walk_part *part);
void vms_heap_walk_deinit(struct vms_heap_walk *walk);
