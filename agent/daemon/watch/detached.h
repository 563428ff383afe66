/* Watches that outlive their client and the daemon: a thread and a file each. */
#pragma once

#include "agent/daemon/watch/registry.h"

/* Starts again those that were running when the daemon last stopped. */
void vms_detached_resume_all(const char *state_folder, struct vms_registry *registry);
/* On success it owns the watch and the entry, and sets both to NULL. */
bool vms_detached_start(struct vms_watch **watch, struct vms_registry_entry **entry, struct vms_error *err);
