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

/* "NUMBER ARGUMENT... STACK INSTRUCTION" */
bool vms_noted_call_parse(const char *text, struct vms_noted_call *call)
{
    uint64_t words[1 + VMS_CALL_ARGUMENTS + 2];
    for (size_t i = 0; i < VMS_COUNT(words); i++) {
        char *end;
        if (!text || *text < '0' || *text > '9')
            return false;
        words[i] = strtoull(text, &end, 0);
        text = end + (*end == ' ');
    }
    *call = (struct vms_noted_call){words[0], .sp = words[VMS_CALL_ARGUMENTS + 1], .pc = words[VMS_CALL_ARGUMENTS + 2]};
    memcpy(call->arguments, words + 1, sizeof call->arguments);
    return true;
}

#if defined(__x86_64__) || defined(__aarch64__)
/* Older headers lack these, which are the same on every CPU. */
enum { IO_URING_ENTER = 426, EPOLL_PWAIT2 = 441 };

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

/* The calls that fail after a mere stop, those on sockets if these have a timeout. When they give EINTR they have done
 * nothing. */
static bool is_safe_to_repeat(unsigned long long call)
{
    static const unsigned calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait, EPOLL_PWAIT2, SYS_rt_sigtimedwait, SYS_semop,   SYS_semtimedop, SYS_accept,
        SYS_accept4,    SYS_connect,     SYS_read,     SYS_readv,           SYS_recvmsg, SYS_recvfrom,   SYS_recvmmsg,
        SYS_write,      SYS_writev,      SYS_sendto,   SYS_io_getevents,    SYS_sendmsg, SYS_sendmmsg,   SYS_sendfile,
        SYS_splice,     SYS_preadv2,     SYS_pwritev2, IO_URING_ENTER,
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

#elif defined(__aarch64__)

enum { INSTRUCTION = 4, CALL_NUMBER = 8, SP = 31 };

static bool is_system_call(pid_t id, uint64_t address)
{
    const uint32_t svc = 0xd4000001;
    uint32_t pair[2]; /* the aligned word, which cannot reach into another page */
    return syscall(SYS_ptrace, (long)PTRACE_PEEKTEXT, (long)id, address - address % sizeof pair, pair) == 0 &&
           pair[address % sizeof pair / INSTRUCTION] == svc;
}

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    struct user_regs_struct r;
    if (!read_set(id, NT_PRSTATUS, &r, sizeof r))
        return false;
    /* For a call that it will restart, the kernel has already stepped back. */
    *registers = (struct vms_registers){
        .pc = r.pc + (is_system_call(id, r.pc) ? INSTRUCTION : 0), .sp = r.sp, .general_count = SP + 1};
    memcpy(registers->general, r.regs, sizeof r.regs);
    registers->general[SP] = r.sp;
    read_set(id, NT_ARM_TLS, &registers->thread_pointer, sizeof registers->thread_pointer);
    return true;
}

bool vms_tracee_restart_wait(pid_t id)
{
    struct user_regs_struct r;
    return read_set(id, NT_PRSTATUS, &r, sizeof r) &&
           (is_system_call(id, r.pc) || (-r.regs[0] == EINTR && is_system_call(id, r.pc - INSTRUCTION)));
}

/* The thread could have left the noted call and made one that differs only in its first argument. That is to be feared
 * of a loop over sockets or semaphores, and not of these. */
static bool is_event_wait(uint64_t call)
{
    return call == SYS_epoll_pwait || call == EPOLL_PWAIT2 || call == SYS_rt_sigtimedwait || call == SYS_io_getevents ||
           call == IO_URING_ENTER;
}

void vms_tracee_restart_noted(pid_t id, const struct vms_noted_call *call)
{
    struct user_regs_struct r;
    uint64_t mask;
    if (!is_event_wait(call->number) || !read_set(id, NT_PRSTATUS, &r, sizeof r) || -r.regs[0] != EINTR ||
        r.regs[CALL_NUMBER] != call->number || r.pc != call->pc || r.sp != call->sp ||
        memcmp(r.regs + 1, call->arguments + 1, (VMS_CALL_ARGUMENTS - 1) * sizeof *r.regs) != 0)
        return;
    /* This swaps the mask of epoll_pwait for the thread's own, so that a signal from now on interrupts the new call. */
    if (syscall(SYS_ptrace, (long)PTRACE_GETSIGMASK, (long)id, sizeof mask, &mask) != 0 ||
        syscall(SYS_ptrace, (long)PTRACE_SETSIGMASK, (long)id, sizeof mask, &mask) != 0)
        return;
    r.regs[0] = call->arguments[0];
    r.pc -= INSTRUCTION;
    syscall(SYS_ptrace, (long)PTRACE_SETREGSET, (long)id, (long)NT_PRSTATUS, &(struct iovec){&r, sizeof r});
}

#else

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    (void)id, (void)registers;
    return false;
}

bool vms_tracee_restart_wait(pid_t id)
{
    (void)id;
    return false;
}

#endif

#ifndef __aarch64__
void vms_tracee_restart_noted(pid_t id, const struct vms_noted_call *call)
{
    (void)id, (void)call;
}
#endif
