/* Walks the stack with one cached rule for each return address. Rules can be wrong, and guesses about code without
 * them often are, so it reads only memory that the kernel has confirmed to be readable. */
#include "agent/recorder/library/linux/code.h"

#if VMS_CACHED_RULES

#include <ucontext.h>

#include "agent/recorder/abi/linux/arm64.h"
#include "agent/recorder/library/linux/kernel.h"

enum { PAGE = 4096, NEARBY = 64 << 10, LARGEST_FRAME = 64 << 20, MOST_SIGNAL_FRAMES = 64 };

static uintptr_t load(uintptr_t address)
{
    uintptr_t value;
    __builtin_memcpy(&value, (const void *)address, sizeof value);
    return value;
}

/* The known range grows down with the stack, and starts afresh on another one, such as a coroutine's. */
VMS_SLOW_PATH static void move_to_stack(struct vms_thread *thread, uintptr_t sp)
{
    uintptr_t page = sp & -(uintptr_t)PAGE;
    while (page < thread->stack_low && thread->stack_low - page <= NEARBY &&
           vms_kernel_can_read(thread->stack_low - PAGE))
        thread->stack_low -= PAGE;
    if (sp < thread->stack_low || sp >= thread->stack_high)
        thread->stack_low = thread->stack_high = page;
}

VMS_SLOW_PATH static bool extend_stack(struct vms_thread *thread, uintptr_t end)
{
    if (end - thread->stack_high > LARGEST_FRAME)
        return false;
    while (thread->stack_high < end && vms_kernel_can_read(thread->stack_high))
        thread->stack_high += PAGE;
    return thread->stack_high >= end;
}

/* Whether `size` bytes at the address are on the stack, at or above its pointer. */
static bool can_read(struct vms_thread *thread, uintptr_t sp, uintptr_t address, size_t size)
{
    uintptr_t end = address + size;
    return address >= sp && end > address && (end <= thread->stack_high || extend_stack(thread, end));
}

/* The functions that leave a frame return the caller's registers, with a pc of 0 if there is no caller. */

#ifdef __aarch64__

struct registers {
    uintptr_t pc, sp, fp;
    uintptr_t link; /* known only in the innermost frame and in one that a signal interrupted; otherwise 0 */
    bool sp_is_low; /* after code without rules, whose frame may reach higher than its record */
};

/* A frame pointer does not tell where a hook's frame ends, so the walk begins here and passes our own frames. */
static inline __attribute__((always_inline)) struct registers first_registers(const void *hook_frame)
{
    (void)hook_frame;
    register uintptr_t pc __asm__("x0"), sp __asm__("x1"), fp __asm__("x2"), link __asm__("x3");
    __asm__ volatile("mov %1, sp; mov %2, x29; mov %3, x30; adr %0, . + 4" : "=r"(pc), "=r"(sp), "=r"(fp), "=r"(link));
    return (struct registers){pc, sp, fp, link, false};
}

static struct registers leave_signal(struct vms_thread *thread, struct registers at)
{
    uintptr_t context = at.sp + VMS_ARM64_SIGNAL_CONTEXT;
    if (at.sp_is_low || !can_read(thread, at.sp, context, offsetof(ucontext_t, uc_mcontext.pstate)))
        return (struct registers){0};
    const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
    /* Frames are return addresses, which are looked up one byte earlier. */
    struct registers caller = {saved->pc + 1, saved->sp, saved->regs[29], saved->regs[30], false};
    move_to_stack(thread, caller.sp);
    return caller;
}

static struct registers leave_irregular(struct vms_thread *thread, struct registers at, struct vms_rule rule)
{
    if (rule.kind != VMS_RULE_RECORD || !can_read(thread, at.sp, at.fp, 16))
        return (struct registers){0};
    return (struct registers){vms_without_signature(load(at.fp + 8)), at.fp + 16, load(at.fp), 0, true};
}

static struct registers leave_ordinary(struct vms_thread *thread, struct registers at, struct vms_rule rule)
{
    uintptr_t base = at.sp + (uintptr_t)rule.base_offset;
    if (VMS_RARELY(rule.kind == VMS_RULE_FROM_FP || at.sp_is_low)) {
        if (rule.kind == VMS_RULE_FROM_FP)
            base = at.fp + (uintptr_t)rule.base_offset;
        else if (rule.saved_fp && rule.saved_return == rule.saved_fp + 8) /* the frame pointer points to this pair */
            base = at.fp - (uintptr_t)rule.saved_fp;
        else
            return (struct registers){0};
        if (base < at.sp || base - at.sp < (uintptr_t)-rule.saved_fp || base - at.sp < (uintptr_t)-rule.saved_return)
            return (struct registers){0};
    }
    if (VMS_RARELY(base > thread->stack_high) && !extend_stack(thread, base))
        return (struct registers){0};
    uintptr_t link = rule.saved_return ? load(base + (uintptr_t)rule.saved_return) : at.link;
    uintptr_t fp = rule.saved_fp ? load(base + (uintptr_t)rule.saved_fp) : at.fp;
    return (struct registers){vms_without_signature(link), base, fp, 0, false};
}

#else

struct registers {
    uintptr_t pc, sp, fp;
};

static struct registers first_registers(const void *hook_frame)
{
    uintptr_t frame = (uintptr_t)hook_frame;
    return (struct registers){load(frame + 8), frame + 16, load(frame)};
}

static struct registers leave_signal(struct vms_thread *thread, struct registers at)
{
    if (!can_read(thread, at.sp, at.sp, offsetof(ucontext_t, uc_mcontext.fpregs)))
        return (struct registers){0};
    const greg_t *saved = ((const ucontext_t *)at.sp)->uc_mcontext.gregs;
    /* Frames are return addresses, which are looked up one byte earlier. */
    struct registers caller = {(uintptr_t)saved[REG_RIP] + 1, (uintptr_t)saved[REG_RSP], (uintptr_t)saved[REG_RBP]};
    move_to_stack(thread, caller.sp);
    return caller;
}

static struct registers leave_irregular(struct vms_thread *thread, struct registers at, struct vms_rule rule)
{
    uintptr_t stored = at.fp + (uintptr_t)rule.base_offset;
    if (rule.kind != VMS_RULE_INDIRECT || !can_read(thread, at.sp, stored, 8) || !can_read(thread, at.sp, at.fp, 8))
        return (struct registers){0};
    uintptr_t base = load(stored);
    if (!can_read(thread, at.sp, base - 8, 8))
        return (struct registers){0};
    return (struct registers){load(base - 8), base, load(at.fp)};
}

static struct registers leave_ordinary(struct vms_thread *thread, struct registers at, struct vms_rule rule)
{
    uintptr_t base = at.sp + (uintptr_t)rule.base_offset;
    if (VMS_RARELY(rule.kind == VMS_RULE_FROM_FP)) {
        base = at.fp + (uintptr_t)rule.base_offset;
        if (VMS_RARELY(base <= at.sp || base - at.sp < 8 || base - at.sp < (uintptr_t)-rule.saved_fp))
            return (struct registers){0};
    }
    if (VMS_RARELY(base > thread->stack_high) && !extend_stack(thread, base))
        return (struct registers){0};
    return (struct registers){load(base - 8), base, rule.saved_fp ? load(base + (uintptr_t)rule.saved_fp) : at.fp};
}

#endif

size_t vms_os_unwind(struct vms_thread *thread, const void *hook_frame)
{
    const struct vms_code_cache *cache = vms_code_cache(thread->writer);
    if (VMS_RARELY(!cache))
        return 0;
    const struct vms_code_slot *slots = cache->slots;
    struct registers at = first_registers(hook_frame);
    if (VMS_RARELY(at.sp < thread->stack_low || at.sp >= thread->stack_high))
        move_to_stack(thread, at.sp);

    size_t depth = 0, mask = cache->mask, signals = 0;
    while (vms_code_is_plausible(at.pc) && depth <= VMS_TABLE_DEEPEST_STACK) {
        struct vms_code_site site = vms_code_site(thread->writer, slots, mask, at.pc);
        depth = vms_code_push(thread->frames, depth, site);
        if (!VMS_RARELY(site.rule.kind > VMS_RULE_FROM_FP))
            at = leave_ordinary(thread, at, site.rule);
        else if (site.rule.kind != VMS_RULE_SIGNAL)
            at = leave_irregular(thread, at, site.rule);
        else if (signals++ < MOST_SIGNAL_FRAMES)
            at = leave_signal(thread, at);
        else
            break;
    }
    return depth;
}

#endif
