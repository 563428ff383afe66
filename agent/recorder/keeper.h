/* The keeper holds the tables of a recorded program and its descendants, and hands them to readers. A table has no
 * name and its program keeps no descriptor, so nothing that the program does can lose it, and no crash can leak it. */
#pragma once

#include "agent/recorder/door.h"
#include "common/base/error.h"

/* Starts a keeper for this process, and puts its door in the environment. The keeper executes this program again with
 * `arguments`, followed by this process's pid, and that must lead to vms_keeper_serve. `arguments` ends with NULL. */
bool vms_keeper_start(const char *const *arguments, struct vms_error *err);
/* Returns shortly after the last recorded process has ended. */
bool vms_keeper_serve(pid_t program, struct vms_error *err);

/* Asks a keeper for a process's table. The caller closes *table. */
bool vms_keeper_fetch(uint64_t door_name, pid_t pid, int *table, struct vms_error *err);
