/* Runs Apple's vmmap, heap, malloc_history, leaks and sample, whose entitlement opens processes that are closed to us,
 * by the route that pauses the process least. The kernel resumes it if a tool is killed. */
#pragma once

#include "agent/broker/darwin/tool_command.h"
#include "common/apple/apple.h"

/* What the runs for one snapshot share. It starts zeroed, but for the first three. */
struct vms_tools {
    pid_t pid;                           /* 0 if there is only a graph */
    struct vms_root_helper *root_helper; /* or NULL; it runs a tool again as root if that refuses us */
    uint64_t deadline_ns;                /* by vms_monotonic_ns, or 0 */

    enum { VMS_NO_GRAPH, VMS_OWN_GRAPH, VMS_ROOT_HELPERS_GRAPH } graph;
    struct vms_private_folder graph_folder;
    struct vms_apple_zones not_in_graph;
    bool corpse_failed;
    struct vms_error why_no_pause, why_no_heap;
};

/* Removes the graph, and zeroes it. */
void vms_tools_deinit(struct vms_tools *tools);

/* Pauses the process once, so that later runs need not. If it fails, they read the process. */
void vms_tools_make_graph(struct vms_tools *tools);
bool vms_tools_use_graph(struct vms_tools *tools, const char *absolute_path, struct vms_error *err);

/* Zeroed is empty. */
struct vms_tool_report {
    struct vms_tool_streams streams;
    struct vms_apple_text *text;
    struct vms_tool_report *all_blocks; /* beside a report of leaks, that of `heap` on the same graph; or NULL */
};

/* True only with a whole report on that process. *report must be empty, and is again after a failure.
 * VMS_TOOL_BLOCKS gives totals per class if the list of blocks cannot be had. */
bool vms_tool_run(struct vms_tools *tools, struct vms_tool_command command, struct vms_tool_report *report,
                  struct vms_error *why);
/* As vms_apple_write_part. */
bool vms_tool_report_write(const struct vms_tool_report *report, struct vms_builder *builder, struct vms_error *err);
void vms_tool_report_deinit(struct vms_tool_report *report);
