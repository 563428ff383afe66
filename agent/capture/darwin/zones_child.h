/* A child process that walks the target's malloc zones, so that a crash or a loop in the walk loses only that source.
 * The kernel releases whatever it held, and so resumes the target. */
#pragma once

#include "agent/capture/darwin/zones.h"
#include "agent/platform/darwin/target.h"

/* Starts the target's child, unless it has one. That needs the agent's privileges, since the child takes a port of its
 * own. A root child then becomes the target's user. It ends with the target. */
bool vms_zones_child_start(struct vms_target *target, struct vms_error *why);
/* NULL if none was started. */
struct vms_zones_child *vms_zones_child_of(const struct vms_target *target);
/* May be called again, but keeps failing once the child has died. */
bool vms_zones_child_walk(struct vms_zones_child *zones_child, struct vms_zone_walk *walk, struct vms_error *why);
