/* Runs Apple's vmmap, heap, malloc_history, leaks and sample, whose entitlement opens processes that are closed to us.
 * They pause the process, and the kernel resumes it if one is killed. */
#pragma once

#include <stdio.h>

#include "agent/platform/darwin/target.h"
#include "agent/platform/darwin/tool_command.h"
#include "common/apple/apple.h"

/* Zeroed is empty. */
struct vms_tool_report {
    FILE *spool;
    struct vms_apple_text *text;
};

/* For a caller that is still root, and is about to become the target's user. */
void vms_tools_prepare(struct vms_target *target);
/* True only with a whole report on that process. A tool that refuses us is run again as root, if that was prepared.
 * *report must be empty, and is again after a failure. Only one may be open at a time. */
bool vms_tool_run(const struct vms_target *target, struct vms_tool_command command, struct vms_tool_report *report,
                  struct vms_error *why);
void vms_tool_report_deinit(struct vms_tool_report *report);
