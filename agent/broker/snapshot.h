/* One whole snapshot of a selection of processes, or of a process that has ended, or of a file. */
#pragma once

#include "agent/broker/select.h"
#include "agent/broker/tasks.h"
#include "agent/broker/workers.h"

/* What lasts from one snapshot of a selection to the next. Zeroed is empty. */
struct vms_snapshot_state {
    struct vms_workers workers;
    bool is_selection_used; /* since it was made */
    uint64_t outside_due;   /* the time of vms_monotonic_ns before which descriptors are not examined again */
};

/* Of several processes, one that cannot be
 * captured becomes a "missing" entry, unless it is the only match. */
bool vms_snapshot_selection(struct vms_snapshot_state *state, const struct vms_task_setting *setting,
                            const struct vms_selection *selection, struct vms_record_sink *out,
                            Vms__StoredSnapshot **result, struct vms_error *err);
bool vms_snapshot_ended(const struct vms_task_setting *setting, struct vms_record_sink *out,
                        Vms__StoredSnapshot **result, struct vms_error *err);
bool vms_snapshot_core(const struct vms_task_setting *setting, struct vms_record_sink *out,
                       Vms__StoredSnapshot **result, struct vms_error *err);
