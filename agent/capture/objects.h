/* The classes of heap blocks that the system's own runtimes describe, from a block's first word. On macOS that is an
 * Objective-C or Swift isa, or a C++ vtable pointer. linux/ and darwin/ implement it. */
#pragma once

#include "agent/platform/platform.h"

struct vms_objects;

/* NULL if the system has no such runtime, or the process cannot be read. The target must outlive the result. */
struct vms_objects *vms_objects_create(struct vms_target *target);
void vms_objects_destroy(struct vms_objects *objects);

/* Once its static pool is full, Swift keeps generic classes in blocks of 16 KiB, and any above 8 KiB in its own. */
static inline bool vms_block_may_hold_classes(uint64_t size)
{
    return size > 8 << 10 && size <= 16 << 10;
}

/* Notes heap memory in which a class may lie, in order of address. */
void vms_objects_expect(struct vms_objects *objects, uint64_t address, uint64_t size);

/* NULL if it is no object. Equal names are one pointer, which lasts as long as `objects`. */
const char *vms_objects_class(struct vms_objects *objects, uint64_t first_word, uint64_t block_size);
