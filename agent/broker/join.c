#include "agent/broker/join.h"

static bool join_batch(struct vms_record_sink *sink, const struct vms_record *batch, struct vms_error *err)
{
    struct vms_join *join = (struct vms_join *)sink;
    Vms__Task task = VMS__TASK__INIT;
    VMS_SET(&task, kind, VMS__TASK__KIND__JOIN_BATCH);
    VMS_SET(&task, batch, ((ProtobufCBinaryData){batch->size, (uint8_t *)batch->data}));
    VMS_SET(&task, batch_part, batch->part);
    VMS_SET(&task, batch_is_last, batch->last);
    return vms_task_run(&join->broker, join->setting, &task, -1, join->out, NULL, err);
}

bool vms_join_start(struct vms_join *join, const struct vms_task_setting *setting, struct vms_record_sink *out,
                    struct vms_error *err)
{
    *join = (struct vms_join){{join_batch}, setting, .out = out};
    Vms__Task task = vms_task_init(setting, VMS__TASK__KIND__JOIN_START);
    return vms_task_run(&join->broker, setting, &task, -1, out, NULL, err);
}

bool vms_join_finish(struct vms_join *join, const Vms__Task *end, Vms__StoredSnapshot **result, struct vms_error *err)
{
    return vms_task_run(&join->broker, join->setting, end, -1, join->out, result, err);
}

void vms_join_deinit(struct vms_join *join)
{
    vms_broker_stop(&join->broker);
}
