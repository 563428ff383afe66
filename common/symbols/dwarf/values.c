/* The forms in which DWARF stores a value. */
#include "common/symbols/dwarf/unit.h"

enum {
    FORM_STRING = 0x08,
    FORM_STRP = 0x0e,
    FORM_REF_ADDR = 0x10,
    FORM_INDIRECT = 0x16,
    FORM_DATA16 = 0x1e,
    FORM_LINE_STRP = 0x1f,
    FORM_GNU_REF_ALT = 0x1f20,
    FORM_STRP_SUP = 0x1d,
    FORM_GNU_STRP_ALT = 0x1f21,
};

/* Widths other than a count of bytes. */
enum { NO_BYTES = 9, ULEB, SLEB, OFFSET, ADDRESS };

static const struct form {
    uint8_t width; /* 0 for a form that is not in the table */
    uint8_t kind;
    bool is_length; /* of a block that follows */
} forms[] = {
    [0x01] = {ADDRESS, VMS_DWARF_ADDRESS, false},    /* addr */
    [0x03] = {2, VMS_DWARF_ABSENT, true},            /* block2 */
    [0x04] = {4, VMS_DWARF_ABSENT, true},            /* block4 */
    [0x05] = {2, VMS_DWARF_NUMBER, false},           /* data2 */
    [0x06] = {4, VMS_DWARF_NUMBER, false},           /* data4 */
    [0x07] = {8, VMS_DWARF_NUMBER, false},           /* data8 */
    [0x09] = {ULEB, VMS_DWARF_ABSENT, true},         /* block */
    [0x0a] = {1, VMS_DWARF_ABSENT, true},            /* block1 */
    [0x0b] = {1, VMS_DWARF_NUMBER, false},           /* data1 */
    [0x0c] = {1, VMS_DWARF_NUMBER, false},           /* flag */
    [0x0d] = {SLEB, VMS_DWARF_NUMBER, false},        /* sdata */
    [0x0f] = {ULEB, VMS_DWARF_NUMBER, false},        /* udata */
    [0x11] = {1, VMS_DWARF_REFERENCE, false},        /* ref1 */
    [0x12] = {2, VMS_DWARF_REFERENCE, false},        /* ref2 */
    [0x13] = {4, VMS_DWARF_REFERENCE, false},        /* ref4 */
    [0x14] = {8, VMS_DWARF_REFERENCE, false},        /* ref8 */
    [0x15] = {ULEB, VMS_DWARF_REFERENCE, false},     /* ref_udata */
    [0x17] = {OFFSET, VMS_DWARF_NUMBER, false},      /* sec_offset */
    [0x18] = {ULEB, VMS_DWARF_ABSENT, true},         /* exprloc */
    [0x19] = {NO_BYTES, VMS_DWARF_ABSENT, false},    /* flag_present */
    [0x1a] = {ULEB, VMS_DWARF_TEXT_INDEX, false},    /* strx */
    [0x1b] = {ULEB, VMS_DWARF_ADDRESS_INDEX, false}, /* addrx */
    [0x1c] = {4, VMS_DWARF_ABSENT, false},           /* ref_sup4 */
    [0x1d] = {OFFSET, VMS_DWARF_ABSENT, false},      /* strp_sup */
    [0x20] = {8, VMS_DWARF_ABSENT, false},           /* ref_sig8 */
    [0x22] = {ULEB, VMS_DWARF_ABSENT, false},        /* loclistx */
    [0x23] = {ULEB, VMS_DWARF_LIST_INDEX, false},    /* rnglistx */
    [0x24] = {8, VMS_DWARF_ABSENT, false},           /* ref_sup8 */
    [0x25] = {1, VMS_DWARF_TEXT_INDEX, false},       /* strx1 to strx4 */
    [0x26] = {2, VMS_DWARF_TEXT_INDEX, false},
    [0x27] = {3, VMS_DWARF_TEXT_INDEX, false},
    [0x28] = {4, VMS_DWARF_TEXT_INDEX, false},
    [0x29] = {1, VMS_DWARF_ADDRESS_INDEX, false}, /* addrx1 to addrx4 */
    [0x2a] = {2, VMS_DWARF_ADDRESS_INDEX, false},
    [0x2b] = {3, VMS_DWARF_ADDRESS_INDEX, false},
    [0x2c] = {4, VMS_DWARF_ADDRESS_INDEX, false},
};

struct vms_cursor vms_dwarf_take_block(struct vms_cursor *section, struct vms_dwarf_format *format)
{
    uint64_t length = vms_cursor_number(section, 4);
    format->offset_size = length == UINT32_MAX ? 8 : 4;
    struct vms_cursor block = vms_cursor_take(section, length == UINT32_MAX ? vms_cursor_number(section, 8) : length);
    format->version = vms_cursor_number(&block, 2);
    if (format->version < 2 || format->version > 5)
        vms_cursor_fail(&block);
    return block;
}

static uint64_t take_number(const struct vms_dwarf_format *format, struct vms_cursor *cursor, unsigned width)
{
    switch (width) {
    case NO_BYTES:
        return 0;
    case ULEB:
        return vms_cursor_uleb(cursor);
    case SLEB:
        return vms_cursor_sleb(cursor);
    case OFFSET:
        return vms_cursor_number(cursor, format->offset_size);
    case ADDRESS:
        return vms_cursor_number(cursor, format->address_size);
    default:
        return vms_cursor_number(cursor, width);
    }
}

static struct vms_dwarf_value text_at(const struct vms_buffer *section, uint64_t offset)
{
    /* Sections end in a NUL of our own, which saves measuring every text that is passed. */
    return (struct vms_dwarf_value){VMS_DWARF_TEXT, .text = offset < section->size ? section->data + offset : NULL};
}

struct vms_dwarf_value vms_dwarf_take_value(const struct vms_dwarf_unit *unit, const struct vms_dwarf_format *format,
                                            struct vms_cursor *cursor, uint64_t form)
{
    struct vms_dwarf_value value = {0};
    if (form == FORM_INDIRECT)
        form = vms_cursor_uleb(cursor);
    if (form == FORM_GNU_REF_ALT || form == FORM_GNU_STRP_ALT) /* each an offset in another file */
        form = FORM_STRP_SUP;
    if (form < VMS_COUNT(forms) && forms[form].width) {
        value.kind = forms[form].kind;
        value.number = take_number(format, cursor, forms[form].width);
        if (forms[form].is_length)
            vms_cursor_take(cursor, value.number);
        if (value.kind == VMS_DWARF_REFERENCE)
            value.number += unit->start;
    } else if (form == FORM_STRING) {
        value = (struct vms_dwarf_value){VMS_DWARF_TEXT, .text = vms_cursor_text(cursor)};
    } else if (form == FORM_STRP || form == FORM_LINE_STRP) {
        value = text_at(form == FORM_STRP ? &unit->dwarf->str : &unit->dwarf->line_str,
                        take_number(format, cursor, OFFSET));
    } else if (form == FORM_REF_ADDR) {
        value.kind = VMS_DWARF_REFERENCE;
        value.number = take_number(format, cursor, format->version == 2 ? ADDRESS : OFFSET);
    } else if (form == FORM_DATA16) {
        vms_cursor_take(cursor, 16);
    } else {
        vms_cursor_fail(cursor);
    }
    return value;
}

uint64_t vms_dwarf_indexed(const struct vms_buffer *section, uint64_t base, uint64_t index, uint64_t size)
{
    struct vms_cursor entry = vms_cursor_in(section, base + index * size);
    uint64_t value = vms_cursor_number(&entry, size);
    return entry.failed ? UINT64_MAX : value;
}

const char *vms_dwarf_text(const struct vms_dwarf_unit *unit, struct vms_dwarf_value value)
{
    const struct vms_dwarf *dwarf = unit->dwarf;
    if (value.kind == VMS_DWARF_TEXT_INDEX)
        value = text_at(&dwarf->str, vms_dwarf_indexed(&dwarf->str_offsets, unit->text_base, value.number,
                                                       unit->format.offset_size));
    return value.text;
}

uint64_t vms_dwarf_address(const struct vms_dwarf_unit *unit, struct vms_dwarf_value value)
{
    if (value.kind == VMS_DWARF_ADDRESS_INDEX)
        return vms_dwarf_indexed(&unit->dwarf->addr, unit->address_base, value.number, unit->format.address_size);
    return value.kind == VMS_DWARF_ADDRESS ? value.number : 0;
}
