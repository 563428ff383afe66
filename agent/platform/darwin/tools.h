/* Runs Apple's vmmap, heap, malloc_history, leaks and sample, whose entitlement opens processes that are closed to us.
 * They pause the process, and the kernel resumes it if one is killed. */
#pragma once

#include <stdio.h>

#include "agent/platform/darwin/target.h"
#include "common/apple/apple.h"

struct vms_tool_call {
    const char *const *argv; /* starts with the tool's name */
    struct vms_apple_needs needs;
    uint64_t time_limit_ns;
};

/* Zeroed is empty. */
struct vms_tool_report {
    FILE *spool;
    struct vms_apple_text *text;
};

/* True only with a whole report on that process. *report must be empty, and is again after a failure. */
bool vms_tool_run(const struct vms_target *target, const struct vms_tool_call *call, struct vms_tool_report *report,
                  struct vms_error *why);
void vms_tool_report_deinit(struct vms_tool_report *report);

/* As an argument. A tool would take a name as a pattern. */
struct vms_label vms_pid_label(const struct vms_target *target);
