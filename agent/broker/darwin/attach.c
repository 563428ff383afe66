#include "agent/broker/attach.h"

bool vms_attach(const struct vms_task_setting *setting, Vms__Process *process, const Vms__AttachProcess *request,
                Vms__Attachment *outcome, struct vms_error *err)
{
    (void)setting, (void)process, (void)request, (void)outcome;
    return vms_fail(err, VMS_ERR_UNSUPPORTED, "start it with `vmagent run -- PROGRAM`",
                    "attaching does not work on macOS so far");
}

bool vms_detach(const struct vms_task_setting *setting, Vms__Process *process, uint64_t keeper,
                Vms__Attachment *outcome, struct vms_error *err)
{
    (void)setting, (void)process, (void)keeper, (void)outcome;
    return vms_fail(err, VMS_ERR_UNSUPPORTED, "to end a recording, start the program again without `vmagent run`",
                    "no process is attached on macOS, where attaching does not work so far");
}
