/* A sink that passes on a snapshot with only some of its processes. It fails at the end mark if none matched. */
#pragma once

#include "common/snapshot/sink.h"

struct vms_process_filter {
    struct vms_sink sink;
    struct vms_sink *out;
    const char *wanted;
    bool passing, matched;
    struct vms_buffer others; /* for the error */
};

/* `wanted` is a pid, or any of a process's names in any case. If it is NULL, the result is `out` itself. */
struct vms_sink *vms_process_filter_init(struct vms_process_filter *filter, const char *wanted, struct vms_sink *out);
void vms_process_filter_deinit(struct vms_process_filter *filter);
