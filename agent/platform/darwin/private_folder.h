/* A temporary folder for a tool that must be given a path. Only our user can enter it, and it outlives us in no case.
 */
#pragma once

#include <stdint.h>

#include "agent/platform/darwin/guard.h"

/* Zeroed is none. */
struct vms_private_folder {
    char path[32];
    struct vms_child guard;
};

/* Replaces the one that it was. */
bool vms_private_folder_create(struct vms_private_folder *folder, struct vms_error *err);
void vms_private_folder_remove(struct vms_private_folder *folder);
/* Of all its files. */
uint64_t vms_private_folder_size(const struct vms_private_folder *folder);
