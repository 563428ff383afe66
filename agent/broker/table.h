/* The handle of a recorded process's table. */
#pragma once

#include "agent/recorder/keeper/host.h"

/* As vms_recorder_find_table_mapping, but it gives a child of fork time to make its own. */
bool vms_recorder_await_table_mapping(pid_t pid, struct vms_table_mapping *table_mapping);
/* From its keeper, or else from the process. A worker in a sandbox has its broker do that. */
bool vms_table_open(pid_t pid, const struct vms_table_mapping *mapping, int *fd, struct vms_error *why);
