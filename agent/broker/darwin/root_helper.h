/* A child that stays root after the worker has become the target's user, for when Apple's tools refuse that user. It
 * runs their fixed commands on that one process, and reads neither the process nor the reports. A memory graph that it
 * makes is root's, and stays with it. */
#pragma once

#include "agent/broker/darwin/tool_command.h"

struct vms_target;

/* NULL if it cannot start. */
struct vms_root_helper *vms_root_helper_start(struct vms_target *target);
void vms_root_helper_destroy(struct vms_root_helper *helper);

/* As vms_tool_execute. */
void vms_root_helper_execute(struct vms_root_helper *helper, struct vms_tool_command command,
                             const struct vms_tool_streams *streams, struct vms_tool_ending *ending);
void vms_root_helper_remove_graph(struct vms_root_helper *helper);
