/* Child processes. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

enum { VMS_SPAWN_FDS = 4, VMS_SPAWN_NULL = -1 };

struct vms_spawn {
    const char *path; /* searched in PATH if it has no slash */
    const char *const *argv;
    const char *const *environment; /* NULL: ours */
    int fds[VMS_SPAWN_FDS];         /* what becomes the child's 0, 1, 2 and 3; VMS_SPAWN_NULL is /dev/null */
    bool own_group;                 /* so that kill(-pid) also ends what it starts */
};

/* The child starts with default signal handling and none blocked. */
bool vms_spawn(const struct vms_spawn *spawn, pid_t *pid, struct vms_error *err);
/* Reaps the child and returns its status as a shell would: the exit code, or 128 plus the signal. */
int vms_wait(pid_t pid);
/* The path of a file installed with this program, relative to its folder; NULL if absent. The caller frees it. */
char *vms_installed_path(const char *relative);
