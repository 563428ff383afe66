/* The one list of allocators. */
#pragma once

#include "agent/inspect/allocators/allocator.h"

/* It ends with NULL. An allocator that nests comes after those that it takes memory from. */
extern const struct vms_allocator *const vms_allocators[];
/* The name of the one that a program has unless it chooses another. */
extern const char vms_default_allocator_name[];

/* The allocator in the library at that path, or NULL. */
const struct vms_allocator *vms_allocator_of_library(const char *path);
bool vms_is_c_library(const char *path);
