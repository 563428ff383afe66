/* Whether a program that is about to be executed can be recorded. None of it allocates, locks or changes errno. */
#pragma once

#include <spawn.h>
#include <stdbool.h>

#include "agent/recorder/abi/obstacle.h"

struct vms_exec_program {
    int folder; /* with `path`, as for execveat */
    const char *path;
    bool searches_path; /* as execvp does */
    char *const *argv, *const *environment;
    const posix_spawn_file_actions_t *actions; /* or NULL; they may change the folder */
};

struct vms_exec_verdict {
    bool may_start; /* false if exec is going to fail, or there is no need to know */
    enum vms_obstacle obstacle;
    const char *loaded; /* if the program is the dynamic loader, the one that it runs; else NULL */
    bool drops_library; /* the loader would fail, complain, or break the program */
};

struct vms_exec_verdict vms_exec_judge(const struct vms_exec_program *program);
