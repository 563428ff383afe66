#pragma once

#include "agent/platform/linux/target.h"

/* The N of glibc 2.N, from the banner in the library's file; 0 if the target has no such library. */
unsigned vms_target_glibc_version(const struct vms_target *target);
