/* Yama limits who may trace a process, and opening its memory counts as that. The kernel logs each refusal. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/platform/linux/target.h"
#include "agent/platform/privileges.h"

enum { ANCESTORS = 1, NOBODY = 3 };

int vms_yama_scope(void)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    bool was_read = vms_proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &text);
    return was_read ? (int)strtol(vms_buffer_text(&text), NULL, 10) : 0;
}

/* The memory map takes the same rights, but Yama has no say in it. */
void vms_target_explain_yama(struct vms_target *target)
{
    struct stat memory;
    if (target->live->why_no_memory.code != VMS_ERR_DENIED || target->live->maps < 0 ||
        fstatat(target->live->proc.memory_folder, "mem", &memory, 0) != 0 ||
        (vms_agent_user() && memory.st_uid != vms_agent_user()))
        return;
    target->live->yama_scope = vms_yama_scope();
    if (target->live->yama_scope)
        vms_error_set(&target->live->why_no_memory, VMS_ERR_DENIED, "run the agent as root",
                      "cannot read the memory of process %d, since kernel.yama.ptrace_scope is %d", target->pid,
                      target->live->yama_scope);
}

enum vms_tracers vms_target_tracers(const struct vms_target *target)
{
    return !target->live->yama_scope               ? VMS_TRACERS_UNLIMITED
           : target->live->yama_scope == ANCESTORS ? VMS_TRACERS_NAMED
                                                   : VMS_TRACERS_LIMITED;
}

void vms_target_advise(struct vms_target *target, const char *command, const char *alternative)
{
    VMS_AUTO_FREE char *hint =
        target->live->yama_scope >= NOBODY
            ? vms_strdup("Yama lets nobody trace it: set that to 1 in /etc/sysctl.d, and reboot")
        : vms_agent_user() == 0
            ? vms_strdup("Yama wants CAP_SYS_PTRACE: give the agent that, in a container with --cap-add SYS_PTRACE")
            : vms_format("Yama lets root trace it: run `sudo %s` on that machine", command);
    vms_error_set_hint(&target->live->why_no_memory, "%s%s%s", hint, alternative ? ", or " : "",
                       alternative ? alternative : "");
}

bool vms_must_be_named_as_tracer(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return vms_yama_scope() == ANCESTORS && syscall(SYS_capget, &header, sets) == 0 &&
           !(sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE));
}
