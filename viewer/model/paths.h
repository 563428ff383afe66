/* Numbers call paths by what their frames say, so that a path has one number in every process, wherever its images
 * were loaded. Zeroed is empty. */
#pragma once

#include "viewer/model/model.h"

struct vms_paths {
    struct vms_interner frames;
    struct vms_map path_of_call;
    uint32_t count;
};

/* The path of each of the process's nodes, and 0 for node 0. The caller frees the array. */
uint32_t *vms_paths_of_nodes(struct vms_paths *paths, const struct vms_model_process *process);
void vms_paths_deinit(struct vms_paths *paths);
