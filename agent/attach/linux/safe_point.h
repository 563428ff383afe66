/* Finds a thread that can call dlopen: one that holds no lock of the C library, the loader or an allocator, and has
 * stack to spare. It stops one thread at a time, and only for as long as it takes to look. */
#pragma once

#include "agent/attach/linux/code_map.h"

/* Has the broker borrow that thread. It reads the code map, and keeps it up to date. */
bool vms_borrow_at_safe_point(struct vms_target *target, struct vms_code_map *code, struct vms_error *err);
