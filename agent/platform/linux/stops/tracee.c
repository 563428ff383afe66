#include "agent/platform/linux/stops/tracee.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

enum { SIGNALS_AT_A_TIME = 32, LARGEST_REGISTER_SET = 4096 };

bool vms_tracee_request(int request, pid_t id, unsigned long argument)
{
    return syscall(SYS_ptrace, (long)request, (long)id, 0L, argument) == 0;
}

bool vms_tracee_write(pid_t id, uint64_t address, const void *data, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)data + done, sizeof word);
        if (syscall(SYS_ptrace, (long)PTRACE_POKEDATA, (long)id, address + done, word) != 0)
            return false;
    }
    return true;
}

void vms_tracee_vector_registers(pid_t id, struct vms_buffer *values)
{
    uint64_t words[LARGEST_REGISTER_SET / sizeof(uint64_t)];
    struct iovec set = {words, sizeof words};
    if (syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, (long)NT_X86_XSTATE, &set) == 0 ||
        syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, (long)NT_PRFPREG, &set) == 0)
        vms_buffer_append(values, words, set.iov_len);
}

void vms_tracee_signal_values(pid_t id, bool of_process, struct vms_buffer *values)
{
    siginfo_t signals[SIGNALS_AT_A_TIME];
    struct __ptrace_peeksiginfo_args range = {.flags = of_process ? PTRACE_PEEKSIGINFO_SHARED : 0,
                                              .nr = SIGNALS_AT_A_TIME};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, id, &range, signals)) > 0; range.off += (uint64_t)count)
        for (long i = 0; i < count; i++)
            vms_buffer_append(values, &signals[i].si_value, sizeof signals[i].si_value);
}

#if defined(__x86_64__) || defined(__aarch64__)
/* A 32-bit thread gives a smaller set, and so fails. */
static bool transfer_set(int request, pid_t id, long set, void *data, size_t size)
{
    struct iovec place = {data, size};
    return syscall(SYS_ptrace, (long)request, (long)id, set, &place) == 0 && place.iov_len == size;
}

static bool read_general(pid_t id, struct user_regs_struct *r)
{
    return transfer_set(PTRACE_GETREGSET, id, NT_PRSTATUS, r, sizeof *r);
}

static bool write_general(pid_t id, struct user_regs_struct *r)
{
    return transfer_set(PTRACE_SETREGSET, id, NT_PRSTATUS, r, sizeof *r);
}

/* Reads whole aligned words, which cannot reach into another page. */
static bool code_is(pid_t id, uint64_t address, const uint8_t *code, size_t size)
{
    uint8_t word[sizeof(long)];
    for (size_t i = 0; i < size; i++) {
        size_t offset = (address + i) % sizeof word;
        if ((!i || !offset) && syscall(SYS_ptrace, (long)PTRACE_PEEKTEXT, (long)id, address + i - offset, word) != 0)
            return false;
        if (word[offset] != code[i])
            return false;
    }
    return true;
}
#endif

#if defined(__x86_64__)

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    struct user_regs_struct r;
    if (!read_general(id, &r))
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

bool vms_tracee_call(pid_t id, const struct vms_call *seen, struct vms_call *call)
{
    (void)seen;
    static const uint8_t instruction[] = {0x0f, 0x05}; /* `int 0x80` numbers the calls differently */
    struct user_regs_struct r;
    if (!read_general(id, &r) || (long long)r.orig_rax < 0 ||
        !code_is(id, r.rip - sizeof instruction, instruction, sizeof instruction))
        return false;
    *call = (struct vms_call){r.orig_rax, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}, r.rsp, r.rip, (int64_t)r.rax};
    return true;
}

bool vms_tracee_set_call(pid_t id, const struct vms_call *call)
{
    struct user_regs_struct r;
    if (!read_general(id, &r))
        return false;
    __typeof__(r.rdi) *arguments[] = {&r.rdi, &r.rsi, &r.rdx, &r.r10, &r.r8, &r.r9};
    for (size_t i = 0; i < VMS_CALL_ARGUMENTS; i++)
        *arguments[i] = call->arguments[i];
    r.orig_rax = call->number;
    r.rax = (unsigned long long)call->result;
    r.rsp = call->sp;
    r.rip = r.rcx = call->pc;
    return write_general(id, &r);
}

void vms_registers_set_call(struct vms_registers *registers, const struct vms_call *call)
{
    enum { RDX = 1, RSI = 4, RDI, RSP = 7, R8, R9, R10, RIP = 16 };
    static const int arguments[] = {RDI, RSI, RDX, R10, R8, R9};
    for (size_t i = 0; i < VMS_CALL_ARGUMENTS; i++)
        registers->general[arguments[i]] = call->arguments[i];
    registers->sp = registers->general[RSP] = call->sp;
    registers->pc = registers->general[RIP] = call->pc;
    registers->general_count = RIP + 1;
}

#elif defined(__aarch64__)

enum { INSTRUCTION = 4, CALL_NUMBER = 8, SP = 31 };

static bool is_system_call(pid_t id, uint64_t address)
{
    static const uint8_t svc[INSTRUCTION] = {0x01, 0x00, 0x00, 0xd4};
    return code_is(id, address, svc, sizeof svc);
}

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    struct user_regs_struct r;
    if (!read_general(id, &r))
        return false;
    /* For a call that it will restart, the kernel has already stepped back. */
    bool restarts = is_system_call(id, r.pc);
    *registers = (struct vms_registers){
        .pc = r.pc + (restarts ? INSTRUCTION : 0), .sp = r.sp, .general_count = SP + 1, .waits = restarts};
    memcpy(registers->general, r.regs, sizeof r.regs);
    registers->general[SP] = r.sp;
    transfer_set(PTRACE_GETREGSET, id, NT_ARM_TLS, &registers->thread_pointer, sizeof registers->thread_pointer);
    return true;
}

/* The thread could have left the call and made one that differs only in its first argument. That is to be feared of a
 * loop over sockets, and not of these. */
static bool is_event_wait(uint64_t call)
{
    return call == SYS_epoll_pwait || call == VMS_EPOLL_PWAIT2 || call == SYS_rt_sigtimedwait ||
           call == SYS_io_getevents || call == VMS_IO_URING_ENTER || call == SYS_semop || call == SYS_semtimedop;
}

bool vms_tracee_call(pid_t id, const struct vms_call *seen, struct vms_call *call)
{
    struct user_regs_struct r;
    if (!seen || !read_general(id, &r) || r.regs[CALL_NUMBER] != seen->number || r.sp != seen->sp ||
        memcmp(r.regs + 1, seen->arguments + 1, (VMS_CALL_ARGUMENTS - 1) * sizeof *r.regs) != 0)
        return false;
    bool restarts = r.pc == seen->pc - INSTRUCTION && r.regs[0] == seen->arguments[0];
    *call = *seen;
    call->result = restarts ? -VMS_RESTART_UNLESS_HANDLED : -EINTR;
    return restarts || (r.pc == seen->pc && -r.regs[0] == EINTR && is_event_wait(seen->number));
}

bool vms_tracee_set_call(pid_t id, const struct vms_call *call)
{
    struct user_regs_struct r;
    uint64_t mask;
    bool restarts = vms_call_will_restart(call);
    /* This swaps the mask of epoll_pwait for the thread's own, so that a signal from now on interrupts the new call. */
    if (!read_general(id, &r) || syscall(SYS_ptrace, (long)PTRACE_GETSIGMASK, (long)id, sizeof mask, &mask) != 0 ||
        syscall(SYS_ptrace, (long)PTRACE_SETSIGMASK, (long)id, sizeof mask, &mask) != 0)
        return false;
    memcpy(r.regs, call->arguments, sizeof call->arguments);
    if (!restarts)
        r.regs[0] = (uint64_t)call->result;
    r.pc = call->pc - (restarts ? INSTRUCTION : 0);
    return write_general(id, &r);
}

void vms_registers_set_call(struct vms_registers *registers, const struct vms_call *call)
{
    memcpy(registers->general, call->arguments, sizeof call->arguments);
    registers->sp = registers->general[SP] = call->sp;
    registers->pc = call->pc;
    registers->general_count = SP + 1;
}

#else

bool vms_tracee_registers(pid_t id, struct vms_registers *registers)
{
    (void)id, (void)registers;
    return false;
}

bool vms_tracee_call(pid_t id, const struct vms_call *seen, struct vms_call *call)
{
    (void)id, (void)seen, (void)call;
    return false;
}

bool vms_tracee_set_call(pid_t id, const struct vms_call *call)
{
    (void)id, (void)call;
    return false;
}

void vms_registers_set_call(struct vms_registers *registers, const struct vms_call *call)
{
    registers->sp = call->sp;
    registers->pc = call->pc;
}

#endif
