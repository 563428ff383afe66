/* One whole snapshot of a selection of processes, or of a process that has ended, or of a file. */
#pragma once

#include "agent/broker/select.h"
#include "agent/broker/tasks.h"

/* `broker` keeps the worker of a single process for the next snapshot of it. Of several processes, one that cannot be
 * captured becomes a "missing" entry, unless it is the only match. */
bool vms_snapshot_selection(struct vms_broker *broker, const struct vms_task_setting *setting,
                            const struct vms_selection *selection, struct vms_record_sink *out,
                            Vms__StoredSnapshot **result, struct vms_error *err);
bool vms_snapshot_ended(const struct vms_task_setting *setting, struct vms_record_sink *out,
                        Vms__StoredSnapshot **result, struct vms_error *err);
bool vms_snapshot_core(const struct vms_task_setting *setting, struct vms_record_sink *out,
                       Vms__StoredSnapshot **result, struct vms_error *err);
