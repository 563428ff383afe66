/* The class of a heap block, from its first word: an Objective-C or Swift isa, or a C++ vtable pointer. */
#pragma once

#include "agent/platform/darwin/target.h"

struct vms_classes;

/* Needs the task port. The target must outlive the result. */
struct vms_classes *vms_classes_create(struct vms_target *target);
void vms_classes_destroy(struct vms_classes *classes);
VMS_DEFINE_RELEASE(vms_classes)

/* NULL if it is no object. Equal names are one pointer, which lasts as long as `classes`. */
const char *vms_classes_name(struct vms_classes *classes, uint64_t first_word, uint64_t block_size);
