#include "agent/doctor/doctor.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/file.h"

const char *const vms_doctor_stack_logging = NULL;
const char *const vms_doctor_protected_program = NULL;

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & UINT32_C(1) << capability % 32);
}

static struct vms_finding check_privileges(void)
{
    if (geteuid() != 0)
        return vms_finding(VMS_LIMITED, "run the daemon as root to see them all",
                           "not root, so other users' processes are closed");
    if (!has_capability(CAP_SYS_PTRACE))
        return vms_finding(VMS_LIMITED, "grant it; for a container, with --cap-add SYS_PTRACE",
                           "root without CAP_SYS_PTRACE, so other users' processes are closed");
    if (!has_capability(CAP_SETUID) || !has_capability(CAP_SETGID))
        return vms_finding(VMS_LIMITED, "grant CAP_SETUID and CAP_SETGID",
                           "root, but unable to read the symbol files of another user's process as that user");
    return vms_finding(VMS_WORKS, "", "root, and able to read every user's processes");
}

static void check_yama(struct vms_report *report)
{
    struct vms_error absent = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_read_file("/proc/sys/kernel/yama/ptrace_scope", 16, &text, &absent))
        return;
    char scope = *vms_buffer_text(&text);
    if (scope == '0' || (scope != '3' && has_capability(CAP_SYS_PTRACE)))
        return;
    vms_report_add(report, "ptrace_scope",
                   vms_finding(VMS_LIMITED,
                               scope == '3'   ? "lower kernel.yama.ptrace_scope, which takes a reboot"
                               : scope == '2' ? "run the agent as root"
                                              : "start programs with `vmagent run`, or run the agent as root",
                               "is %c, so Yama forbids reading the memory of other processes%s", scope,
                               scope == '1' ? "; recorded ones can still be searched for leaks and sampled" : ""));
}

void vms_doctor_check_system(struct vms_report *report)
{
    vms_report_add(report, "privileges", check_privileges());
    check_yama(report);
}
