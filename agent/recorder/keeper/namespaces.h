/* A recorded process in a container has its own socket names, clock and thread ids. These give a reader its view of
 * them. linux/ and darwin/ implement it. */
#pragma once

#include <sys/types.h>

#include "common/base/map.h"

/* As vms_recorder_socket_connect, but among the socket names that the process has. -1 too if those are ours. */
int vms_namespaces_connect(pid_t pid, uint64_t socket_name);

/* How far its monotonic clock is ahead of the machine's. False if that cannot be told from outside. */
bool vms_namespaces_clock_offset(pid_t pid, int64_t *ns);

/* Maps the ids by which its live threads know themselves to those by which we know them, and optionally those of its
 * ancestors in the same namespace. False, with nothing added, if there is no difference. */
bool vms_namespaces_thread_ids(pid_t pid, bool with_ancestors, struct vms_map *ours);
