#include "agent/platform/linux/stops/trampoline.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/platform/linux/stops/scratch_register.h"
#include "agent/platform/linux/stops/tracee.h"
#include "common/net/stream.h"

uint64_t vms_continuation_address(const struct vms_continuation *continuation)
{
    return (continuation->call.sp - VMS_RED_ZONE - sizeof *continuation) & ~UINT64_C(15);
}

struct vms_continuation vms_continuation_of(const struct vms_call *call)
{
    struct vms_continuation continuation;
    memset(&continuation, 0, sizeof continuation); /* all of it is copied into the target */
    continuation.call = *call;
    continuation.ready.fd = -1;
    continuation.deadline_ns = VMS_UNKNOWN;
    continuation.steps[0] = (struct vms_step){.number = call->number, .whole = VMS_LAST_STEP};
    memcpy(continuation.steps[0].arguments, call->arguments, sizeof call->arguments);
    return continuation;
}

#if defined(__x86_64__) || defined(__aarch64__)

enum { CODE_SIZE = 208, MOST_SEGMENTS = 32 };

#define AT(member, offset) _Static_assert(offsetof(struct vms_continuation, member) == (offset), "the code has this")
AT(call.arguments, 8);
AT(call.sp, 56);
AT(call.pc, 64);
AT(call.result, 72);
AT(done, 80);
AT(step_offset, 88);
AT(ready.revents, 102);
AT(timeout_result, 104);
AT(final_events, 108);
AT(steps[0].number, 112);
AT(steps[0].whole, 168);
AT(steps[1], 176);

#ifdef __x86_64__

/* It changes only what a system call may: rax, rcx, r11 and the flags. A thread enters it as if returning from one of
 * its two calls, with a result that has the kernel restart that call. */
__asm__(".pushsection .rodata\n"
        ".macro vms_load_arguments offset, base\n"
        "    mov \\offset(\\base), %rdi\n"
        "    mov \\offset+8(\\base), %rsi\n"
        "    mov \\offset+16(\\base), %rdx\n"
        "    mov \\offset+24(\\base), %r10\n"
        "    mov \\offset+32(\\base), %r8\n"
        "    mov \\offset+40(\\base), %r9\n"
        ".endm\n"
        "vms_trampoline_code:\n"
        "    syscall\n"
        "vms_trampoline_polled:\n"
        "    test %rax, %rax\n"
        "    jns 1f\n"
        "    cmpl $-512, 72(%rsp)\n" /* VMS_RESTART_SYS: the program may count on a restart after a handler */
        "    je 2f\n"
        "    jmp 3f\n"
        "1:  movslq 104(%rsp), %rax\n" /* timeout_result */
        "    jz 3f\n"
        "    mov 108(%rsp), %ecx\n" /* final_events */
        "    test %cx, 102(%rsp)\n"
        "    jnz 4f\n"
        "2:  mov 88(%rsp), %r11\n" /* the next step */
        "    lea 112(%rsp,%r11), %r11\n"
        "    mov (%r11), %rax\n"
        "    vms_load_arguments 8, %r11\n"
        "    syscall\n"
        "vms_trampoline_stepped:\n"
        "    test %rax, %rax\n"
        "    js 3f\n"
        "    add %rax, 80(%rsp)\n" /* done */
        "    mov 88(%rsp), %r11\n"
        "    addq $64, 88(%rsp)\n"
        "    cmp 168(%rsp,%r11), %rax\n" /* whole */
        "    je 2b\n"
        "3:  cmpq $0, 80(%rsp)\n" /* a failure counts only if nothing is done */
        "    je 5f\n"
        "4:  mov 80(%rsp), %rax\n"
        "5:  vms_load_arguments 8, %rsp\n"
        "    mov 64(%rsp), %rcx\n"
        "    mov 56(%rsp), %rsp\n"
        "    notrack jmp *%rcx\n"
        "    .org vms_trampoline_code + 208, 0xcc\n"
        ".purgem vms_load_arguments\n"
        ".popsection");

static bool can_return(struct vms_target *target, const struct vms_call *call)
{
    (void)target, (void)call;
    return true;
}

static void set_poll_timeout(struct vms_continuation *frame, struct vms_call *poll)
{
    poll->number = SYS_poll;
    poll->arguments[2] = (uint64_t)vms_milliseconds_until(frame->deadline_ns);
}

#else

_Static_assert((VMS_RED_ZONE + sizeof(struct vms_continuation) + 15) / 16 * 16 == 528, "the code has this");

/* The same steps. It changes only x0 and x17, and not the flags. A thread enters it at one of its two calls, and no
 * branch leads to the instruction after one, where a thread is taken to be returning from that call. */
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "vms_trampoline_code:\n"
        "    svc #0\n"
        "vms_trampoline_polled:\n"
        "    tbz x0, #63, 1f\n"
        "    ldr x1, [sp, #72]\n"
        "    add x1, x1, #512\n" /* VMS_RESTART_SYS */
        "    cbz x1, 2f\n"
        "    b 3f\n"
        "1:  mov x1, x0\n"
        "    ldrsw x0, [sp, #104]\n" /* timeout_result */
        "    cbz x1, 3f\n"
        "    ldr w1, [sp, #108]\n" /* final_events */
        "    ldrh w2, [sp, #102]\n"
        "    and w1, w1, w2\n"
        "    cbnz w1, 4f\n"
        "2:  ldr x8, [sp, #88]\n" /* the next step */
        "    add x8, sp, x8\n"
        "    ldp x0, x1, [x8, #120]\n"
        "    ldp x2, x3, [x8, #136]\n"
        "    ldp x4, x5, [x8, #152]\n"
        "    ldr x8, [x8, #112]\n"
        "    svc #0\n"
        "vms_trampoline_stepped:\n"
        "    tbnz x0, #63, 3f\n"
        "    ldp x1, x2, [sp, #80]\n" /* done and step_offset */
        "    add x1, x1, x0\n"
        "    add x3, x2, #64\n"
        "    stp x1, x3, [sp, #80]\n"
        "    add x2, sp, x2\n"
        "    ldr x2, [x2, #168]\n" /* whole */
        "    eor x2, x2, x0\n"
        "    cbz x2, 2b\n"
        "3:  ldr x1, [sp, #80]\n"
        "    cbz x1, 5f\n"
        "4:  ldr x0, [sp, #80]\n"
        "5:  ldr x8, [sp]\n"
        "    ldp x1, x2, [sp, #16]\n"
        "    ldp x3, x4, [sp, #32]\n"
        "    ldr x5, [sp, #48]\n"
        "    ldr x17, [sp, #64]\n"
        "    add sp, sp, #528\n"
        "    ret x17\n" /* unlike br, it needs no landing pad */
        "    .org vms_trampoline_code + 208, 0\n"
        ".popsection");

static bool can_return(struct vms_target *target, const struct vms_call *call)
{
    return call->sp % 16 == 0 && vms_scratch_register_is_free(target, call->pc);
}

static void set_poll_timeout(struct vms_continuation *frame, struct vms_call *poll)
{
    int milliseconds = vms_milliseconds_until(frame->deadline_ns);
    frame->poll_timeout = (struct timespec){milliseconds / 1000, milliseconds % 1000 * (long)VMS_MILLISECOND};
    poll->number = SYS_ppoll;
    poll->arguments[2] = milliseconds < 0 ? 0 : VMS_ADDRESS_IN(frame, poll_timeout);
}

#endif

/* Hidden, since arm64's linker would give these labels one entry in the GOT. */
__attribute__((visibility("hidden"))) extern const uint8_t vms_trampoline_code[CODE_SIZE], vms_trampoline_polled[],
    vms_trampoline_stepped[];

static uint64_t offset_of(const uint8_t *label)
{
    return (uintptr_t)label - (uintptr_t)vms_trampoline_code;
}

static bool holds(struct vms_target *target, uint64_t address, const uint8_t *wanted)
{
    uint8_t found[CODE_SIZE];
    return vms_target_read(target, address, found, CODE_SIZE) == CODE_SIZE && memcmp(found, wanted, CODE_SIZE) == 0;
}

static bool is_beyond_segments(struct vms_target *target, const struct vms_module *module, uint64_t address)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (vms_target_read(target, module->header_start, &header, sizeof header) != sizeof header ||
        header.e_phentsize != sizeof *segments || header.e_phnum > MOST_SEGMENTS)
        return false;
    size_t size = header.e_phnum * sizeof *segments;
    if (vms_target_read(target, module->header_start + header.e_phoff, segments, size) != size)
        return false;
    uint64_t offset = module->file_offset + (address - module->start);
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_offset + segment->p_memsz > offset)
            return false;
    }
    return true;
}

static const uint8_t zeros[CODE_SIZE];

bool vms_trampoline_fits(struct vms_target *target, uint64_t room)
{
    return holds(target, room, zeros) || holds(target, room, vms_trampoline_code);
}

uint64_t vms_trampoline_room(struct vms_target *target, const struct vms_module *module)
{
    uint64_t room = module->end - CODE_SIZE;
    bool is_free = holds(target, room, zeros) && is_beyond_segments(target, module, room);
    return is_free || holds(target, room, vms_trampoline_code) ? room : 0;
}

bool vms_trampoline_enter(struct vms_target *target, pid_t thread, uint64_t room,
                          const struct vms_continuation *continuation, struct vms_call *first)
{
    struct vms_continuation frame;
    memcpy(&frame, continuation, sizeof frame);
    *first = (struct vms_call){.sp = vms_continuation_address(continuation), .result = -VMS_RESTART_UNLESS_HANDLED};
    if (continuation->ready.fd >= 0) {
        first->arguments[0] = VMS_ADDRESS_IN(continuation, ready);
        first->arguments[1] = 1;
        set_poll_timeout(&frame, first);
        first->pc = room + offset_of(vms_trampoline_polled);
    } else {
        const struct vms_step *step = &continuation->steps[continuation->step_offset != 0];
        first->number = step->number;
        memcpy(first->arguments, step->arguments, sizeof step->arguments);
        first->pc = room + offset_of(vms_trampoline_stepped);
    }
    return room && can_return(target, &frame.call) && !vms_tracee_has_guarded_returns(thread) &&
           (holds(target, room, vms_trampoline_code) ||
            vms_tracee_write(thread, room, vms_trampoline_code, CODE_SIZE)) &&
           vms_tracee_write(thread, first->sp, &frame, sizeof frame) && vms_tracee_set_call(thread, first);
}

/* The trampoline ends where a page does, which rules out nearly every other address at no cost. */
static bool is_at(struct vms_target *target, uint64_t pc, const uint8_t *label)
{
    uint64_t room = pc - offset_of(label);
    return (room + CODE_SIZE) % 4096 == 0 && holds(target, room, vms_trampoline_code);
}

bool vms_trampoline_can_return(struct vms_target *target, const struct vms_call *call)
{
    return can_return(target, call) || is_at(target, call->pc, vms_trampoline_polled) ||
           is_at(target, call->pc, vms_trampoline_stepped);
}

enum vms_trampoline_state vms_trampoline_find(struct vms_target *target, const struct vms_call *own,
                                              struct vms_continuation *continuation)
{
    bool polled = is_at(target, own->pc, vms_trampoline_polled);
    if ((!polled && !is_at(target, own->pc, vms_trampoline_stepped)) ||
        vms_target_read(target, own->sp, continuation, sizeof *continuation) != sizeof *continuation)
        return VMS_NOT_IN_TRAMPOLINE;
    if (!polled && own->result >= 0) {
        continuation->call.result = (int64_t)((uint64_t)continuation->done + (uint64_t)own->result);
        return VMS_TRAMPOLINE_ADVANCED;
    }
    if (continuation->call.result != -VMS_RESTART_SYS)
        continuation->call.result = continuation->done ? continuation->done : -EINTR;
    return own->result > 0 || own->result == -EINTR || vms_call_will_restart(own) ? VMS_TRAMPOLINE_WAITS
                                                                                  : VMS_TRAMPOLINE_FAILED;
}

#else

bool vms_trampoline_fits(struct vms_target *target, uint64_t room)
{
    (void)target, (void)room;
    return false;
}

uint64_t vms_trampoline_room(struct vms_target *target, const struct vms_module *module)
{
    (void)target, (void)module;
    return 0;
}

bool vms_trampoline_can_return(struct vms_target *target, const struct vms_call *call)
{
    (void)target, (void)call;
    return false;
}

bool vms_trampoline_enter(struct vms_target *target, pid_t thread, uint64_t room,
                          const struct vms_continuation *continuation, struct vms_call *first)
{
    (void)target, (void)thread, (void)room, (void)continuation, (void)first;
    return false;
}

enum vms_trampoline_state vms_trampoline_find(struct vms_target *target, const struct vms_call *own,
                                              struct vms_continuation *continuation)
{
    (void)target, (void)own, (void)continuation;
    return VMS_NOT_IN_TRAMPOLINE;
}

#endif
