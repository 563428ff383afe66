/* Code for macOS keeps frame pointers. Only a function that calls no other may have no frame, as system calls have
 * none, and following frame pointers from there would skip its caller. Its image's unwind table tells. */
#include "agent/capture/unwind.h"

#include "agent/capture/darwin/compact_unwind.h"
#include "agent/platform/darwin/images.h"
#include "common/symbols/ranges.h"

enum { ARM64_FP = 29, ARM64_LR = 30, X86_64_FP = 6 };
enum { MODE_SHIFT = 24, MODE_MASK = 0xf, NO_INFORMATION = 0, FRAMELESS = 2, X86_64_SIZE_SHIFT = 16 };
enum { HAS_FRAME = 1 << MODE_SHIFT };

struct vms_unwinder {
    struct vms_target *target;
    struct vms_loaded_images images;
    vms_ranges code;          /* to indices in `images` */
    struct vms_map encodings; /* by instruction, plus 1 */
};

bool vms_unwinder_create(struct vms_target *target, struct vms_unwinder **out, struct vms_error *err)
{
    if (!vms_target_can_read(target, err))
        return false;
    struct vms_unwinder *unwinder = *out = vms_alloc(1, sizeof **out);
    struct vms_error ignored = {0}; /* frame pointers do without */
    unwinder->target = target;
    vms_loaded_images_read(target, &unwinder->images, &ignored);
    VMS_EACH(image, &unwinder->images.all)
        vms_ranges_add(&unwinder->code, image->address, vms_add(image->address, image->macho.text_size),
                       (uint64_t)(image - unwinder->images.all.items));
    vms_ranges_sort(&unwinder->code);
    return true;
}

void vms_unwinder_destroy(struct vms_unwinder *unwinder)
{
    if (!unwinder)
        return;
    vms_loaded_images_deinit(&unwinder->images);
    vms_vec_deinit(&unwinder->code);
    vms_map_deinit(&unwinder->encodings);
    free(unwinder);
}

static uint32_t encoding_at(struct vms_unwinder *unwinder, uint64_t pc)
{
    const struct vms_range *range = vms_ranges_find(&unwinder->code, pc);
    if (!range)
        return HAS_FRAME;
    uint64_t *known = vms_map_at(&unwinder->encodings, pc);
    if (!*known) {
        const struct vms_macho *macho = &unwinder->images.all.items[range->value].macho;
        struct vms_reader table = vms_macho_section_bytes(macho, "__TEXT", "__unwind_info");
        uint32_t encoding;
        bool found = vms_compact_unwind_find(&table, (uint32_t)(pc - range->start), &encoding);
        *known = (uint64_t)(found ? encoding : HAS_FRAME) + 1;
    }
    return (uint32_t)(*known - 1);
}

/* 0 if the innermost function has a frame. */
static uint64_t frameless_return_address(struct vms_unwinder *unwinder, const struct vms_registers *registers)
{
    uint32_t encoding = encoding_at(unwinder, registers->pc), mode = encoding >> MODE_SHIFT & MODE_MASK;
    if (mode != NO_INFORMATION && mode != FRAMELESS)
        return 0;
    uint64_t address = registers->general[ARM64_LR];
    if (registers->general_count <= ARM64_LR) {
        uint64_t words = mode == FRAMELESS ? (uint8_t)(encoding >> X86_64_SIZE_SHIFT) : 1;
        if (!vms_target_read(unwinder->target, registers->sp + (words - 1) * sizeof address, &address, sizeof address))
            return 0;
    }
    return vms_ranges_find(&unwinder->code, address) ? address : 0;
}

bool vms_unwinder_walk(struct vms_unwinder *unwinder, const struct vms_registers *registers, vms_addresses *stack)
{
    uint64_t caller = frameless_return_address(unwinder, registers);
    stack->count = 0;
    vms_vec_push(stack, registers->pc + 1);
    if (caller)
        vms_vec_push(stack, caller);

    uint64_t frame = registers->general[registers->general_count > ARM64_LR ? ARM64_FP : X86_64_FP];
    for (uint64_t lowest = registers->sp; frame;) {
        struct {
            uint64_t outer, return_address;
        } record;
        if (frame < lowest || frame % sizeof frame || stack->count == VMS_DEEPEST_SAMPLE ||
            vms_target_read(unwinder->target, frame, &record, sizeof record) != sizeof record)
            return false;
        /* Code that the table does not describe may have made a frame after all. */
        uint64_t address = vms_plain_address(record.return_address);
        if (address && address != caller)
            vms_vec_push(stack, address);
        caller = 0;
        lowest = frame + sizeof record;
        frame = vms_plain_address(record.outer); /* Swift marks the frames of async functions in its top bits */
    }
    return true;
}
