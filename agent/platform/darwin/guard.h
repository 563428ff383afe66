/* A child that cleans up after this process if it is killed, even together with its process group. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* Zeroed is none. */
struct vms_guard {
    pid_t child;
    int socket;
};

/* The child has a copy of the context, and of every descriptor. So a guard waits for those that were started later. */
bool vms_guard_start(struct vms_guard *guard, void (*clean_up)(const void *context), const void *context,
                     struct vms_error *err);
/* Ends it without cleaning up. */
void vms_guard_dismiss(struct vms_guard *guard);
