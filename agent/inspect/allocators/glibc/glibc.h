/* glibc's malloc, in a 64-bit process and without symbols. The walk knows the layouts of versions 2.27 to 2.43. */
#pragma once

#include "agent/inspect/allocators/allocator.h"

#define VMS_GLIBC_NAME "glibc"

extern const struct vms_allocator vms_glibc_allocator;
