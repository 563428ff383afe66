/* A target as the walk of glibc's heap sees it. */
#pragma once

#include "agent/inspect/allocators/glibc/walk.h"
#include "agent/sources/linux/regions.h"

enum { VMS_PAGES_AT_A_TIME = 4096 };

/* Zeroed is empty. It must not move once it is read. */
struct vms_allocator_view {
    struct vms_glibc_process glibc;
    struct vms_memory_map map;
    const char *other_allocator; /* the name of a loaded library that is known as one, or NULL */

    uint64_t states_start, states_end;
    uint8_t states[VMS_PAGES_AT_A_TIME];
};

/* From a map that outlives the view. The view's own stays without mappings. */
void vms_allocator_view_init(struct vms_allocator_view *view, struct vms_target *target,
                             const struct vms_memory_map *map);
/* Reads the map as it is now, from the target's descriptor of maps or of smaps. */
bool vms_allocator_view_read(struct vms_allocator_view *view, struct vms_target *target, int map_fd,
                             struct vms_error *err);
void vms_allocator_view_deinit(struct vms_allocator_view *view);
/* A page's state, with guards; resident if the kernel does not say. Both look ahead as far as `end`. */
uint8_t vms_allocator_view_page_state(struct vms_allocator_view *view, uint64_t address, uint64_t end);
bool vms_allocator_view_is_touched(struct vms_allocator_view *view, uint64_t address, uint64_t end);

bool vms_mapping_is_private_anonymous(const struct vms_mapping *mapping);
/* Of a file's name, without its folder. */
bool vms_is_c_library(const char *name);

/* heap.c */
extern const struct vms_source vms_glibc_source;
