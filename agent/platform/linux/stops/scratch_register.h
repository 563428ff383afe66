/* A system call on arm64 keeps every register but x0, and the trampoline needs one to return by. */
#pragma once

#include "agent/platform/platform.h"

/* True only if the arm64 code at this address is known to have no use for the value in x17. */
bool vms_scratch_register_is_free(struct vms_target *target, uint64_t address);
