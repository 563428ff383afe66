/* The pointers that the kernel keeps for a process, as far as it shows them. */
#pragma once

#include "agent/capture/roots.h"

/* Adds to the roots' values, or says why some are hidden. All threads are stopped. */
void vms_read_kernel_pointers(struct vms_target *target, struct vms_roots *out);
