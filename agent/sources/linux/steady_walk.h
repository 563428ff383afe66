/* A walk of the heap that knows whether its result is a state that the process really had. It stops nothing. */
#pragma once

#include "agent/inspect/allocators/walk.h"

/* Fills an empty walk, which is not yet joined. Unless it is of one instant, it is the soundest of several that were
 * read while the heap changed. `is_stopped` says that no thread can run. False if the memory map cannot be read. */
bool vms_steady_walk(struct vms_heap_walk *best, struct vms_target *target, bool is_stopped, bool *is_of_one_instant,
                     struct vms_error *err);
