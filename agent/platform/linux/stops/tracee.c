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

/* Compilers keep no pointer in the others across a call, so those hold only stale copies. */
static void append_kept_vector_registers(pid_t id, struct vms_buffer *values)
{
#ifdef __aarch64__
    struct user_fpsimd_struct r;
    if (syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, (long)NT_PRFPREG, &(struct iovec){&r, sizeof r}) == 0)
        for (size_t i = 8; i < 16; i++)
            vms_buffer_append(values, &r.vregs[i], sizeof(uint64_t));
#else
    (void)id, (void)values;
#endif
}

void vms_tracee_vector_registers(pid_t id, bool waits, struct vms_buffer *values)
{
    uint64_t words[LARGEST_REGISTER_SET / sizeof(uint64_t)];
    struct iovec set = {words, sizeof words};
    if (waits)
        append_kept_vector_registers(id, values);
    else if (syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, (long)NT_X86_XSTATE, &set) == 0 ||
             syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, (long)NT_PRFPREG, &set) == 0)
        vms_buffer_append(values, words, set.iov_len);
}

bool vms_tracee_has_guarded_returns(pid_t id)
{
    enum { ARM_GUARDED_CONTROL_STACK = 0x410, ENABLED = 1 };
    uint64_t features = 0;
    syscall(SYS_ptrace, (long)PTRACE_GETREGSET, (long)id, (long)ARM_GUARDED_CONTROL_STACK,
            &(struct iovec){&features, sizeof features});
    return features & ENABLED;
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

bool vms_tracee_call(pid_t id, struct vms_call *call)
{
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
    *registers = (struct vms_registers){.pc = r.pc, .sp = r.sp, .general_count = SP + 1};
    memcpy(registers->general, r.regs, sizeof r.regs);
    registers->general[SP] = r.sp;
    transfer_set(PTRACE_GETREGSET, id, NT_ARM_TLS, &registers->thread_pointer, sizeof registers->thread_pointer);
    return true;
}

/* The result has overwritten it. The kernel has a copy, but tells it only for a stop that is labelled as seccomp's. */
static bool find_first_argument(pid_t id, struct vms_call *call)
{
    enum { GET_SYSCALL_INFO = 0x420e, OF_SECCOMP = 3, NO_CALL = -1 };
    struct {
        uint8_t kind;
        uint64_t pc, sp, number, first_argument;
    } shown = {0};
    int under_way;
    siginfo_t own, relabelled;
    if (!transfer_set(PTRACE_GETREGSET, id, NT_ARM_SYSTEM_CALL, &under_way, sizeof under_way) || under_way != NO_CALL ||
        !vms_tracee_request(PTRACE_GETSIGINFO, id, (uintptr_t)&own))
        return false;
    relabelled = own;
    relabelled.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    vms_tracee_request(PTRACE_SETSIGINFO, id, (uintptr_t)&relabelled);
    syscall(SYS_ptrace, (long)GET_SYSCALL_INFO, (long)id, sizeof shown, &shown);
    vms_tracee_request(PTRACE_SETSIGINFO, id, (uintptr_t)&own);
    call->arguments[0] = shown.first_argument;
    return shown.kind == OF_SECCOMP;
}

bool vms_tracee_call(pid_t id, struct vms_call *call)
{
    struct user_regs_struct r;
    if (!read_general(id, &r))
        return false;
    *call = (struct vms_call){r.regs[CALL_NUMBER], .sp = r.sp, .pc = r.pc, .result = (int64_t)r.regs[0]};
    memcpy(call->arguments, r.regs, sizeof call->arguments);
    if (!is_system_call(id, r.pc))
        return is_system_call(id, r.pc - INSTRUCTION) && find_first_argument(id, call);
    /* The kernel has stepped back to the call, and does not say what kind of restart it has in mind. */
    call->pc += INSTRUCTION;
    call->result =
        call->number == SYS_read || call->number == SYS_readv ? -VMS_RESTART_SYS : -VMS_RESTART_UNLESS_HANDLED;
    return true;
}

/* Swaps the mask of epoll_pwait for the thread's own, so that a signal from now on interrupts the new call. */
static bool restore_signal_mask(pid_t id)
{
    uint64_t mask;
    return syscall(SYS_ptrace, (long)PTRACE_GETSIGMASK, (long)id, sizeof mask, &mask) == 0 &&
           syscall(SYS_ptrace, (long)PTRACE_SETSIGMASK, (long)id, sizeof mask, &mask) == 0;
}

bool vms_tracee_set_call(pid_t id, const struct vms_call *call)
{
    struct user_regs_struct r;
    bool restarts = vms_call_will_restart(call);
    if (!read_general(id, &r) || (restarts && !restore_signal_mask(id)))
        return false;
    memcpy(r.regs, call->arguments, sizeof call->arguments);
    if (!restarts)
        r.regs[0] = (uint64_t)call->result;
    r.regs[CALL_NUMBER] = call->number;
    r.sp = call->sp;
    r.pc = call->pc - (restarts ? INSTRUCTION : 0);
    return write_general(id, &r);
}

void vms_registers_set_call(struct vms_registers *registers, const struct vms_call *call)
{
    memcpy(registers->general, call->arguments, sizeof call->arguments);
    if (call->result > 0) /* it may be an address */
        registers->general[0] = (uint64_t)call->result;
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

bool vms_tracee_call(pid_t id, struct vms_call *call)
{
    (void)id, (void)call;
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
