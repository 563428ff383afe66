/* Turns the table's stacks into a snapshot's. */
#pragma once

#include "agent/capture/source.h"
#include "agent/sources/recorder/table_copy.h"

struct vms_stack_keys {
    uint32_t *keys; /* by the table's index; set for every stack of a block */
    bool any_cut;
};

/* Defines the stacks that the instant's blocks use, with their frames and images. */
bool vms_stack_keys_init(struct vms_stack_keys *stacks, struct vms_capture *capture, const struct vms_table_view *view,
                         const struct vms_table_copy *table_copy, struct vms_error *err);
void vms_stack_keys_deinit(struct vms_stack_keys *stacks);
