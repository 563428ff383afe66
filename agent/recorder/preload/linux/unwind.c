/* Walks the stack with one cached rule for each return address. Rules can be wrong, and guesses about code without
 * them often are, so it reads only memory that the kernel has confirmed to be readable. */
#include "agent/recorder/preload/linux/code.h"

#if VMS_CACHED_RULES

#include <ucontext.h>

#include "agent/recorder/preload/linux/kernel.h"

enum { PAGE = 4096, NEARBY = 64 << 10, LARGEST_FRAME = 64 << 20, MOST_SIGNAL_FRAMES = 64 };

struct registers {
    uintptr_t pc, sp, fp;
};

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

/* These return the caller's registers, with a pc of 0 if there is no caller. */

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

static struct registers leave_realigned(struct vms_thread *thread, struct registers at, struct vms_rule rule)
{
    uintptr_t stored = at.fp + (uintptr_t)rule.base_offset;
    if (!can_read(thread, at.sp, stored, 8) || !can_read(thread, at.sp, at.fp, 8))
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

size_t vms_os_unwind(struct vms_thread *thread, const void *hook_frame)
{
    const struct vms_code_cache *cache = vms_code_cache(thread->writer);
    if (VMS_RARELY(!cache))
        return 0;
    const struct vms_code_slot *slots = cache->slots;
    uintptr_t frame = (uintptr_t)hook_frame;
    struct registers at = {load(frame + 8), frame + 16, load(frame)};
    if (VMS_RARELY(at.sp < thread->stack_low || at.sp >= thread->stack_high))
        move_to_stack(thread, at.sp);

    size_t depth = 0, mask = cache->mask, signals = 0;
    while (vms_code_is_plausible(at.pc) && depth <= VMS_TABLE_DEEPEST_STACK) {
        struct vms_code_site site = vms_code_site(thread->writer, slots, mask, at.pc);
        depth = vms_code_push(thread->frames, depth, site);
        if (!VMS_RARELY(site.rule.kind > VMS_RULE_FROM_FP))
            at = leave_ordinary(thread, at, site.rule);
        else if (site.rule.kind == VMS_RULE_INDIRECT)
            at = leave_realigned(thread, at, site.rule);
        else if (site.rule.kind == VMS_RULE_SIGNAL && signals++ < MOST_SIGNAL_FRAMES)
            at = leave_signal(thread, at);
        else
            break;
    }
    return depth;
}

#endif
