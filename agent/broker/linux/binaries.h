/* Outside /proc, a worker may read only programs, libraries and their debug files. */
#pragma once

#include <sys/types.h>

#include "common/base/child.h"

/* Gives any file as O_PATH, if the flags have that. Otherwise it must be a regular ELF file, and no core dump. -1 with
 * errno. */
int vms_binary_open(int folder, const char *path, int flags);

/* Does that with no more rights than a user has, through a child if we are root. Set the first two, and zero the rest.
 */
struct vms_binary_opener {
    uid_t user;
    gid_t group;
    struct vms_child child;
};

int vms_binary_open_as_user(struct vms_binary_opener *opener, int folder, const char *path, int flags);
