/* The command lines of Apple's tools for one process. */
#pragma once

#include "agent/platform/darwin/tool_process.h"

enum vms_tool_job {
    VMS_TOOL_REGIONS,
    VMS_TOOL_BLOCKS,
    VMS_TOOL_CLASS_TOTALS,
    VMS_TOOL_HISTORY,
    VMS_TOOL_LEAKS,
    VMS_TOOL_SAMPLES,
    VMS_TOOL_GRAPH,
    VMS_TOOL_JOBS,
};

/* What a tool reads. */
enum vms_tool_route {
    VMS_FROM_PROCESS, /* which waits until the tool has finished */
    VMS_FROM_CORPSE,  /* a copy of it, so that it waits only while that is made */
    VMS_FROM_GRAPH,
};

/* Only numbers, so that whoever gives one cannot choose a program, an option, a path or a process. */
struct vms_tool_command {
    uint32_t job, route;
    uint32_t seconds, every_ms; /* of samples */
    uint64_t time_left_ns;      /* shortens the job's own limit, unless it is 0 */
};

const char *vms_tool_name(struct vms_tool_command command);
bool vms_tool_takes_corpse(struct vms_tool_command command);
/* The caller frees it. */
char *vms_graph_path(const struct vms_private_folder *folder);

/* VMS_TOOL_GRAPH creates the folder, and leaves it only if there is a graph in it. */
void vms_tool_execute(struct vms_tool_command command, pid_t pid, struct vms_private_folder *graph_folder,
                      const struct vms_tool_streams *streams, struct vms_tool_ending *ending);
