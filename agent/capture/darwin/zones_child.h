/* A child process that walks the target's malloc zones, so that a crash or a loop in the walk loses only that source.
 * The kernel releases whatever it held, and so resumes the target. */
#pragma once

#include "agent/platform/darwin/target.h"
#include "agent/capture/darwin/zones.h"

/* Needs the agent's privileges, since the child takes a port of its own. A root child then becomes the target's user.
 */
bool vms_walker_start(struct vms_target *target, struct vms_walker **out, struct vms_error *why);
void vms_walker_destroy(struct vms_walker *walker);
/* May be called again, but keeps failing once the child has died. */
bool vms_walker_walk(struct vms_walker *walker, struct vms_zone_walk *walk, struct vms_error *why);
