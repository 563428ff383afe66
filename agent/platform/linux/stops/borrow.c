#include "agent/platform/linux/stops/borrow.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "agent/platform/linux/stops/tracee.h"
#include "common/base/file.h"

#define LONGEST_CALL (5 * VMS_SECOND)
#define LOOK_EVERY (VMS_MILLISECOND / 10)
/* How long the thread waits for us to take it back, before it goes back alone. */
#define PATIENCE (100 * VMS_MILLISECOND)

enum { LARGEST_VECTOR_STATE = 16 << 10, SYSCALL_SIZE = 2 };
enum { TRAP_FLAG = 1 << 8, DIRECTION_FLAG = 1 << 10, NESTED_TASK_FLAG = 1 << 14, ALIGNMENT_FLAG = 1 << 18 };
/* The C library has each thread take this signal in setuid, while it holds a lock that dlopen needs. */
enum { SETXID_SIGNAL = 33 };

enum stage { WORKING, WANTS_LIBRARY, FINISHED };

/* On the thread's stack, below its red zone. The vector registers follow it. */
struct frame {
    uint64_t errno_location, dlopen, dlsym, dlerror;
    int64_t dlerror_offset;
    uint16_t flags;
    uint16_t signal_limit; /* a handler with SA_RESTART does not end the call, for the signals below this */
    int32_t copy;          /* a memfd of the process's once it wants the library; -1 for no such thing */
    uint64_t stage;
    uint64_t own_mask, borrowed_mask;
    struct timespec patience, no_time;
    uint64_t interrupted_ax, interrupted_ip; /* for when a signal's handler has run */
    struct {
        uint64_t r15, r14, r13, r12, r11, r10, r9, r8, bp, di, si, dx, cx, bx, ax, ip, cs, flags, sp, ss;
    } back;
    struct vms_library_call call;
};

_Static_assert(offsetof(struct frame, stage) == 48 && offsetof(struct frame, back) == 120 &&
                   offsetof(struct frame, call.argument) == 320 && offsetof(struct frame, call.library) == 704 &&
                   sizeof(struct frame) == 1792,
               "the stub knows these");

/* It starts with rbx and rsp at the frame, and the registers set for blocking signals. It does not go back by
 * rt_sigreturn, which would make the kernel forget how much of a sleep is left. */
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "vms_stub:\n"
        "    syscall\n"
        "    call *(%rbx)\n" /* Keeps errno, and puts aside what dlerror would say. */
        "    mov %rax, %rbp\n"
        "    mov (%rax), %r13d\n"
        "    add 32(%rbx), %rax\n"
        "    mov %rax, %r14\n"
        "    xor %r15d, %r15d\n"
        "    xchg %r15, (%rax)\n"
        "    cmpl $0, 44(%rbx)\n"
        "    js vms_stub_load\n"
        "    lea 704(%rbx), %rdi\n" /* memfd_create, and a wait for us to fill it. */
        "    push $1; pop %rsi\n"
        "    mov $319, %eax\n"
        "    syscall\n"
        "    mov %eax, 44(%rbx)\n"
        "    movb $1, 48(%rbx)\n"
        "vms_stub_wants:\n"
        "    lea 88(%rbx), %rdx\n"
        "    movl $100000000, 8(%rdx)\n"
        "    xor %r10d, %r10d; xor %edi, %edi; xor %esi, %esi\n"
        "    mov $271, %eax\n"
        "    syscall\n"
        "vms_stub_load:\n"
        "    andq $0, 96(%rbx)\n"
        "    lea 704(%rbx), %rdi\n"
        "    movzwl 40(%rbx), %esi\n"
        "    call *8(%rbx)\n"
        "    mov %rax, %r12\n"
        "    mov 44(%rbx), %edi\n" /* close, which fails for -1 */
        "    push $3; pop %rax\n"
        "    syscall\n"
        "    mov %r12, %rdi\n"
        "    test %rdi, %rdi\n"
        "    jz 1f\n"
        "    lea 280(%rbx), %rsi\n"
        "    call *16(%rbx)\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    lea 320(%rbx), %rdi\n"
        "    call *%rax\n"
        "1:  call *24(%rbx)\n" /* Copies any message. A second dlerror frees it. */
        "    test %rax, %rax\n"
        "    jz 3f\n"
        "    xchg %rax, %rsi\n"
        "    lea 448(%rbx), %rdi\n"
        "    mov $255, %ecx\n"
        "2:  lodsb; stosb\n"
        "    test %al, %al\n"
        "    loopnz 2b\n"
        "    call *24(%rbx)\n"
        "3:  mov %r15, (%r14)\n"
        "    mov %r13d, (%rbp)\n"
        "    or $-1, %eax; cltd\n"
        "    xrstor64 1792(%rbx)\n"
        "    movb $2, 48(%rbx)\n"
        "vms_stub_finished:\n" /* ppoll, for us to take the thread back. */
        "    lea 72(%rbx), %rdx\n"
        "    xor %r10d, %r10d; xor %edi, %edi; xor %esi, %esi\n"
        "    mov $271, %eax\n"
        "    syscall\n"
        "vms_stub_alone:\n" /* Adds to its own mask the signals that would restart its call, by rt_sigaction. */
        "    push 56(%rbx); pop 64(%rbx)\n"
        "    movzwl 42(%rbx), %edi\n"
        "    mov %rbx, %rdx\n"
        "    push $8; pop %r10\n"
        "5:  dec %edi\n"
        "    jz 6f\n"
        "    push $13; pop %rax\n"
        "    syscall\n"
        "    testb $0x10, 11(%rbx)\n"
        "    jz 5b\n"
        "    lea -1(%rdi), %eax\n"
        "    bts %eax, 64(%rbx)\n"
        "    jmp 5b\n"
        "6:\n" /* ppoll with that mask, to learn whether a handler would have ended its call. */
        "    lea 88(%rbx), %rdx\n"
        "    lea 64(%rbx), %r10\n"
        "    push $8; pop %r8\n"
        "    mov $271, %eax\n"
        "    syscall\n"
        "    cmp $-4, %eax\n"
        "    jne 4f\n"
        "    lea 104(%rbx), %rsi\n"
        "    lea 232(%rbx), %rdi\n"
        "    movsq; movsq\n"
        "4:  lea 56(%rbx), %rsi\n" /* rt_sigprocmask */
        "    mov %r8, %r10\n"
        "    xor %edx, %edx\n"
        "    lea 2(%rdx), %edi\n"
        "    lea 14(%rdx), %eax\n"
        "    syscall\n"
        "    add $120, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %r11; pop %r10; pop %r9; pop %r8\n"
        "    pop %rbp; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rbx; pop %rax\n"
        "    iretq\n"
        "    .org vms_stub + 384\n"
        ".popsection\n");

extern const char vms_stub[VMS_STUB_SIZE], vms_stub_wants[], vms_stub_load[], vms_stub_finished[], vms_stub_alone[];

struct remote_call {
    struct vms_tracer *tracer;
    pid_t id;
    uint64_t stub, frame_address;
    struct user_regs_struct registers;
    struct vms_interruption interruption;
    struct {
        struct frame frame;
        uint64_t vector_state[LARGEST_VECTOR_STATE / sizeof(uint64_t)];
    } memory;
    size_t memory_size;
};

bool vms_borrow_check_cpu(struct vms_error *err)
{
    unsigned a, b, c, d;
    return (__get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE) ||
           vms_fail(err, VMS_ERR_UNSUPPORTED, "start it with `vmagent run -- PROGRAM`",
                    "attaching needs a CPU that has the XSAVE instructions");
}

static bool trace(int request, pid_t id, uintptr_t address, void *data)
{
    return syscall(SYS_ptrace, (long)request, (long)id, address, data) >= 0;
}

static bool read_memory(const struct remote_call *remote, uint64_t address, void *data, size_t size)
{
    return vms_target_read(remote->tracer->repairs.target, address, data, size) == size;
}

/* The kernel would not know that it has to abort a restartable sequence that the thread has left by our doing. */
static bool may_be_in_sequence(const struct remote_call *remote)
{
    enum { GET_RSEQ_CONFIGURATION = 0x420f, SEQUENCE_OFFSET = 8 };
    uint64_t configuration[3] = {0}, sequence = 0;
    if (trace(GET_RSEQ_CONFIGURATION, remote->id, sizeof configuration, configuration) && configuration[0])
        read_memory(remote, configuration[0] + SEQUENCE_OFFSET, &sequence, sizeof sequence);
    return sequence != 0;
}

static bool will_restart(const struct user_regs_struct *r)
{
    return (long long)r->orig_rax >= 0 && vms_call_will_restart(&(struct vms_call){.result = (int64_t)r->rax});
}

/* The C library waits for its locks with a plain FUTEX_WAIT, and for conditions, semaphores and threads with a bitset.
 */
static bool is_at_safe_call(const struct remote_call *remote)
{
    const struct user_regs_struct *r = &remote->registers;
    if (!will_restart(r))
        return !may_be_in_sequence(remote);
    return remote->interruption.has_call &&
           (r->orig_rax != SYS_futex || ((int)r->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
}

/* Where the kernel would have sent the thread, with and without a signal to handle. */
static void plan_way_back(struct frame *frame, const struct user_regs_struct *r)
{
    frame->back =
        (__typeof__(frame->back)){r->r15, r->r14, r->r13, r->r12, r->r11, r->r10, r->r9, r->r8,     r->rbp, r->rdi,
                                  r->rsi, r->rdx, r->rcx, r->rbx, r->rax, r->rip, r->cs, r->eflags, r->rsp, r->ss};
    int64_t result = will_restart(r) ? (int64_t)r->rax : 0;
    if (result) {
        frame->back.ax = result == -VMS_RESTART_BLOCK ? SYS_restart_syscall : r->orig_rax;
        frame->back.ip -= SYSCALL_SIZE;
    }
    bool handler_ends_it =
        result == -VMS_RESTART_BLOCK || result == -VMS_RESTART_UNLESS_HANDLED || result == -VMS_RESTART_SYS;
    frame->signal_limit = result == -VMS_RESTART_SYS ? NSIG : 1;
    frame->interrupted_ax = handler_ends_it ? (uint64_t)-EINTR : frame->back.ax;
    frame->interrupted_ip = handler_ends_it ? r->rip : frame->back.ip;
}

static bool plan(struct remote_call *remote, const struct vms_loader_entries *entries,
                 const struct vms_borrowing *borrowing)
{
    struct frame *frame = &remote->memory.frame;
    *frame = (struct frame){entries->errno_location,
                            entries->dlopen,
                            entries->dlsym,
                            entries->dlerror,
                            entries->dlerror_offset,
                            (uint16_t)borrowing->flags,
                            .copy = borrowing->copy < 0 ? -1 : 0,
                            .borrowed_mask = ~(UINT64_C(1) << (SETXID_SIGNAL - 1)),
                            .patience = {.tv_nsec = PATIENCE},
                            .call = borrowing->call};
    struct iovec vectors = {remote->memory.vector_state, sizeof remote->memory.vector_state};
    if (!trace(PTRACE_GETREGS, remote->id, 0, &remote->registers) || !is_at_safe_call(remote) ||
        !trace(PTRACE_GETSIGMASK, remote->id, sizeof frame->own_mask, &frame->own_mask) ||
        !trace(PTRACE_GETREGSET, remote->id, NT_X86_XSTATE, &vectors) || vectors.iov_len == LARGEST_VECTOR_STATE)
        return false;
    plan_way_back(frame, &remote->registers);
    remote->memory_size = sizeof *frame + vectors.iov_len;
    remote->frame_address = (remote->registers.rsp - VMS_RED_ZONE - remote->memory_size) & ~UINT64_C(63);
    return true;
}

/* An agent that was killed may have written only a part. */
static bool write_stub(const struct remote_call *remote)
{
    char present[VMS_STUB_SIZE];
    if (!read_memory(remote, remote->stub, present, sizeof present))
        return false;
    for (size_t i = 0; i < sizeof present; i++)
        if (present[i] && present[i] != vms_stub[i])
            return false;
    return memcmp(present, vms_stub, sizeof present) == 0 ||
           vms_tracee_write(remote->id, remote->stub, vms_stub, sizeof present);
}

static void resume_unrepaired(struct remote_call *remote)
{
    struct vms_traced *thread = vms_tracer_find(remote->tracer, (uint64_t)remote->id);
    thread->interruption = (struct vms_interruption){0};
    vms_tracer_resume(remote->tracer, thread);
}

/* Setting the registers is the one step that commits the thread. */
static bool send_off(struct remote_call *remote)
{
    struct user_regs_struct r = remote->registers;
    r.rip = remote->stub;
    r.rsp = r.rbx = remote->frame_address;
    r.orig_rax = (unsigned long long)-1;
    r.eflags &= ~(unsigned long long)(TRAP_FLAG | DIRECTION_FLAG | NESTED_TASK_FLAG | ALIGNMENT_FLAG);
    r.rax = SYS_rt_sigprocmask;
    r.rdi = SIG_SETMASK;
    r.rsi = remote->frame_address + offsetof(struct frame, borrowed_mask);
    r.rdx = 0;
    r.r10 = sizeof(uint64_t);
    if (!write_stub(remote) ||
        !vms_tracee_write(remote->id, remote->frame_address, &remote->memory, remote->memory_size) ||
        !trace(PTRACE_SETREGS, remote->id, 0, &r))
        return false;
    trace(PTRACE_SETSIGMASK, remote->id, sizeof(uint64_t), &remote->memory.frame.borrowed_mask);
    resume_unrepaired(remote);
    return true;
}

/* Whether the thread is now held between those two labels. If it is anywhere else, it runs on. */
static bool catch_between(struct remote_call *remote, const char *first, const char *last, struct user_regs_struct *r)
{
    uint64_t deadline = vms_monotonic_ns() + LONGEST_CALL;
    struct vms_traced *thread = vms_tracer_find(remote->tracer, (uint64_t)remote->id);
    if (!thread || !vms_tracer_interrupt(remote->tracer, thread))
        return false;
    while (thread && !thread->held && vms_tracer_attend(remote->tracer, deadline))
        thread = vms_tracer_find(remote->tracer, (uint64_t)remote->id);
    thread = vms_tracer_find(remote->tracer, (uint64_t)remote->id);
    if (!thread)
        return false;
    if (thread->held && trace(PTRACE_GETREGS, remote->id, 0, r) && r->rbx == remote->frame_address &&
        r->rip - remote->stub - (uint64_t)(first - vms_stub) <= (uint64_t)(last - first))
        return true;
    thread->wanted = false;
    if (thread->held)
        vms_tracer_resume(remote->tracer, thread);
    return false;
}

static bool copy_library(const struct remote_call *remote, int library, int number)
{
    const struct vms_proc *proc = &remote->tracer->repairs.target->live->proc;
    VMS_AUTO_FREE char *path = vms_format("task/%d/fd/%d", remote->id, number);
    /* The process may have put another file there, so it is looked at before it is opened. */
    VMS_AUTO_CLOSE int found = openat(proc->folder, path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fstat(found, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink || status.st_size)
        return false;
    VMS_AUTO_FREE char *own_path = vms_format("/proc/self/fd/%d", found);
    VMS_AUTO_CLOSE int copy = open(own_path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    return fcntl(copy, F_GET_SEALS) >= 0 && fstat(library, &status) == 0 &&
           sendfile(copy, library, &(off_t){0}, (size_t)status.st_size) == status.st_size;
}

/* The path comes last, so the thread never loads half a copy. The loader remembers it as the library's name, so it is
 * spelt as no program would spell one of its own. */
static void give_library(struct remote_call *remote, int library)
{
    struct user_regs_struct r;
    int32_t number;
    char path[64] = "";
    if (!catch_between(remote, vms_stub_wants, vms_stub_load, &r))
        return;
    if (read_memory(remote, remote->frame_address + offsetof(struct frame, copy), &number, sizeof number) &&
        copy_library(remote, library, number)) {
        snprintf(path, sizeof path, "/proc/thread-self/./fd/./%d", number);
        vms_tracee_write(remote->id, remote->frame_address + offsetof(struct frame, call.library), path, sizeof path);
    }
    r.rip = remote->stub + (uint64_t)(vms_stub_load - vms_stub);
    r.orig_rax = (unsigned long long)-1;
    trace(PTRACE_SETREGS, remote->id, 0, &r);
    resume_unrepaired(remote);
}

/* Unlike the stub, this leaves it to the kernel to restart the call or to end it for a signal, and takes the time of
 * the call in the library off the call's timeout. */
static bool take_back(struct remote_call *remote, struct vms_library_call *call)
{
    struct user_regs_struct r;
    if (!catch_between(remote, vms_stub_finished, vms_stub_alone, &r))
        return false;
    bool was_read = read_memory(remote, remote->frame_address + offsetof(struct frame, call), call, sizeof *call);
    call->failure[sizeof call->failure - 1] = '\0';
    struct vms_traced *thread = vms_tracer_find(remote->tracer, (uint64_t)remote->id);
    if (trace(PTRACE_SETSIGMASK, remote->id, sizeof(uint64_t), &remote->memory.frame.own_mask) &&
        trace(PTRACE_SETREGS, remote->id, 0, &remote->registers))
        thread->interruption = remote->interruption;
    vms_tracer_resume(remote->tracer, thread);
    return was_read;
}

/* A call that takes too long is never abandoned, since it may hold the loader's lock. The thread goes back alone. */
static void follow(struct remote_call *remote, struct vms_borrowing *borrowing)
{
    bool has_given = borrowing->copy < 0;
    uint64_t deadline = vms_monotonic_ns() + LONGEST_CALL, stage = WORKING;
    while (vms_monotonic_ns() < deadline && vms_tracer_find(remote->tracer, (uint64_t)remote->id) &&
           read_memory(remote, remote->frame_address + offsetof(struct frame, stage), &stage, sizeof stage) &&
           stage < FINISHED) {
        if (stage == WANTS_LIBRARY && !has_given)
            give_library(remote, borrowing->copy);
        has_given |= stage == WANTS_LIBRARY;
        vms_tracer_attend(remote->tracer, vms_monotonic_ns() + LOOK_EVERY);
    }
    borrowing->has_returned = stage == FINISHED && take_back(remote, &borrowing->call);
}

bool vms_borrow_thread(struct vms_tracer *tracer, pid_t id, const struct vms_loader_entries *entries,
                       struct vms_borrowing *borrowing)
{
    const struct vms_traced *thread = vms_tracer_find(tracer, (uint64_t)id);
    if (!thread || !thread->held || !thread->has_registers || thread->job_stopped)
        return false;
    struct vms_thread_status status = vms_thread_status(&tracer->repairs.target->live->proc, id);
    if (status.has_seccomp || status.has_shadow_stack || status.has_signal_to_handle)
        return false;
    VMS_AUTO_FREE struct remote_call *remote = vms_alloc(1, sizeof *remote);
    *remote = (struct remote_call){tracer, id, entries->stub, .interruption = thread->interruption};
    if (!plan(remote, entries, borrowing) || !send_off(remote))
        return false;
    borrowing->has_begun = true;
    follow(remote, borrowing);
    return true;
}

#else

bool vms_borrow_check_cpu(struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_UNSUPPORTED, "start it with `vmagent run -- PROGRAM`",
                    "attaching works only on x86-64 so far");
}

bool vms_borrow_thread(struct vms_tracer *tracer, pid_t id, const struct vms_loader_entries *entries,
                       struct vms_borrowing *borrowing)
{
    (void)tracer, (void)id, (void)entries, (void)borrowing;
    return false;
}

#endif
