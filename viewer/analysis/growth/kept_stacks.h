/* Copies of stacks that outlast their models. Equal frames and common callers are kept once. Zeroed is empty. */
#pragma once

#include "viewer/model/model.h"

struct vms_kept_stacks {
    struct vms_model_process tree; /* only its frames and nodes are filled in */
    struct vms_interner texts, images, frames;
    struct vms_map node_of_call;
};

/* Returns the copy's leaf in `tree`; 0 stays 0. */
uint32_t vms_keep_stack(struct vms_kept_stacks *kept, const struct vms_model_process *process, uint32_t leaf);
void vms_kept_stacks_deinit(struct vms_kept_stacks *kept);
