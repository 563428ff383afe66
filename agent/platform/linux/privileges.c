/* The worker's sandbox: no privileges, and a seccomp filter that lets it compute and use the descriptors that it has.
 * The calls that open or stat a path are trapped and passed to the broker, so that libraries need not know of it. */
#include "agent/platform/privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent/platform/broker_calls.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#define ARGUMENT(context, index) \
    ((long)(context)->uc_mcontext.gregs[(int[]){REG_RDI, REG_RSI, REG_RDX, REG_R10}[index]])
#define SET_RESULT(context, result) ((context)->uc_mcontext.gregs[REG_RAX] = (result))
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#define ARGUMENT(context, index) ((long)(context)->uc_mcontext.regs[index])
#define SET_RESULT(context, result) ((context)->uc_mcontext.regs[0] = (unsigned long)(result))
#else
#error "The worker's sandbox knows only x86-64 and arm64."
#endif

enum { NOBODY = 65534 };

const bool vms_has_sandbox = true;
static bool is_sandboxed;
static uid_t agent_user;

/* clang-format off */
static const uint32_t allowed_calls[] = {
    /* Descriptors. */
    SYS_pread64, SYS_read, SYS_readv, SYS_write, SYS_writev, SYS_sendmsg, SYS_recvmsg, SYS_lseek, SYS_close, SYS_fstat,
    SYS_fstatfs, SYS_fgetxattr, SYS_getdents64,
    /* Memory. */
    SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk, SYS_futex,
    /* Time. clock_getcpuclockid checks a process's clock with clock_getres. */
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_restart_syscall, SYS_sched_yield,
    SYS_setitimer,
    /* Itself. */
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getrandom, SYS_sysinfo, SYS_sched_getaffinity,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_exit, SYS_exit_group,
#ifdef __x86_64__
    SYS_alarm,
#endif
};

static const uint32_t trapped_calls[] = {
    SYS_openat, SYS_newfstatat,
#ifdef __x86_64__
    SYS_open, SYS_stat,
#endif
};
/* clang-format on */

/* Not F_SETOWN, by which it could signal another process. */
static const uint32_t allowed_fcntl_commands[] = {F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_GET_SEALS};

static bool is_open(long folder)
{
    return (int)folder == AT_FDCWD || fcntl((int)folder, F_GETFD) >= 0;
}

static long open_path(long folder, long path, long flags)
{
    int fd;
    if (!is_open(folder))
        return -EBADF;
    struct vms_broker_call call = {VMS_BROKER_OPEN, strlen((const char *)path) + 1, {(uint32_t)flags}};
    long result = vms_broker_ask(call, (const char *)path, (int)folder, &fd).result;
    return result < 0 ? result : fd < 0 ? -EMFILE : fd;
}

static long stat_path(long folder, long path, long status, long flags)
{
    bool is_folder_itself = !*(const char *)path && flags & AT_EMPTY_PATH;
    long fd =
        is_folder_itself ? folder : open_path(folder, path, O_PATH | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
    if (fd < 0 && !is_folder_itself)
        return fd;
    long result = syscall(SYS_fstat, fd, status) == 0 ? 0 : -errno;
    if (!is_folder_itself)
        close((int)fd);
    return result;
}

static long make_call(int number, long first, long second, long third, long fourth)
{
    switch (number) {
    case SYS_openat:
        return open_path(first, second, third);
    case SYS_newfstatat:
        return stat_path(first, second, third, fourth);
#ifdef __x86_64__
    case SYS_open:
        return open_path(AT_FDCWD, first, second);
    case SYS_stat:
        return stat_path(AT_FDCWD, first, second, 0);
#endif
    default:
        return -EPERM;
    }
}

static void on_trap(int signal_number, siginfo_t *info, void *argument)
{
    (void)signal_number;
    ucontext_t *context = argument;
    int former_errno = errno;
    SET_RESULT(context, make_call(info->si_syscall, ARGUMENT(context, 0), ARGUMENT(context, 1), ARGUMENT(context, 2),
                                  ARGUMENT(context, 3)));
    errno = former_errno;
}

typedef VMS_VEC(struct sock_filter) filter_code;

static void add_rules(filter_code *code, const uint32_t *values, size_t count, uint32_t action)
{
    for (size_t i = 0; i < count; i++) {
        vms_vec_push(code, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, values[i], 0, 1));
        vms_vec_push(code, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
    }
}

/* Loads that field of the call. The second first refuses every call in which the field before had another value. */
static void load(filter_code *code, uint32_t offset)
{
    vms_vec_push(code, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

static void require_then_load(filter_code *code, uint32_t value, uint32_t offset)
{
    vms_vec_push(code, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0));
    vms_vec_push(code, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
    load(code, offset);
}

static bool install_filter(void)
{
    VMS_AUTO_VEC filter_code code = {0};
    load(&code, offsetof(struct seccomp_data, arch));
    require_then_load(&code, OWN_ARCHITECTURE, offsetof(struct seccomp_data, nr));
    add_rules(&code, allowed_calls, VMS_COUNT(allowed_calls), SECCOMP_RET_ALLOW);
    add_rules(&code, trapped_calls, VMS_COUNT(trapped_calls), SECCOMP_RET_TRAP);
    require_then_load(&code, SYS_fcntl, offsetof(struct seccomp_data, args[1]));
    add_rules(&code, allowed_fcntl_commands, VMS_COUNT(allowed_fcntl_commands), SECCOMP_RET_ALLOW);
    vms_vec_push(&code, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));

    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGSYS);
    return sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL) == 0 &&
           sigprocmask(SIG_UNBLOCK, &trap, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){(unsigned short)code.count, code.items}) ==
               0;
}

/* A container may lack the user nobody, or the right to become it. Without capabilities and under the filter, root's
 * id gives nothing either. */
static bool lose_privileges(void)
{
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0 &&
        !vms_platform_forbid_inspection())
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capset, &header, none) == 0;
}

bool vms_sandbox_enter(struct vms_error *err)
{
    agent_user = geteuid();
    /* A change of user would clear that signal. */
    is_sandboxed = lose_privileges() && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && install_filter();
    if (is_sandboxed)
        return true;
    vms_fail_errno(err, "put the worker in", "its sandbox");
    return vms_hint(err, "run the agent on a kernel, and in a container, that allows seccomp filters");
}

bool vms_is_sandboxed(void)
{
    return is_sandboxed;
}

bool vms_drop_privileges(struct vms_owner owner, struct vms_error *err)
{
    (void)owner, (void)err;
    return true;
}

uid_t vms_agent_user(void)
{
    return is_sandboxed ? agent_user : geteuid();
}

bool vms_platform_forbid_inspection(void)
{
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}
