/* Keeps what the system's tools print, for a bug report. Only macOS runs any. */
#pragma once

#include "common/base/error.h"

/* From now on, this process and those that it forks save each run of a tool in the folder, which must exist, as
 * NN-TOOL.command, .stdout, .stderr, .status and perhaps .json. They number from 01, and overwrite nothing. */
bool vms_tool_log_begin(const char *folder, struct vms_error *err);

struct vms_logged_run {
    const char *tool, *command_line;
    const char *status;    /* a number, or why it has none */
    int output, errors;    /* files that can seek */
    const char *json_path; /* a file that the tool may have written, or NULL */
};

/* Does nothing unless a log was begun. */
bool vms_tool_log_add(const struct vms_logged_run *run, struct vms_error *err);
