#include "agent/platform/linux/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "agent/platform/privileges.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { READ_STEP = 4096, LONGEST_STATUS = 4 << 20, KERNEL_THREAD_FLAG = 0x00200000 };
/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_FLAGS = 9, STAT_THREADS = 20, STAT_START = 22 };

struct stat_line {
    char command[64];
    bool ended;
    uint64_t fields[STAT_START + 1];
};

bool vms_proc_read(int folder, const char *name, size_t limit, struct vms_buffer *out)
{
    out->size = 0;
    VMS_AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (ssize_t got = 1; got && out->size < limit;) {
        size_t step = VMS_MIN(limit - out->size, READ_STEP);
        got = read(fd, vms_buffer_extend(out, step), step);
        out->size -= step - (size_t)VMS_MAX(got, 0);
        if (got < 0 && errno != EINTR)
            return false;
    }
    return true;
}

bool vms_proc_read_link(int folder, const char *name, struct vms_buffer *out)
{
    out->size = 0;
    ssize_t got = readlinkat(folder, name, vms_buffer_extend(out, PATH_MAX), PATH_MAX);
    out->size = (size_t)VMS_MAX(got, 0);
    return got > 0;
}

bool vms_proc_list(int folder, const char *name, vms_pids *out)
{
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        vms_close(&fd);
        return false;
    }
    uint64_t number;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (vms_parse_u64(entry->d_name, &number))
            vms_vec_push(out, (pid_t)number);
    }
    closedir(entries);
    return true;
}

const char *vms_proc_thread_name(const struct vms_proc *proc, pid_t thread, struct vms_buffer *storage)
{
    VMS_AUTO_FREE char *path = vms_format("task/%d/comm", thread);
    if (!vms_proc_read(proc->folder, path, READ_STEP, storage) || !storage->size)
        return NULL;
    storage->size--; /* the newline */
    return vms_buffer_text(storage);
}

bool vms_cut_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";
    bool marked = vms_ends_with(path, mark);
    if (marked)
        path[strlen(path) - strlen(mark)] = '\0';
    return marked;
}

static bool read_stat(int folder, struct stat_line *out)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_proc_read(folder, "stat", READ_STEP, &text))
        return false;
    /* The command may itself hold spaces and parentheses. */
    char *open = strchr(vms_buffer_text(&text), '('), *close = strrchr(text.data, ')');
    errno = ESRCH;
    if (!open || !close || close < open || strlen(close) < 3)
        return false;
    *out = (struct stat_line){.ended = close[2] == 'Z' || close[2] == 'X'};
    snprintf(out->command, sizeof out->command, "%.*s", (int)(close - open - 1), open + 1);
    char *at = close + 3;
    for (int i = STAT_STATE + 1; i <= STAT_START; i++)
        out->fields[i] = strtoull(at, &at, 10);
    return true;
}

/* The number in the given column after "\nKEY:", or VMS_UNKNOWN. */
static uint64_t number_after(char *text, const char *key, int column)
{
    char *at = strstr(text, key);
    if (!at)
        return VMS_UNKNOWN;
    uint64_t number = strtoull(at + strlen(key), &at, 10);
    while (column--)
        number = strtoull(at, &at, 10);
    return number;
}

/* The bytes of a line "KEY: SIZE kB", or VMS_UNKNOWN. */
static uint64_t size_after(char *text, const char *key)
{
    uint64_t kibibytes = number_after(text, key, 0);
    return kibibytes == VMS_UNKNOWN ? VMS_UNKNOWN : kibibytes * 1024;
}

static bool read_status(struct vms_proc *proc)
{
    enum { EFFECTIVE = 1 };
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer buffer = {0};
    if (!vms_proc_read(proc->memory_folder, "status", LONGEST_STATUS, &buffer))
        return false;
    char *text = vms_buffer_text(&buffer);
    proc->user = (uid_t)number_after(text, "\nUid:", EFFECTIVE);
    proc->group = (gid_t)number_after(text, "\nGid:", EFFECTIVE);
    uint64_t resident = vms_add(size_after(text, "\nRssAnon:"), size_after(text, "\nRssShmem:"));
    uint64_t huge = vms_add_known(0, size_after(text, "\nHugetlbPages:")); /* which the other lines leave out */
    proc->footprint = vms_add(vms_add(resident, huge), size_after(text, "\nVmSwap:"));
    proc->peak_resident = vms_add(size_after(text, "\nVmHWM:"), huge);
    errno = ESRCH;
    return number_after(text, "\nTgid:", 0) == (uint64_t)proc->pid; /* a thread's id opens a folder too */
}

uint64_t vms_proc_proportional_footprint(const struct vms_proc *proc)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer buffer = {0};
    if (!vms_proc_read(proc->memory_folder, "smaps_rollup", READ_STEP, &buffer))
        return VMS_UNKNOWN;
    char *text = vms_buffer_text(&buffer);
    if (size_after(text, "\nShared_Hugetlb:")) /* the kernel does not divide these */
        return VMS_UNKNOWN;
    uint64_t resident = vms_add(size_after(text, "\nPss_Anon:"), size_after(text, "\nPss_Shmem:"));
    return vms_add(vms_add(resident, size_after(text, "\nPrivate_Hugetlb:")), size_after(text, "\nSwapPss:"));
}

static int open_folder(pid_t id)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d", id);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_live_thread(const struct vms_proc *proc)
{
    VMS_AUTO_VEC vms_pids threads = {0};
    vms_proc_list(proc->folder, "task", &threads);
    VMS_EACH(thread, &threads) {
        struct stat_line stat;
        int folder = open_folder(*thread);
        if (folder >= 0 && read_stat(folder, &stat) && !stat.ended)
            return folder;
        vms_close(&folder);
    }
    errno = ESRCH;
    return -1;
}

bool vms_proc_open(struct vms_proc *proc, pid_t pid, struct vms_error *err)
{
    struct stat_line stat;
    *proc = (struct vms_proc){.pid = pid, .folder = open_folder(pid), .memory_folder = -1};
    if (proc->folder < 0 || !read_stat(proc->folder, &stat))
        return vms_proc_fail(proc, "the status", err);
    if (stat.fields[STAT_FLAGS] & KERNEL_THREAD_FLAG)
        return vms_fail(err, VMS_ERR_GONE, "`vmclient ps` lists the processes that have memory of their own",
                        "pid %d is a kernel thread", pid);
    memcpy(proc->command, stat.command, sizeof proc->command);
    proc->parent = (pid_t)stat.fields[STAT_PARENT];
    proc->start_ticks = stat.fields[STAT_START];
    proc->memory_folder = stat.ended ? open_live_thread(proc) : fcntl(proc->folder, F_DUPFD_CLOEXEC, 0);
    return (proc->memory_folder >= 0 && read_status(proc)) || vms_proc_fail(proc, "the status", err);
}

void vms_proc_deinit(struct vms_proc *proc)
{
    vms_close(&proc->folder);
    vms_close(&proc->memory_folder);
}

bool vms_proc_is_alive(const struct vms_proc *proc)
{
    struct stat_line stat;
    return read_stat(proc->folder, &stat) && (!stat.ended || stat.fields[STAT_THREADS] > 1);
}

bool vms_proc_fail_gone(const struct vms_proc *proc, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_GONE, "`vmclient ps` lists the processes that run", "process %d has exited",
                    proc->pid);
}

bool vms_proc_fail(const struct vms_proc *proc, const char *what, struct vms_error *err)
{
    int number = errno;
    if (number == ENOENT || number == ESRCH)
        return vms_proc_fail_gone(proc, err);
    VMS_AUTO_FREE char *object = vms_format("%s of process %d", what, proc->pid);
    errno = number;
    vms_fail_errno(err, "read", object);
    if (err->code != VMS_ERR_DENIED)
        return false;
    if (vms_agent_user() == 0)
        return vms_hint(err, "give the agent CAP_SYS_PTRACE; in a container, add it with --cap-add SYS_PTRACE");
    if (vms_agent_user() == proc->user)
        return vms_hint(err, "run the agent as root: the process, or a security module, keeps its own user out");
    return vms_hint(err, "run the agent as root, or as the owner of the process");
}

uint64_t vms_boot_time_ns(void)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_proc_read(AT_FDCWD, "/proc/stat", LONGEST_STATUS, &text))
        return VMS_UNKNOWN;
    uint64_t seconds = number_after(vms_buffer_text(&text), "\nbtime", 0);
    return seconds == VMS_UNKNOWN ? VMS_UNKNOWN : seconds * VMS_SECOND;
}

uint64_t vms_proc_start_time_ns(const struct vms_proc *proc, uint64_t boot_time_ns)
{
    return vms_add(boot_time_ns, proc->start_ticks * (VMS_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)));
}

uint64_t vms_boot_id(void)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_proc_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", READ_STEP, &text))
        return VMS_UNKNOWN;
    const char *last_group = strrchr(vms_buffer_text(&text), '-'); /* of a UUID: 48 random bits */
    return last_group ? strtoull(last_group + 1, NULL, 16) : VMS_UNKNOWN;
}

uint64_t vms_proc_start_id(const struct vms_proc *proc, uint64_t boot_id)
{
    return vms_add(boot_id, proc->start_ticks);
}

static bool is_that_run(const struct vms_proc *proc, const Vms__Process *process)
{
    if (process->has_start_id)
        return process->start_id == vms_proc_start_id(proc, vms_boot_id());
    return !process->has_start_time_ns || process->start_time_ns == vms_proc_start_time_ns(proc, vms_boot_time_ns());
}

bool vms_proc_open_run(struct vms_proc *proc, const Vms__Process *process, struct vms_error *err)
{
    return vms_proc_open(proc, process->pid > INT32_MAX ? 0 : (pid_t)process->pid, err) &&
           (is_that_run(proc, process) || vms_proc_fail_gone(proc, err));
}
