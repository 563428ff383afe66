/* A memory map, with the clues that tell what its mappings are for. */
#pragma once

#include "agent/target/target.h"
#include "common/symbols/ranges.h"

/* Zeroed is empty. All but the mappings are optional. */
struct vms_region_map {
    struct vms_memory_map memory;
    struct vms_map image_ends; /* from the start of an image's code to the end of its .bss */
    vms_ranges stack_pointers; /* each a byte long; the value is the id of a text in `labels` */
    struct vms_interner labels;
    struct vms_target *target;
    bool with_shares; /* regions get their proportional sizes too */
};
