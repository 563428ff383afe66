/* A child process that walks the target's malloc zones, so that a crash or a loop in the walk loses only that source.
 * The kernel releases whatever it held, and so resumes the target. */
#pragma once

#include "agent/capture/darwin/zones.h"
#include "agent/platform/darwin/target.h"

/* Needs the agent's privileges, since the child takes a port of its own. A root child then becomes the target's user.
 */
bool vms_zones_child_start(struct vms_target *target, struct vms_zones_child **out, struct vms_error *why);
void vms_zones_child_destroy(struct vms_zones_child *zones_child);
/* May be called again, but keeps failing once the child has died. */
bool vms_zones_child_walk(struct vms_zones_child *zones_child, struct vms_zone_walk *walk, struct vms_error *why);
