/* A child that cleans up after this process if it is killed, even together with its process group. */
#pragma once

#include "common/base/child.h"

/* The child has a copy of the context, and of every descriptor. So a guard waits for those that were started later.
 * vms_child_kill ends it without cleaning up. */
bool vms_guard_start(struct vms_child *guard, void (*clean_up)(const void *context), const void *context,
                     struct vms_error *err);
