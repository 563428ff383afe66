/* The formats are those of DWARF's call frame information and the Linux Standard Base's exception frames. */
#include "agent/recorder/library/linux/cfi.h"

#include <dwarf.h>
#include <stdbool.h>
#include <string.h>

#include "agent/recorder/abi/linux/arm64.h"
#include "agent/recorder/library/linux/kernel.h"

#ifdef __aarch64__
enum { FP_REGISTER = 29, RETURN_REGISTER = 30, SP_REGISTER = 31 };
#else
enum { FP_REGISTER = 6, SP_REGISTER = 7, RETURN_REGISTER = 16 };
#endif

enum { NO_REGISTER = 255, REMEMBERED_ROWS = 8 };
/* For a return address that is neither on the stack nor in its own register. */
enum { LOST = 1 };
/* These say that the return address is signed from here on, or no longer. The unwinder clears a signature anyway. */
enum { TOGGLE_SIGNING_WITH_PC = 0x2c, TOGGLE_SIGNING = 0x2d };

struct cursor {
    const uint8_t *at, *end;
};

/* What a common information entry says about its functions. */
struct common {
    uint64_t code_factor;
    int64_t data_factor;
    uint8_t pointer_encoding;
    bool has_augmentation, is_signal;
    struct cursor instructions;
};

/* The state at one address. Offsets of saved registers are from the base, and 0 if they are not saved so. */
struct row {
    uint64_t base_register;
    int64_t base_offset, saved_fp, saved_return;
    bool indirect;
};

struct machine {
    const struct common *common;
    uintptr_t location;
    struct row row, initial, remembered[REMEMBERED_ROWS];
    unsigned depth;
};

static uint64_t read_fixed(struct cursor *in, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, in->at, size);
    in->at += size;
    return value;
}

static uint64_t read_leb(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(struct cursor *in)
{
    return read_leb(in, false);
}

static int64_t read_signed(struct cursor *in)
{
    return (int64_t)read_leb(in, true);
}

/* Without the base that the encoding may ask for. */
static uint64_t read_encoded(struct cursor *in, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return read_leb(in, encoding & DW_EH_PE_signed);
    case DW_EH_PE_udata2:
        return read_fixed(in, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)read_fixed(in, 2);
    case DW_EH_PE_udata4:
        return read_fixed(in, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_fixed(in, 4);
    default:
        return read_fixed(in, 8);
    }
}

static struct cursor read_block(struct cursor *in)
{
    uint64_t size = read_unsigned(in);
    in->at += size;
    return (struct cursor){in->at - size, in->at};
}

/* The description of the last function that starts at or before the address, from the sorted index; or NULL. */
static const uint8_t *find_function(const uint8_t *index, uintptr_t address, uintptr_t *start)
{
    if (!index || index[0] != 1 || index[2] == DW_EH_PE_omit || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    struct cursor in = {.at = index + 4};
    read_encoded(&in, index[1]);
    size_t low = 0, high = read_encoded(&in, index[2]);
    const struct {
        int32_t start, description;
    } *rows = (const void *)in.at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)(index + rows[middle].start) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    *start = (uintptr_t)(index + rows[low - 1].start);
    return index + rows[low - 1].description;
}

static bool open_entry(const uint8_t *entry, struct cursor *in)
{
    in->at = entry;
    uint64_t length = read_fixed(in, 4);
    in->end = in->at + length;
    return length && length != UINT32_MAX;
}

static bool read_common(const uint8_t *entry, struct common *out)
{
    struct cursor in;
    if (!open_entry(entry, &in) || read_fixed(&in, 4) != 0)
        return false;
    uint64_t version = read_fixed(&in, 1);
    const char *letters = (const char *)in.at;
    in.at += strlen(letters) + 1;
    *out = (struct common){.has_augmentation = *letters == 'z'};
    out->code_factor = read_unsigned(&in);
    out->data_factor = read_signed(&in);
    if (version > 3 || read_unsigned(&in) != RETURN_REGISTER || (*letters && !out->has_augmentation))
        return false;
    for (struct cursor data = out->has_augmentation ? read_block(&in) : in; *letters; letters++) {
        if (*letters == 'R')
            out->pointer_encoding = *data.at++;
        else if (*letters == 'L')
            data.at++;
        else if (*letters == 'P')
            read_encoded(&data, (uint8_t)read_fixed(&data, 1));
        else if (*letters == 'S')
            out->is_signal = true;
    }
    out->instructions = in;
    return true;
}

static void save_register(struct row *row, uint64_t number, int64_t offset)
{
    if (number == FP_REGISTER)
        row->saved_fp = offset;
    else if (number == RETURN_REGISTER)
        row->saved_return = offset;
}

static void restore_register(struct machine *machine, uint64_t number)
{
    const struct row *initial = &machine->initial;
    save_register(&machine->row, number, number == FP_REGISTER ? initial->saved_fp : initial->saved_return);
}

/* Compilers use one expression for the base: a load from near the frame pointer. */
static void define_base_by_expression(struct row *row, struct cursor expression)
{
    row->base_register = NO_REGISTER;
    if (read_fixed(&expression, 1) != DW_OP_breg0 + FP_REGISTER)
        return;
    row->base_offset = read_signed(&expression);
    row->indirect = expression.at + 1 == expression.end && *expression.at == DW_OP_deref;
    if (row->indirect)
        row->base_register = FP_REGISTER;
}

static bool change_base(struct machine *machine, uint8_t operation, struct cursor *in)
{
    struct row *row = &machine->row;
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_register) {
        row->base_register = read_unsigned(in);
        row->indirect = false;
    }
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        row->base_offset = (int64_t)read_unsigned(in);
    else if (operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf)
        row->base_offset = read_signed(in) * machine->common->data_factor;
    else if (operation == DW_CFA_def_cfa_expression)
        define_base_by_expression(row, read_block(in));
    else
        return operation == DW_CFA_def_cfa_register;
    return true;
}

static bool change_register(struct machine *machine, uint8_t operation, struct cursor *in)
{
    uint64_t number = read_unsigned(in);
    int64_t offset = number == RETURN_REGISTER && operation != DW_CFA_same_value ? LOST : 0;
    switch (operation) {
    case DW_CFA_restore_extended:
        restore_register(machine, number);
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        offset = (int64_t)read_leb(in, operation == DW_CFA_offset_extended_sf) * machine->common->data_factor;
        break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        read_unsigned(in);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        read_block(in);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        break;
    default:
        return false;
    }
    save_register(&machine->row, number, offset);
    return true;
}

static bool execute_extended(struct machine *machine, uint8_t operation, struct cursor *in)
{
    switch (operation) {
    case DW_CFA_nop:
    case TOGGLE_SIGNING:
    case TOGGLE_SIGNING_WITH_PC:
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            read_fixed(in, (size_t)1 << (operation - DW_CFA_advance_loc1)) * machine->common->code_factor;
        return true;
    case DW_CFA_remember_state:
        if (machine->depth == REMEMBERED_ROWS)
            return false;
        machine->remembered[machine->depth++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (!machine->depth)
            return false;
        machine->row = machine->remembered[--machine->depth];
        return true;
    case DW_CFA_GNU_args_size:
        read_unsigned(in);
        return true;
    default:
        return change_base(machine, operation, in) || change_register(machine, operation, in);
    }
}

static bool execute(struct machine *machine, struct cursor in, uintptr_t address)
{
    while (in.at < in.end && machine->location <= address) {
        uint8_t operation = *in.at++, operand = operation & 0x3f;
        if ((operation & 0xc0) == DW_CFA_advance_loc)
            machine->location += operand * machine->common->code_factor;
        else if ((operation & 0xc0) == DW_CFA_offset)
            save_register(&machine->row, operand, (int64_t)read_unsigned(&in) * machine->common->data_factor);
        else if ((operation & 0xc0) == DW_CFA_restore)
            restore_register(machine, operand);
        else if (!execute_extended(machine, operation, &in))
            return false;
    }
    return true;
}

#ifdef __aarch64__

static bool is_signal_return(uintptr_t address)
{
    uint64_t code = 0;
    if (vms_kernel_can_read(address) && vms_kernel_can_read(address + sizeof code - 1))
        memcpy(&code, (const void *)address, sizeof code);
    return code == VMS_ARM64_SIGNAL_RETURN;
}

static bool is_below_base(int64_t offset)
{
    return offset == 0 || (offset <= -8 && offset > INT32_MIN);
}

static struct vms_rule rule_of(const struct row *row)
{
    struct vms_rule rule = {(int32_t)row->base_offset, (int32_t)row->saved_fp, (int32_t)row->saved_return,
                            .kind = VMS_RULE_FROM_SP};
    if (rule.base_offset != row->base_offset || !is_below_base(row->saved_fp) || !is_below_base(row->saved_return))
        return (struct vms_rule){.kind = VMS_RULE_LAST};
    if (row->base_register == FP_REGISTER && !row->indirect)
        rule.kind = VMS_RULE_FROM_FP;
    else if (row->base_register != SP_REGISTER || rule.base_offset < 0) /* as in a frame with SVE's vectors */
        return VMS_FRAME_POINTER_RULE;
    /* In an epilogue they have been restored already, from what is now beyond the stack's end. */
    if (rule.kind == VMS_RULE_FROM_SP && -rule.saved_fp > rule.base_offset)
        rule.saved_fp = 0;
    if (rule.kind == VMS_RULE_FROM_SP && -rule.saved_return > rule.base_offset)
        rule.saved_return = 0;
    return rule;
}

#else

/* Its rules say so. */
static bool is_signal_return(uintptr_t address)
{
    (void)address;
    return false;
}

static struct vms_rule rule_of(const struct row *row)
{
    struct vms_rule rule = {.base_offset = (int32_t)row->base_offset, .saved_fp = (int16_t)row->saved_fp};
    bool fits = rule.base_offset == row->base_offset && rule.saved_fp == row->saved_fp && row->saved_fp <= 0 &&
                row->saved_return == -8;
    if (fits && row->base_register == FP_REGISTER)
        rule.kind = row->indirect ? VMS_RULE_INDIRECT : VMS_RULE_FROM_FP;
    else if (fits && row->base_register == SP_REGISTER && row->base_offset >= 8)
        rule.kind = VMS_RULE_FROM_SP;
    else
        rule.kind = VMS_RULE_LAST;
    /* In an epilogue the register has been restored already, from what is now beyond the stack's end. */
    if (rule.kind == VMS_RULE_FROM_SP && -rule.saved_fp > rule.base_offset)
        rule.saved_fp = 0;
    return rule;
}

#endif

struct vms_rule vms_cfi_rule(const uint8_t *index, uintptr_t address)
{
    const struct vms_rule last = {.kind = VMS_RULE_LAST};
    static struct common common; /* these are too large for a coroutine's stack */
    static struct machine machine;
    if (is_signal_return(address + 1))
        return (struct vms_rule){.kind = VMS_RULE_SIGNAL};
    memset(&machine, 0, sizeof machine);
    machine.common = &common;
    struct cursor in;
    const uint8_t *function = find_function(index, address, &machine.location);
    if (!function || !open_entry(function, &in))
        return VMS_FRAME_POINTER_RULE;
    const uint8_t *link = in.at;
    if (!read_common(link - read_fixed(&in, 4), &common))
        return last;
    read_encoded(&in, common.pointer_encoding);
    if (address - machine.location >= read_encoded(&in, common.pointer_encoding))
        return VMS_FRAME_POINTER_RULE;
    if (common.is_signal)
        return (struct vms_rule){.kind = VMS_RULE_SIGNAL};
    if (common.has_augmentation)
        read_block(&in);
    if (!execute(&machine, common.instructions, address))
        return last;
    machine.initial = machine.row;
    return execute(&machine, in, address) ? rule_of(&machine.row) : last;
}
