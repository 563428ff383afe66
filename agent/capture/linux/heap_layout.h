/* A target as the walk of glibc's heap sees it. */
#pragma once

#include "agent/inspect/allocators/glibc/walk.h"
#include "agent/target/target.h"

enum { VMS_PAGES_AT_A_TIME = 4096 };

/* Zeroed is empty. It must not move once it is read. */
struct vms_allocator_view {
    struct vms_glibc_process glibc;
    struct vms_target *target;
    struct vms_memory_map map;
    const char *other_allocator; /* the name of a loaded library that is known as one, or NULL */

    uint64_t states_start, states_end;
    uint8_t states[VMS_PAGES_AT_A_TIME];
};

bool vms_allocator_view_read(struct vms_allocator_view *view, struct vms_target *target, enum vms_map_request request,
                             struct vms_error *err);
void vms_allocator_view_deinit(struct vms_allocator_view *view);
/* A page's state, with guards; resident if the kernel does not say. Both look ahead as far as `end`. */
uint8_t vms_allocator_view_page_state(struct vms_allocator_view *view, uint64_t address, uint64_t end);
bool vms_allocator_view_is_touched(struct vms_allocator_view *view, uint64_t address, uint64_t end);

/* Of a file's name, without its folder. */
bool vms_is_c_library(const char *name);
