/* What repairing a call needs to know of a process's code. It comes from the map and the binaries, so a worker finds
 * it. */
#pragma once

#include "agent/platform/linux/target.h"

struct vms_code_layout {
    uint64_t libc_start, libc_end;
    uint64_t trampoline; /* or 0 if there is no room for one */
};

/* Needs the target's modules. */
struct vms_code_layout vms_code_layout_of(struct vms_target *target);
