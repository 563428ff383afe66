/* A walk of glibc's heap that knows whether its result is a state that the process really had. It stops nothing. */
#pragma once

#include "agent/capture/linux/heap_layout.h"

/* Zeroed is empty. It must not move. */
struct vms_steady_walk {
    struct vms_allocator_view view;
    enum vms_glibc_outcome outcome;
    struct vms_glibc_heap heap;
    bool is_of_one_instant; /* else the heap is the soundest of several that were read while it changed */
};

/* `is_stopped` says that the caller holds all threads. False if the memory map cannot be read. */
bool vms_steady_walk(struct vms_steady_walk *walk, struct vms_target *target, bool is_stopped, struct vms_error *err);
void vms_steady_walk_deinit(struct vms_steady_walk *walk);
