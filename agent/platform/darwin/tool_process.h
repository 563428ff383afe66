/* Running one of Apple's tools within limits. Nothing here looks at what it prints. */
#pragma once

#include <stdio.h>

#include "agent/platform/darwin/private_folder.h"

/* Plain data, so that it can be sent to another process. */
struct vms_tool_ending {
    int status;           /* as a shell gives it */
    struct vms_error why; /* it did not start, or was stopped: VMS_ERR_TIMED_OUT, or VMS_ERR_DISK_FULL for its size */
    bool wrote_graph;
    char command_line[1024];
};

/* Temporary files, to which a run appends. Zeroed is none. */
struct vms_tool_streams {
    FILE *output, *errors;
};

bool vms_tool_streams_open(struct vms_tool_streams *streams, struct vms_error *err);
void vms_tool_streams_close(struct vms_tool_streams *streams);

/* Leaves none of the tool's descendants behind. What it writes in `folder`, which may be none, counts as output. */
void vms_tool_process_run(const char *const *argv, uint64_t time_limit_ns, const struct vms_private_folder *folder,
                          const struct vms_tool_streams *streams, struct vms_tool_ending *ending);
/* Adds the run to the log, if one is kept, with the JSON file that it was to write, or NULL. False if that fails, or if
 * the tool did not reach its end. */
bool vms_tool_process_conclude(const char *tool, const struct vms_tool_streams *streams,
                               const struct vms_tool_ending *ending, const char *json_path, struct vms_error *why);
