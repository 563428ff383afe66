/* The strings that a process was started with. They are a copy of its stack, which it may have overwritten. */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/vec.h"

typedef VMS_VEC(const char *) vms_strings;

/* Zeroed is empty, and it may be read into again. The strings last until then. */
struct vms_arguments {
    const char *executed; /* the path that was given to exec */
    vms_strings argv, environment;
    bool environment_withheld;
    struct vms_buffer storage;
};

/* False if the process is another user's, or has exited. */
bool vms_arguments_read(pid_t pid, struct vms_arguments *arguments);
void vms_arguments_deinit(struct vms_arguments *arguments);
