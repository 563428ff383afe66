/* The status of watches in the formats that Prometheus reads. docs/fleets.md lists the metrics and labels. */
#pragma once

#include "viewer/monitor/watch_status.h"

#define VMS_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void vms_metrics_write(const struct vms_watch_status *watch_status, struct vms_buffer *out);
/* For HTTP service discovery: a target at `host` for each watch that has a heap profile. */
void vms_targets_write(const struct vms_watch_status *watch_status, const char *host, struct vms_buffer *out);
