/* libdw follows each image's call frame information, and frame pointers where there is none. */
#include "agent/capture/unwind.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <string.h>
#include <ucontext.h>

#include "agent/recorder/abi/linux/arm64.h"
#include "common/base/text.h"

enum { WINDOW_SIZE = 16 << 10, LARGEST_VDSO = 1 << 20 };

struct vms_unwinder {
    struct vms_target *target;
    Dwfl *session;      /* NULL if libdw knows none of the images */
    uint64_t signature; /* of the images that it was told of */
    char *vdso;
    uint64_t vdso_start, vdso_end;

    /* Of the walk in progress. */
    struct vms_registers registers;
    vms_addresses *stack;
    bool used_unknown_register;
    bool begins_again; /* with other registers, beyond a frame that libdw cannot leave */
    uint64_t window_start, window_size;
    char window[WINDOW_SIZE];
};

static bool is_vdso(const struct vms_code_image *image)
{
    return vms_text_equal(image->path, "[vdso]");
}

static Elf *copy_vdso(struct vms_unwinder *unwinder, const struct vms_code_image *image)
{
    size_t size = (size_t)VMS_MIN(image->end - image->start, LARGEST_VDSO);
    if (unwinder->vdso)
        return NULL;
    unwinder->vdso = vms_alloc(1, size);
    return elf_memory(unwinder->vdso, vms_target_read(unwinder->target, image->start, unwinder->vdso, size));
}

/* libdw gets only the files that are mapped, and never looks for one by name or on a server. */
static int find_elf(Dwfl_Module *unused, void **context, const char *name, Dwarf_Addr base, char **file_name, Elf **elf)
{
    (void)unused, (void)name, (void)file_name;
    struct vms_unwinder *unwinder = *context;
    VMS_EACH(image, vms_target_known_images(unwinder->target)) {
        if (image->load_address != base)
            continue;
        if (!is_vdso(image))
            return vms_target_open_image(unwinder->target, image);
        *elf = copy_vdso(unwinder, image);
        break;
    }
    return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                              const char *file_name, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)context, (void)name, (void)base, (void)file_name, (void)link, (void)checksum, (void)found;
    return -1;
}

static pid_t list_no_threads(Dwfl *session, void *unwinder, void **thread)
{
    (void)session, (void)unwinder, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *session, pid_t id, void *unwinder, void **thread)
{
    (void)session, (void)id;
    *thread = unwinder;
    return true;
}

/* Or a value that was computed from one. libdw would take the failure that follows for the end of the stack. */
static bool is_unknown_register(struct vms_unwinder *unwinder, uint64_t value)
{
    bool is_unknown = value >> 40 == VMS_UNKNOWN_REGISTER >> 40;
    unwinder->used_unknown_register |= is_unknown;
    return is_unknown;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)session;
    struct vms_unwinder *unwinder = context;
    if (is_unknown_register(unwinder, address))
        return false;
    uint64_t skipped = address - unwinder->window_start;
    if (skipped >= unwinder->window_size || unwinder->window_size - skipped < sizeof *word) {
        /* A frame's saved registers are not read in order of address. */
        skipped = address % 256;
        unwinder->window_start = address - skipped;
        unwinder->window_size = vms_target_read(unwinder->target, address - skipped, unwinder->window, WINDOW_SIZE);
        if (unwinder->window_size < skipped + sizeof *word)
            return false;
    }
    memcpy(word, unwinder->window + skipped, sizeof *word);
    *word = vms_without_signature(*word); /* of the other saved registers only addresses matter, which it keeps */
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct vms_registers *registers = &((struct vms_unwinder *)context)->registers;
    dwfl_thread_state_register_pc(thread, registers->pc);
    return dwfl_thread_state_registers(thread, 0, (unsigned)registers->general_count, registers->general);
}

static void end_session(struct vms_unwinder *unwinder)
{
    dwfl_end(unwinder->session);
    free(unwinder->vdso);
    unwinder->session = NULL;
    unwinder->vdso = NULL;
}

static void begin_session(struct vms_unwinder *unwinder)
{
    static const Dwfl_Callbacks files = {.find_elf = find_elf, .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = list_no_threads,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    Dwfl *session = unwinder->session = dwfl_begin(&files);
    if (!session)
        return;
    VMS_EACH(image, vms_target_known_images(unwinder->target)) {
        Dwfl_Module *reported =
            image->data_end ? dwfl_report_module(session, image->path, image->load_address, image->data_end) : NULL;
        void **context;
        if (reported && dwfl_module_info(reported, &context, NULL, NULL, NULL, NULL, NULL, NULL))
            *context = unwinder;
        if (reported && is_vdso(image)) {
            unwinder->vdso_start = image->start;
            unwinder->vdso_end = image->end;
        }
    }
    if (dwfl_report_end(session, NULL, NULL) != 0 ||
        !dwfl_attach_state(session, NULL, unwinder->target->pid, &threads, unwinder))
        end_session(unwinder);
}

/* They may change whenever they are listed again. */
static void follow_images(struct vms_unwinder *unwinder)
{
    uint64_t signature = 1;
    VMS_EACH(image, vms_target_known_images(unwinder->target)) {
        uint64_t build;
        memcpy(&build, image->build_id, sizeof build);
        signature = signature * 31 + image->start + image->data_end + build;
    }
    if (signature == unwinder->signature)
        return;
    unwinder->signature = signature;
    end_session(unwinder);
    begin_session(unwinder);
}

bool vms_unwinder_create(struct vms_target *target, struct vms_unwinder **out, struct vms_error *err)
{
    if (!vms_target_can_read(target, err))
        return false;
    *out = vms_alloc(1, sizeof **out);
    (*out)->target = target;
    follow_images(*out);
    return true;
}

void vms_unwinder_destroy(struct vms_unwinder *unwinder)
{
    if (unwinder)
        end_session(unwinder);
    free(unwinder);
}

#ifdef __aarch64__

enum { FP_REGISTER = 29, LINK_REGISTER, SP_REGISTER, MOST_VDSO_FRAMES = 8 };

static bool is_in_vdso(const struct vms_unwinder *unwinder, uint64_t address)
{
    return address >= unwinder->vdso_start && address < unwinder->vdso_end;
}

static void begin_at(struct vms_unwinder *unwinder, const struct vms_registers *registers)
{
    unwinder->registers = *registers;
    if (registers->general[LINK_REGISTER] != VMS_UNKNOWN_REGISTER)
        unwinder->registers.general[LINK_REGISTER] = vms_without_signature(registers->general[LINK_REGISTER]);
}

/* Without rules libdw would go on by the frame pointer, and miss the function that the signal interrupted. */
static bool leave_signal(struct vms_unwinder *unwinder, Dwfl_Frame *frame, uint64_t address)
{
    uint64_t code;
    Dwarf_Word sp;
    ucontext_t saved;
    size_t size = offsetof(ucontext_t, uc_mcontext.pstate);
    if (!is_in_vdso(unwinder, address) ||
        vms_target_read(unwinder->target, address, &code, sizeof code) != sizeof code ||
        code != VMS_ARM64_SIGNAL_RETURN || dwfl_frame_reg(frame, SP_REGISTER, &sp) != 0 ||
        vms_target_read(unwinder->target, sp + VMS_ARM64_SIGNAL_CONTEXT, &saved, size) != size)
        return false;
    struct vms_registers registers = {.pc = saved.uc_mcontext.pc, .general_count = SP_REGISTER + 1};
    memcpy(registers.general, saved.uc_mcontext.regs, sizeof saved.uc_mcontext.regs);
    registers.general[SP_REGISTER] = saved.uc_mcontext.sp;
    begin_at(unwinder, &registers);
    return true;
}

/* The rules of the function at `pc` say how far its frame record, at `fp`, is from its stack pointer. */
static bool find_stack_pointer(Dwfl *session, uint64_t pc, uint64_t fp, uint64_t *sp)
{
    Dwarf_Addr bias;
    Dwfl_Module *module = dwfl_addrmodule(session, pc);
    Dwarf_CFI *rules = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    VMS_AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op room[3], *base, *saved;
    size_t base_count, saved_count;
    if (!rules || dwarf_cfi_addrframe(rules, pc - bias, &frame) != 0 ||
        dwarf_frame_cfa(frame, &base, &base_count) != 0 || base_count != 1 || base->atom != DW_OP_bregx ||
        dwarf_frame_register(frame, FP_REGISTER, room, &saved, &saved_count) != 0 || saved_count != 2 ||
        saved[1].atom != DW_OP_plus_uconst)
        return false;
    *sp = base->number == SP_REGISTER ? fp - saved[1].number - base->number2 : fp;
    return true;
}

/* The vdso has no rules at all, but a function of it that has a frame keeps a record: the caller's frame pointer, and
 * the return address. libdw would guess the caller's stack pointer from that, and so lose the callers beyond. */
static bool leave_vdso(struct vms_unwinder *unwinder)
{
    struct vms_registers caller = unwinder->registers;
    uint64_t *fp = &caller.general[FP_REGISTER], record[2];
    if (!is_in_vdso(unwinder, caller.pc))
        return false;
    uint64_t link = caller.general[LINK_REGISTER];
    for (int i = 0; i < MOST_VDSO_FRAMES; i++) {
        if (vms_target_read(unwinder->target, *fp, record, sizeof record) != sizeof record)
            return false;
        uint64_t saved_link = vms_without_signature(record[1]);
        if (!is_in_vdso(unwinder, link) && saved_link != link) /* the record is already the caller's */
            break;
        *fp = record[0];
        link = saved_link;
        if (!is_in_vdso(unwinder, link))
            break;
    }
    /* libdw takes the first address for one that was interrupted, and add_frame adds 1 again. */
    caller.pc = link - 1;
    if (is_in_vdso(unwinder, link) || !find_stack_pointer(unwinder->session, caller.pc, *fp, &caller.sp))
        return false;
    caller.general[SP_REGISTER] = caller.sp;
    begin_at(unwinder, &caller);
    return true;
}

#else

static void begin_at(struct vms_unwinder *unwinder, const struct vms_registers *registers)
{
    unwinder->registers = *registers;
}

/* The C library has rules for that. */
static bool leave_signal(struct vms_unwinder *unwinder, Dwfl_Frame *frame, uint64_t address)
{
    (void)unwinder, (void)frame, (void)address;
    return false;
}

/* So has the vdso. */
static bool leave_vdso(struct vms_unwinder *unwinder)
{
    (void)unwinder;
    return false;
}

#endif

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct vms_unwinder *unwinder = context;
    vms_addresses *stack = unwinder->stack;
    Dwarf_Addr address;
    bool interrupted;
    if (stack->count == VMS_DEEPEST_SAMPLE || !dwfl_frame_pc(frame, &address, &interrupted) ||
        is_unknown_register(context, address))
        return DWARF_CB_ABORT;
    bool is_signal_return = leave_signal(unwinder, frame, address);
    vms_vec_push(stack, address + (interrupted || is_signal_return));
    unwinder->begins_again = is_signal_return || (interrupted && leave_vdso(unwinder));
    return unwinder->begins_again ? DWARF_CB_ABORT : DWARF_CB_OK;
}

bool vms_unwinder_walk(struct vms_unwinder *unwinder, const struct vms_registers *registers, vms_addresses *stack)
{
    follow_images(unwinder);
    begin_at(unwinder, registers);
    unwinder->stack = stack;
    unwinder->window_size = stack->count = 0;
    bool whole;
    do {
        unwinder->used_unknown_register = unwinder->begins_again = false;
        whole = unwinder->session &&
                dwfl_getthread_frames(unwinder->session, unwinder->target->pid, add_frame, unwinder) == 0;
    } while (unwinder->begins_again);
    if (!stack->count)
        vms_vec_push(stack, registers->pc + 1);
    return whole && !unwinder->used_unknown_register;
}
