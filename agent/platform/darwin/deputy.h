/* A child that stays root after the worker has become the target's user, for when Apple's tools refuse that user. It
 * runs their fixed commands on that one process, and reads neither the process nor the reports. */
#pragma once

#include "agent/platform/darwin/target.h"
#include "agent/platform/darwin/tool_command.h"

/* NULL if it cannot start. */
struct vms_deputy *vms_deputy_start(struct vms_target *target);
void vms_deputy_destroy(struct vms_deputy *deputy);

/* As vms_tool_execute. The caller closes *spool, whose contents last until the next call. */
bool vms_deputy_execute(struct vms_deputy *deputy, struct vms_tool_command command, int *spool, int *status,
                        struct vms_error *why);
