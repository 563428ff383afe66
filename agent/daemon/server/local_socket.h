/* The daemon's local socket, on which a process may ask for a snapshot of itself, and a keeper for the last heap of its
 * program. It needs no key, so it gives out nothing but success or failure. */
#pragma once

#include <stdint.h>

struct vms_local_socket;

/* The name of the socket of the daemon that serves from this folder. */
uint64_t vms_local_socket_name(const char *state_folder);

/* Serves on a thread of its own. A daemon can do without it, so a failure is only logged, and gives NULL. */
struct vms_local_socket *vms_local_socket_open(const char *state_folder);
/* Abandons the snapshots in progress. Accepts NULL. */
void vms_local_socket_close(struct vms_local_socket *endpoint);
