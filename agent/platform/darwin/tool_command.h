/* The command lines of Apple's tools, and running one into a file. Nothing here looks at what a tool prints. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

enum vms_tool_job {
    VMS_TOOL_REGIONS,
    VMS_TOOL_BLOCKS,
    VMS_TOOL_CLASS_TOTALS,
    VMS_TOOL_HISTORY,
    VMS_TOOL_LEAKS,
    VMS_TOOL_SAMPLES,
    VMS_TOOL_JOBS,
};

/* Only numbers, so that whoever gives one cannot choose a program, an option or a process. */
struct vms_tool_command {
    uint32_t job;
    uint32_t seconds, every_ms; /* of samples */
};

const char *vms_tool_name(struct vms_tool_command command);
/* Writes its output and its errors to `spool`. False if it did not start, or was killed at its limit. */
bool vms_tool_execute(struct vms_tool_command command, pid_t pid, int spool, int *status, struct vms_error *why);
