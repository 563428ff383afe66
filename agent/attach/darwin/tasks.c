#include "agent/attach/tasks.h"

bool vms_attach_run_task(const Vms__Task *task, struct vms_attach_survey *survey, struct vms_error *err)
{
    (void)task, (void)survey;
    return vms_fail(err, VMS_ERR_PROTOCOL, "restart vmagent", "the agent's worker has no such task on macOS");
}
