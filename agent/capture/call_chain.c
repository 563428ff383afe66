#include "agent/capture/call_chain.h"

#include "agent/capture/roots.h"
#include "agent/capture/state.h"

enum { ARM64_LR = 30, WORDS_AT_A_TIME = 1024, LARGEST_STACK = 64 << 20 };
/* The bits above hold a signature on arm64. */
#define ADDRESS_MASK ((UINT64_C(1) << 47) - 1)

void vms_call_chains_init(struct vms_call_chains *chains, struct vms_capture *capture)
{
    chains->capture = capture;
    vms_unwinder_create(capture->target, &chains->unwinder, &(struct vms_error){0});
}

void vms_call_chains_deinit(struct vms_call_chains *chains)
{
    vms_unwinder_destroy(chains->unwinder);
    vms_map_deinit(&chains->call_sites);
    *chains = (struct vms_call_chains){0};
}

static bool is_arm64(const struct vms_registers *registers)
{
    return registers->general_count > ARM64_LR;
}

/* BL, or BLR with or without authentication. */
static bool ends_with_arm64_call(uint64_t code)
{
    uint32_t instruction = (uint32_t)(code >> 32);
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

/* E8 with a distance, or FF /2 with an operand of one to six bytes. */
static bool ends_with_x86_call(uint64_t code)
{
    for (int length = 2; length <= 7; length++) {
        uint64_t instruction = code >> 8 * (8 - length);
        if ((instruction & 0x38ff) == 0x10ff || (length == 5 && (instruction & 0xff) == 0xe8))
            return true;
    }
    return false;
}

/* A coroutine's first function returns to an address that no call left there. Unwinding can go on beyond it all the
 * same, through a frame pointer that its creator left in a register. */
static bool follows_call(struct vms_call_chains *chains, const struct vms_registers *registers, uint64_t address)
{
    uint64_t *known = vms_map_at(&chains->call_sites, address), code;
    if (!*known)
        *known =
            1U + (vms_target_read(chains->capture->target, address - sizeof code, &code, sizeof code) == sizeof code &&
                  (is_arm64(registers) ? ends_with_arm64_call(code) : ends_with_x86_call(code)));
    return *known > 1;
}

static bool is_same_address(uint64_t word, uint64_t address)
{
    return ((word ^ address) & ADDRESS_MASK) == 0;
}

/* Looks for each return address in turn, from the stack pointer up. */
static bool frames_ascend(struct vms_call_chains *chains, const struct vms_registers *registers,
                          const vms_addresses *stack)
{
    size_t next = 1;
    if (next < stack->count && is_arm64(registers) &&
        (is_same_address(registers->general[ARM64_LR], stack->items[next]) ||
         is_same_address(registers->general[ARM64_LR], stack->items[next] - 1))) /* in a signal's handler */
        next++;
    uint64_t words[WORDS_AT_A_TIME];
    for (uint64_t offset = 0; next < stack->count && offset < LARGEST_STACK; offset += sizeof words) {
        size_t count =
            vms_target_read(chains->capture->target, registers->sp + offset, words, sizeof words) / sizeof *words;
        for (size_t i = 0; i < count && next < stack->count; i++) {
            bool was_interrupted = is_same_address(words[i], stack->items[next] - 1);
            next += was_interrupted || (is_same_address(words[i], stack->items[next]) &&
                                        follows_call(chains, registers, stack->items[next]));
        }
        if (count < WORDS_AT_A_TIME)
            break;
    }
    return next == stack->count;
}

bool vms_call_chain_is_unbroken(struct vms_call_chains *chains, uint64_t thread, const struct vms_registers *registers)
{
    VMS_AUTO_VEC vms_addresses stack = {0};
    if (!chains->unwinder || !vms_unwinder_walk(chains->unwinder, registers, &stack))
        return false;
    uint64_t outermost = stack.items[stack.count - 1];
    const struct vms_captured_image *image = vms_loaded_image(chains->capture->state, outermost);
    return image && image->code.path &&
           vms_target_starts_thread(chains->capture->target, thread, &image->code, outermost) &&
           frames_ascend(chains, registers, &stack);
}
