#include "agent/platform/linux/tracee.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

bool vms_tracee_request(int request, pid_t id, unsigned long argument)
{
    return syscall(SYS_ptrace, (long)request, (long)id, 0L, argument) == 0;
}

#if defined(__x86_64__) || defined(__aarch64__)
/* A 32-bit thread gives a smaller set, and so fails. */
static bool read_set(pid_t id, long set, void *data, size_t size)
{
    struct iovec place = {data, size};
    return syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, set, &place) == 0 && place.iov_len == size;
}
#endif

#if defined(__x86_64__)

/* The kernel's own results for a call that it will restart. No header has them. */
enum { RESTART_SYS = 512, RESTART_NO_HANDLER = 514, RESTART_BLOCK = 516 };

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    struct user_regs_struct r;
    if (!read_set(id, NT_PRSTATUS, &r, sizeof r))
        return false;
    *registers = (struct vms_registers){
        .pc = r.rip,
        .sp = r.rsp,
        .thread_pointer = r.fs_base,
        .general = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
                    r.r14, r.r15, r.rip},
        .general_count = 17,
    };
    return true;
}

/* The calls that signal(7) lists as failing after a mere stop. When they give EINTR they have done nothing. */
static bool is_safe_to_repeat(unsigned long long call)
{
    enum { EPOLL_PWAIT2 = 441 };
    static const unsigned calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait, EPOLL_PWAIT2, SYS_rt_sigtimedwait, SYS_semop,   SYS_semtimedop, SYS_accept,
        SYS_accept4,    SYS_connect,     SYS_read,     SYS_readv,           SYS_recvmsg, SYS_recvfrom,   SYS_recvmmsg,
        SYS_write,      SYS_writev,      SYS_sendto,   SYS_io_getevents,    SYS_sendmsg, SYS_sendmmsg,
    };
    for (size_t i = 0; i < VMS_COUNT(calls); i++) {
        if (calls[i] == call)
            return true;
    }
    return false;
}

bool vms_tracee_restart_wait(pid_t id)
{
    struct user_regs_struct r;
    if (!read_set(id, NT_PRSTATUS, &r, sizeof r) || (long long)r.orig_rax < 0)
        return false;
    unsigned long long failure = -r.rax;
    if (failure == EINTR && is_safe_to_repeat(r.orig_rax))
        return syscall(SYS_ptrace, (long)PTRACE_POKEUSER, (long)id, offsetof(struct user, regs.rax),
                       -(long)RESTART_NO_HANDLER) == 0;
    return failure >= RESTART_SYS && failure <= RESTART_BLOCK;
}

#else

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    *registers = (struct vms_registers){0};
#if defined(__aarch64__)
    enum { SP = 31 };
    struct user_regs_struct r;
    if (read_set(id, NT_PRSTATUS, &r, sizeof r)) {
        memcpy(registers->general, r.regs, sizeof r.regs);
        registers->pc = r.pc;
        registers->sp = registers->general[SP] = r.sp;
        registers->general_count = SP + 1;
        read_set(id, NT_ARM_TLS, &registers->thread_pointer, sizeof registers->thread_pointer);
    }
#else
    (void)id;
#endif
    return registers->general_count != 0;
}

/* The result has overwritten the call's first argument, which ptrace cannot get back. */
bool vms_tracee_restart_wait(pid_t id)
{
    (void)id;
    return false;
}

#endif
