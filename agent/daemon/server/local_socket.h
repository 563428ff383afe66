/* The daemon's local socket, on which a process may ask for a snapshot of itself, and a keeper for the last heap of its
 * program. It needs no key, so it gives out nothing but success or failure. */
#pragma once

#include <stdint.h>

struct vms_program_door;

/* The name of the door of the daemon that serves from this folder. */
uint64_t vms_program_door_name(const char *state_folder);

/* Serves on a thread of its own. A daemon can do without it, so a failure is only logged, and gives NULL. */
struct vms_program_door *vms_program_door_open(const char *state_folder);
/* Abandons the snapshots in progress. Accepts NULL. */
void vms_program_door_close(struct vms_program_door *door);
