/* The class of a heap block, from its first word: an Objective-C or Swift isa, or a C++ vtable pointer. */
#pragma once

#include "agent/platform/darwin/target.h"

struct vms_objects;

/* Needs the task port. The target must outlive the result. */
struct vms_objects *vms_objects_create(struct vms_target *target);
void vms_objects_destroy(struct vms_objects *objects);
VMS_DEFINE_RELEASE(vms_objects)

/* NULL if it is no object. Equal names are one pointer, which lasts as long as `objects`. */
const char *vms_objects_class(struct vms_objects *objects, uint64_t first_word, uint64_t block_size);
