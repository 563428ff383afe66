/* What the parts of the DWARF reader share. */
#pragma once

#include "common/symbols/cursor.h"
#include "common/symbols/table.h"

struct vms_dwarf {
    struct vms_buffer info, abbrev, line, str, line_str, str_offsets, addr, ranges, rnglists;
    struct vms_map abbreviations; /* from a table's offset << 32 | a code to the offset of its definition */
    struct vms_arena arena;
};

/* How numbers are laid out in a unit or in a line table. */
struct vms_dwarf_format {
    uint64_t version, offset_size, address_size;
};

/* What one source file was compiled into. */
struct vms_dwarf_unit {
    struct vms_dwarf *dwarf;
    struct vms_dwarf_format format;
    uint64_t start, first_entry, end; /* in `info` */
    uint64_t abbreviations, base_address, text_base, address_base, list_base;
    uint64_t line_table; /* or UINT64_MAX */
    const char *folder;

    bool indexed;
    vms_ranges scope_numbers;
    vms_ranges lines; /* the value is file << 32 | line */
    VMS_VEC(const char *) files;
};

struct vms_dwarf_value {
    enum {
        VMS_DWARF_ABSENT,
        VMS_DWARF_NUMBER,
        VMS_DWARF_ADDRESS,
        VMS_DWARF_ADDRESS_INDEX,
        VMS_DWARF_TEXT,
        VMS_DWARF_TEXT_INDEX,
        VMS_DWARF_REFERENCE, /* an offset in `info` */
        VMS_DWARF_LIST_INDEX,
    } kind;
    uint64_t number;
    const char *text;
};

/* The attributes that matter here. */
struct vms_dwarf_entry {
    uint64_t tag; /* 0 ends a list of children */
    bool has_children;
    struct vms_dwarf_value name, linkage_name, origin, low_pc, high_pc, ranges, call_file, call_line;
    struct vms_dwarf_value line_table, folder, text_base, address_base, list_base;
};

/* values.c. Moves past a unit or table that starts with its length, and returns a cursor over the rest of it. */
struct vms_cursor vms_dwarf_take_block(struct vms_cursor *section, struct vms_dwarf_format *format);
struct vms_dwarf_value vms_dwarf_take_value(const struct vms_dwarf_unit *unit, const struct vms_dwarf_format *format,
                                            struct vms_cursor *cursor, uint64_t form);
/* NULL or 0 if the value is of another kind. */
const char *vms_dwarf_text(const struct vms_dwarf_unit *unit, struct vms_dwarf_value value);
uint64_t vms_dwarf_address(const struct vms_dwarf_unit *unit, struct vms_dwarf_value value);
/* Entry number `index` of the table at `base`, or UINT64_MAX. */
uint64_t vms_dwarf_indexed(const struct vms_buffer *section, uint64_t base, uint64_t index, uint64_t size);

/* entries.c. Moves past the next unit of `info`. False if it is damaged, or of a kind that holds no code. */
bool vms_dwarf_take_unit(struct vms_dwarf *dwarf, struct vms_cursor *info, struct vms_dwarf_unit *unit,
                         struct vms_dwarf_entry *root);
/* From an offset in `info` to the end of the unit. */
struct vms_cursor vms_dwarf_entries_at(const struct vms_dwarf_unit *unit, uint64_t offset);
bool vms_dwarf_take_entry(const struct vms_dwarf_unit *unit, struct vms_cursor *cursor, struct vms_dwarf_entry *entry);
/* Adds the addresses that the entry covers, and says whether there were any. */
bool vms_dwarf_add_ranges(const struct vms_dwarf_unit *unit, const struct vms_dwarf_entry *entry, vms_ranges *ranges,
                          uint64_t value);

/* lines.c. Fills in the unit's lines and files. */
void vms_dwarf_read_lines(struct vms_dwarf_unit *unit);
