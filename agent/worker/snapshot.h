/* One whole snapshot of a selection of processes. */
#pragma once

#include "agent/broker/select.h"
#include "agent/worker/pages.h"
#include "agent/worker/process.h"
#include "worker.pb-c.h"

/* What is kept between snapshots of the same single process. Zeroed is empty. */
struct vms_snapshot_memory {
    struct vms_capture_cache cache;
    struct vms_page_history pages;
};

void vms_snapshot_memory_deinit(struct vms_snapshot_memory *memory);

/* A root caller may be an ordinary user afterwards. Of several processes, one that cannot be captured becomes a
 * "missing" entry, unless it is the only match. */
bool vms_snapshot_selection(const struct vms_selection *selection, const Vms__CaptureSelected *job,
                            struct vms_snapshot_memory *memory, struct vms_sink *out, struct vms_error *err);
