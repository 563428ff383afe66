/* What the library tells the vmagent of `run -o`, if there is one. None of it allocates or changes errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "agent/recorder/abi/obstacle.h"

/* Whether the program will be searched for leaks as it exits. */
extern bool vms_searched_at_exit;

bool vms_waiter_exists(void);
/* Before the keeper is given the table. */
void vms_waiter_give(int table, const char *name);
/* For a process that the waiter cannot be told of. It makes no system call. */
void vms_waiter_count_unreported(void);

/* These are safe in a child of vfork. The first two return once the process has been searched, if it is to be. */
void vms_waiter_tell_exit(void);
void vms_waiter_tell_exec(const char *path, enum vms_obstacle obstacle);
void vms_waiter_tell_exec_failed(enum vms_obstacle obstacle);
/* `child` is 0 if it is unknown. */
void vms_waiter_tell_spawn(pid_t child, const char *path, enum vms_obstacle obstacle);
