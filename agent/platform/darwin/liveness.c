/* Whether a target is still the process that was opened. */
#include "agent/platform/darwin/target.h"

bool vms_fail_gone(pid_t pid, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_GONE, "`vmclient ps` lists what runs", "process %d has exited", pid);
}

bool vms_target_is_alive(struct vms_target *target)
{
    struct vms_process_facts now;
    return vms_kernel_process(target->pid, &now) && now.start_time_ns == target->live->facts.start_time_ns &&
           vms_kernel_pid_version(now.pid) == target->live->pid_version;
}
