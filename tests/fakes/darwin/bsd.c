/* libproc, sysctl and csops. */
#include "tests/fakes/darwin/world.h"

#include <stdio.h>
#include <string.h>

enum { ARGUMENT_LIMIT = 1 << 20, STORAGE_SIZE = 0xe0 };

static int fail(int error, int result)
{
    errno = error;
    return result;
}

/* NULL with errno. */
static struct process *look_up(pid_t pid, bool needs_same_user)
{
    struct process *process = fake_call() && !fake_has_exited(pid) ? fake_process(pid) : NULL;
    if (process && (!needs_same_user || !fake_caller() || fake_caller() == process->user))
        return process;
    errno = process ? EPERM : ESRCH;
    return NULL;
}

static struct kinfo_proc describe(pid_t pid)
{
    const struct process *process = fake_process(pid);
    struct kinfo_proc info = {.kp_proc = {.p_pid = pid, .p_stat = pid == FAKE_ZOMBIE ? SZOMB : SRUN}};
    if (!process) /* the kernel */
        return info;
    info.kp_proc.p_flag = (process->translated ? P_TRANSLATED : 0) | (fake_has_exited(pid) ? P_WEXIT : 0);
    info.kp_proc.p_starttime = (struct timeval){1700000000, pid - FAKE_LAUNCHD};
    snprintf(info.kp_proc.p_comm, sizeof info.kp_proc.p_comm, "%s", strrchr(process->path, '/') + 1);
    info.kp_eproc.e_ppid = pid == FAKE_LAUNCHD ? 0 : FAKE_LAUNCHD;
    info.kp_eproc.e_ucred.cr_uid = info.kp_eproc.e_pcred.p_ruid = info.kp_eproc.e_pcred.p_svuid = process->user;
    static const gid_t groups[] = {FAKE_GROUPS};
    info.kp_eproc.e_ucred.cr_ngroups = process->user ? VMS_COUNT(groups) : 1;
    if (process->user)
        memcpy(info.kp_eproc.e_ucred.cr_groups, groups, sizeof groups);
    return info;
}

static int list_processes(struct kinfo_proc *out, size_t *size)
{
    size_t count = FAKE_END_OF_PIDS - FAKE_LAUNCHD + 1;
    if (!out) {
        *size = (count - 2) * sizeof *out; /* two more start before the next call */
        return 0;
    }
    if (*size < count * sizeof *out)
        return fail(ENOMEM, -1);
    for (size_t i = 0; i < count; i++)
        out[i] = describe(i ? FAKE_LAUNCHD + (pid_t)i - 1 : 0);
    *size = count * sizeof *out;
    return 0;
}

static size_t add_strings(char *out, size_t at, const char *const *strings, size_t most, int *count)
{
    for (*count = 0; (size_t)*count < most && strings[*count]; ++*count) {
        memcpy(out + at, strings[*count], strlen(strings[*count]) + 1);
        at += strlen(strings[*count]) + 1;
    }
    return at;
}

static size_t pad(char *out, size_t at)
{
    while (at % 8)
        out[at++] = '\0';
    return at;
}

static int copy_arguments(pid_t pid, char *out, size_t *size)
{
    static const char *const kernels_own[] = {"pfz=0x7ff", "stack_guard=0x1", "th_port=0x103"};
    const struct process *process = look_up(pid, true);
    if (!process || *size > ARGUMENT_LIMIT + sizeof(int) || *size < 4096)
        return fail(EINVAL, -1);
    int argc, ignored;
    char *strings = out + sizeof argc;
    size_t at = add_strings(strings, 0, process->executed ? &process->executed : &process->path, 1, &ignored);
    at = add_strings(strings, pad(strings, at), process->argv, VMS_COUNT(process->argv), &argc);
    if (!(process->signing & RESTRICTED)) {
        at = add_strings(strings, at, process->environment, VMS_COUNT(process->environment), &ignored);
        at = add_strings(strings, pad(strings, at), kernels_own, VMS_COUNT(kernels_own), &ignored);
    }
    memcpy(out, &argc, sizeof argc);
    *size = sizeof argc + at;
    return 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): Apple's headers have names of their own
int sysctl(int *name, u_int length, void *out, size_t *size, void *value, size_t value_size)
{
    if (value || value_size || length < 2 || name[0] != CTL_KERN)
        return fail(EINVAL, -1);
    if (name[1] == KERN_ARGMAX) {
        *(int *)out = ARGUMENT_LIMIT;
        return 0;
    }
    if (name[1] == KERN_PROCARGS2)
        return copy_arguments(name[2], out, size);
    if (name[1] != KERN_PROC)
        return fail(ENOENT, -1);
    if (name[2] == KERN_PROC_ALL)
        return list_processes(out, size);
    fake_call(); /* which cannot fail */
    *size = fake_process(name[3]) ? sizeof(struct kinfo_proc) : 0;
    if (*size)
        *(struct kinfo_proc *)out = describe(name[3]);
    return 0;
}

int sysctlbyname(const char *name, void *out, size_t *size, void *value, size_t value_size)
{
    if (out || size || strcmp(name, "vm.self_region_footprint") != 0 || value_size != sizeof(int))
        return fail(ENOENT, -1);
    fake_footprint_mode = *(int *)value;
    return 0;
}

int csops(pid_t pid, unsigned operation, void *result, size_t size)
{
    const struct process *process = look_up(pid, false);
    if (!process || operation != 0 || size != sizeof process->signing)
        return -1;
    memcpy(result, &process->signing, size);
    return 0;
}

int proc_pidpath(int pid, void *buffer, uint32_t size)
{
    const struct process *process = look_up(pid, false);
    if (size < PROC_PIDPATHINFO_SIZE || size > PROC_PIDPATHINFO_MAXSIZE)
        return fail(ENOMEM, 0);
    return process ? snprintf(buffer, size, "%s", process->path) : 0;
}

int proc_pid_rusage(int pid, int flavor, rusage_info_t *buffer)
{
    const struct process *process = look_up(pid, true);
    if (!process || flavor != RUSAGE_INFO_V4)
        return -1;
    *(struct rusage_info_v4 *)buffer = (struct rusage_info_v4){
        .ri_phys_footprint = process->footprint, .ri_lifetime_max_phys_footprint = 2 * process->footprint};
    return 0;
}

static int describe_region(struct process *process, uint64_t address, struct proc_regionwithpathinfo *out)
{
    const struct region *region = fake_region_from(process, address),
                        *last = &process->regions[process->region_count - 1];
    unsigned page = (unsigned)fake_page_size_of(process);
    struct proc_regioninfo *info = &out->prp_prinfo;
    if (fake->quirks & FAKE_LIBPROC_REFUSES)
        return fail(EPERM, 0);
    if (!region && (!fake_footprint_mode || address != last->start + last->size))
        return fail(EINVAL, 0);
    *out = (struct proc_regionwithpathinfo){.prp_prinfo = {.pri_max_protection = VM_PROT_ALL}};
    if (!region) {
        *info = (struct proc_regioninfo){VM_PROT_DEFAULT,
                                         VM_PROT_DEFAULT,
                                         .pri_user_tag = (uint32_t)-1,
                                         .pri_share_mode = SM_PRIVATE,
                                         .pri_address = address,
                                         .pri_size = OWNED_UNMAPPED};
        info->pri_pages_resident = info->pri_pages_dirtied = OWNED_UNMAPPED / page;
    } else if (fake_is_in_submap(region->start)) {
        *info = (struct proc_regioninfo){VM_PROT_READ,
                                         VM_PROT_READ,
                                         .pri_flags = PROC_REGION_SUBMAP,
                                         .pri_user_tag = VM_MEMORY_SHARED_PMAP,
                                         .pri_share_mode = SM_EMPTY,
                                         .pri_address = FAKE_CACHE,
                                         .pri_size = SUBMAP_END - FAKE_CACHE};
    } else {
        info->pri_protection = (uint32_t)region->protection;
        info->pri_user_tag = region->tag;
        info->pri_pages_resident = fake_resident_pages(process, region);
        info->pri_pages_dirtied = (uint32_t)region->dirty / page;
        info->pri_pages_swapped_out = (uint32_t)region->swapped / page;
        info->pri_share_mode = region->sharing;
        info->pri_address = region->start;
        info->pri_size = region->size;
        info->pri_offset = fake->program_offset;
        out->prp_vip.vip_vi.vi_stat.vst_ino = fake->program_inode;
        snprintf(out->prp_vip.vip_path, sizeof out->prp_vip.vip_path, "%s", region->path ? region->path : "");
    }
    return sizeof *out;
}

/* The public calls know a thread by the address of its storage. */
static uint64_t thread_key(size_t index, bool by_id)
{
    return by_id ? FAKE_MAIN_THREAD + index : fake_threads[index].sp + STORAGE_SIZE;
}

static int describe_thread(uint64_t key, bool by_id, struct proc_threadinfo *out)
{
    for (size_t i = 0; i < VMS_COUNT(fake_threads); i++) {
        if (thread_key(i, by_id) == key) {
            *out = (struct proc_threadinfo){0};
            snprintf(out->pth_name, sizeof out->pth_name, "%s", fake_threads[i].name);
            return sizeof *out;
        }
    }
    return fail(ESRCH, 0);
}

/* It returns bytes, and 0 on failure. */
int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size)
{
    if (flavor == VMS_PROC_PIDUNIQIDENTIFIERINFO && !(fake->quirks & FAKE_NO_PRIVATE_CALLS)) {
        fake_call(); /* which cannot fail */
        *(struct vms_unique_identifiers *)buffer =
            (struct vms_unique_identifiers){.pid_version = pid + fake_has_executed(pid)};
        return fake_has_exited(pid) ? fail(ESRCH, 0) : size;
    }
    struct process *process = look_up(pid, true);
    if (!process)
        return 0;
    if (flavor == PROC_PIDREGIONPATHINFO && size == PROC_PIDREGIONPATHINFO_SIZE)
        return describe_region(process, argument, buffer);
    if (flavor == PROC_PIDTHREADINFO || flavor == PROC_PIDTHREADID64INFO)
        return describe_thread(argument, flavor == PROC_PIDTHREADID64INFO, buffer);
    if (flavor != PROC_PIDLISTTHREADS &&
        (flavor != VMS_PROC_PIDLISTTHREADIDS || (fake->quirks & FAKE_NO_PRIVATE_CALLS)))
        return fail(EINVAL, 0);
    for (size_t i = 0; i < VMS_COUNT(fake_threads); i++)
        ((uint64_t *)buffer)[i] = thread_key(i, flavor != PROC_PIDLISTTHREADS);
    return VMS_COUNT(fake_threads) * sizeof(uint64_t);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
