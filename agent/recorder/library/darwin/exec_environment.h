/* dyld ends a program into which it cannot insert a library. So ours is taken out of the environment, unless the user
 * asked for it to be handed on, and each program that is started gets it only if it can load it. */
#pragma once

#include <stdbool.h>

#include <stddef.h>

#include "agent/recorder/abi/obstacle.h"

/* At the program's start. */
void vms_exec_hide_library(void);

struct vms_exec_environment {
    char *const *variables;
    enum vms_obstacle obstacle; /* none may still mean that the system ignores the library */
    void *memory;
    size_t size;
};

/* `replaces` means that the program takes this process's place. These keep errno, and do not call malloc. */
struct vms_exec_environment vms_exec_environment_for(const char *path, char *const *variables, bool replaces);
void vms_exec_environment_deinit(struct vms_exec_environment *environment);
