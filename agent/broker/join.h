/* Joins snapshots into one. That decodes what workers have sent, so another worker does it. */
#pragma once

#include "agent/broker/tasks.h"

struct vms_join {
    struct vms_record_sink parts; /* takes the batches of whole snapshots, one after another */
    const struct vms_task_setting *setting;
    struct vms_record_sink *out;
    struct vms_broker broker;
};

/* Release it even if this fails. */
bool vms_join_start(struct vms_join *join, const struct vms_task_setting *setting, struct vms_record_sink *out,
                    struct vms_error *err);
/* `end` is a JOIN_END task with any notes. */
bool vms_join_finish(struct vms_join *join, const Vms__Task *end, Vms__StoredSnapshot **result, struct vms_error *err);
void vms_join_deinit(struct vms_join *join);
