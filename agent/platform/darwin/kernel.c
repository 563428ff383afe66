#include "agent/platform/darwin/kernel.h"

#include <string.h>
#include <unistd.h>

#include "agent/platform/darwin/mach.h"
#include "common/base/memory.h"
#include "common/base/units.h"

enum { ROSETTA_PAGE_SIZE = 4096, LIST_ATTEMPTS = 8, SPARE_ENTRIES = 64, MOST_THREADS = 1 << 16 };
enum { SIGNED_GET_TASK_ALLOW = 0x4, SIGNED_RESTRICT = 0x800, SIGNED_HARDENED = 0x10000, SIGNED_PLATFORM = 0x4000000 };

static bool take_facts(const struct kinfo_proc *info, struct vms_process_facts *out)
{
    const struct extern_proc *process = &info->kp_proc;
    const struct eproc *extra = &info->kp_eproc;
    if (process->p_pid <= 0 || process->p_stat == SZOMB || (process->p_flag & P_WEXIT))
        return false;
    *out = (struct vms_process_facts){
        .pid = process->p_pid,
        .parent = extra->e_ppid,
        .user = extra->e_ucred.cr_uid,
        .group_count = (size_t)VMS_MAX(extra->e_ucred.cr_ngroups, 1),
        .can_become_root = extra->e_pcred.p_ruid == 0 || extra->e_pcred.p_svuid == 0,
        .translated = process->p_flag & P_TRANSLATED,
        .start_time_ns =
            (uint64_t)process->p_starttime.tv_sec * VMS_SECOND + (uint64_t)process->p_starttime.tv_usec * 1000,
        .page_size = process->p_flag & P_TRANSLATED ? ROSETTA_PAGE_SIZE : vm_page_size,
    };
    _Static_assert(sizeof out->groups == sizeof extra->e_ucred.cr_groups, "room for every group");
    memcpy(out->groups, extra->e_ucred.cr_groups, sizeof out->groups);
    memcpy(out->command, process->p_comm, sizeof out->command - 1);
    return true;
}

bool vms_kernel_processes(vms_process_list *out)
{
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_ALL};
    for (int attempt = 0; attempt < LIST_ATTEMPTS; attempt++) {
        size_t size = 0;
        if (sysctl(name, VMS_COUNT(name), NULL, &size, NULL, 0) != 0)
            return false;
        size += SPARE_ENTRIES * sizeof(struct kinfo_proc);
        VMS_AUTO_FREE struct kinfo_proc *all = vms_alloc(1, size);
        if (sysctl(name, VMS_COUNT(name), all, &size, NULL, 0) == 0) {
            struct vms_process_facts facts;
            for (size_t i = 0; i < size / sizeof *all; i++)
                if (take_facts(&all[i], &facts))
                    vms_vec_push(out, facts);
            return true;
        }
        if (errno != ENOMEM) /* which means that more have started */
            return false;
    }
    return false;
}

bool vms_kernel_process(pid_t pid, struct vms_process_facts *out)
{
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    struct kinfo_proc info;
    size_t size = sizeof info; /* for a pid that nothing has, the call succeeds and this becomes 0 */
    return sysctl(name, VMS_COUNT(name), &info, &size, NULL, 0) == 0 && size == sizeof info && take_facts(&info, out);
}

uint64_t vms_kernel_pid_version(pid_t pid)
{
    struct vms_unique_identifiers ids;
    bool known = proc_pidinfo(pid, VMS_PROC_PIDUNIQIDENTIFIERINFO, 0, &ids, sizeof ids) == (int)sizeof ids;
    return known ? (uint32_t)ids.pid_version : 0;
}

char *vms_kernel_path(pid_t pid)
{
    char path[PROC_PIDPATHINFO_MAXSIZE];
    int length = proc_pidpath(pid, path, sizeof path);
    return length > 0 ? vms_format("%.*s", length, path) : NULL;
}

void vms_kernel_footprint(pid_t pid, uint64_t *now, uint64_t *peak)
{
    struct rusage_info_v4 usage;
    bool known = proc_pid_rusage(pid, RUSAGE_INFO_V4, (rusage_info_t *)&usage) == 0;
    *now = known ? usage.ri_phys_footprint : VMS_UNKNOWN;
    *peak = known ? VMS_MAX(usage.ri_lifetime_max_phys_footprint, *now) : VMS_UNKNOWN;
}

bool vms_kernel_arguments(pid_t pid, struct vms_buffer *out)
{
    /* A larger buffer is refused, and a smaller one may get the wrong end of the strings. */
    int limit_name[] = {CTL_KERN, KERN_ARGMAX}, name[] = {CTL_KERN, KERN_PROCARGS2, pid}, limit = 0;
    size_t size = sizeof limit;
    out->size = 0;
    if (sysctl(limit_name, VMS_COUNT(limit_name), &limit, &size, NULL, 0) != 0 || limit <= 0)
        return false;
    size = (size_t)limit;
    bool read = sysctl(name, VMS_COUNT(name), vms_buffer_extend(out, size), &size, NULL, 0) == 0;
    out->size = read ? size : 0;
    return read;
}

static bool list_threads(pid_t pid, bool by_id, vms_thread_list *out)
{
    VMS_AUTO_FREE uint64_t *keys = vms_alloc(MOST_THREADS, sizeof *keys);
    int bytes = proc_pidinfo(pid, by_id ? VMS_PROC_PIDLISTTHREADIDS : PROC_PIDLISTTHREADS, 0, keys,
                             MOST_THREADS * sizeof *keys);
    for (int i = 0; i < bytes / (int)sizeof *keys; i++) {
        struct proc_threadinfo info;
        if (proc_pidinfo(pid, by_id ? PROC_PIDTHREADID64INFO : PROC_PIDTHREADINFO, keys[i], &info, sizeof info) <= 0)
            continue; /* it has ended */
        struct vms_thread_facts thread = {.id = by_id ? keys[i] : VMS_UNKNOWN};
        memcpy(thread.name, info.pth_name, sizeof info.pth_name);
        vms_vec_push(out, thread);
    }
    return bytes > 0;
}

bool vms_kernel_threads(pid_t pid, vms_thread_list *out)
{
    /* The list of ids is private. The public one has only the addresses of the threads' storage. */
    return list_threads(pid, true, out) || list_threads(pid, false, out);
}

enum vms_protection vms_kernel_protection(pid_t pid)
{
    uint32_t flags = 0;
    if (csops(pid, VMS_CS_OPS_STATUS, &flags, sizeof flags) != 0 || (flags & SIGNED_GET_TASK_ALLOW))
        return VMS_UNPROTECTED;
    if (flags & SIGNED_PLATFORM)
        return VMS_APPLES_OWN;
    return flags & (SIGNED_HARDENED | SIGNED_RESTRICT) ? VMS_HARDENED : VMS_UNPROTECTED;
}

bool vms_kernel_we_changed_user(void)
{
    return issetugid();
}
