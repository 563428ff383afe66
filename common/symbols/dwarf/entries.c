/* Units, the entries in them, and the addresses that those cover. */
#include "common/symbols/dwarf/unit.h"

enum { FORM_IMPLICIT_CONST = 0x21 };
enum { UNIT_COMPILE = 1, UNIT_PARTIAL = 3, UNIT_SKELETON = 4 };
enum {
    AT_NAME = 0x03,
    AT_STMT_LIST = 0x10,
    AT_LOW_PC = 0x11,
    AT_HIGH_PC = 0x12,
    AT_COMP_DIR = 0x1b,
    AT_ABSTRACT_ORIGIN = 0x31,
    AT_SPECIFICATION = 0x47,
    AT_RANGES = 0x55,
    AT_CALL_FILE = 0x58,
    AT_CALL_LINE = 0x59,
    AT_LINKAGE_NAME = 0x6e,
    AT_STR_OFFSETS_BASE = 0x72,
    AT_ADDR_BASE = 0x73,
    AT_RNGLISTS_BASE = 0x74,
    AT_MIPS_LINKAGE_NAME = 0x2007,
};
enum { LIST_BASE_INDEX = 1, LIST_INDEXES, LIST_INDEX_LENGTH, LIST_OFFSETS, LIST_BASE, LIST_ADDRESSES, LIST_LENGTH };

struct attribute {
    uint64_t name, form, constant;
};

/* False at the end of the abbreviation. */
static bool take_attribute(struct vms_cursor *definition, struct attribute *attribute)
{
    attribute->name = vms_cursor_uleb(definition);
    attribute->form = vms_cursor_uleb(definition);
    attribute->constant = attribute->form == FORM_IMPLICIT_CONST ? vms_cursor_sleb(definition) : 0;
    return attribute->name || attribute->form;
}

static void index_abbreviations(struct vms_dwarf *dwarf, uint64_t table)
{
    /* Units may share a table. No entry has code 0, so that marks one as done. */
    if ((*vms_map_at(&dwarf->abbreviations, table << 32))++)
        return;
    struct vms_cursor cursor = vms_cursor_in(&dwarf->abbrev, table);
    for (uint32_t code; (code = (uint32_t)vms_cursor_uleb(&cursor));) {
        *vms_map_at(&dwarf->abbreviations, table << 32 | code) = dwarf->abbrev.size - vms_cursor_left(&cursor);
        vms_cursor_uleb(&cursor);    /* the tag */
        vms_cursor_take(&cursor, 1); /* whether it has children */
        for (struct attribute attribute; take_attribute(&cursor, &attribute);)
            continue;
    }
}

static struct vms_dwarf_value *place_of(struct vms_dwarf_entry *entry, uint64_t attribute)
{
    switch (attribute) {
    case AT_NAME:
        return &entry->name;
    case AT_LINKAGE_NAME:
    case AT_MIPS_LINKAGE_NAME:
        return &entry->linkage_name;
    case AT_ABSTRACT_ORIGIN:
    case AT_SPECIFICATION:
        return &entry->origin;
    case AT_LOW_PC:
        return &entry->low_pc;
    case AT_HIGH_PC:
        return &entry->high_pc;
    case AT_RANGES:
        return &entry->ranges;
    case AT_CALL_FILE:
        return &entry->call_file;
    case AT_CALL_LINE:
        return &entry->call_line;
    case AT_STMT_LIST:
        return &entry->line_table;
    case AT_COMP_DIR:
        return &entry->folder;
    case AT_STR_OFFSETS_BASE:
        return &entry->text_base;
    case AT_ADDR_BASE:
        return &entry->address_base;
    case AT_RNGLISTS_BASE:
        return &entry->list_base;
    default:
        return NULL;
    }
}

bool vms_dwarf_take_entry(const struct vms_dwarf_unit *unit, struct vms_cursor *cursor, struct vms_dwarf_entry *entry)
{
    *entry = (struct vms_dwarf_entry){0};
    uint32_t code = (uint32_t)vms_cursor_uleb(cursor);
    if (!code)
        return !cursor->failed;
    uint64_t offset = vms_map_get(&unit->dwarf->abbreviations, unit->abbreviations << 32 | code);
    if (!offset)
        return false;
    struct vms_cursor definition = vms_cursor_in(&unit->dwarf->abbrev, offset);
    entry->tag = vms_cursor_uleb(&definition);
    entry->has_children = vms_cursor_number(&definition, 1);
    for (struct attribute attribute; !cursor->failed && take_attribute(&definition, &attribute);) {
        struct vms_dwarf_value value = {VMS_DWARF_NUMBER, attribute.constant, NULL};
        if (attribute.form != FORM_IMPLICIT_CONST)
            value = vms_dwarf_take_value(unit, &unit->format, cursor, attribute.form);
        struct vms_dwarf_value *place = place_of(entry, attribute.name);
        if (place)
            *place = value;
    }
    return !cursor->failed && !definition.failed;
}

struct vms_cursor vms_dwarf_entries_at(const struct vms_dwarf_unit *unit, uint64_t offset)
{
    struct vms_cursor rest = vms_cursor_in(&unit->dwarf->info, offset);
    return vms_cursor_take(&rest, unit->end - offset);
}

static bool take_unit_header(struct vms_cursor *block, struct vms_dwarf_unit *unit)
{
    struct vms_dwarf_format *format = &unit->format;
    uint64_t type = UNIT_COMPILE;
    if (format->version >= 5) {
        type = vms_cursor_number(block, 1);
        format->address_size = vms_cursor_number(block, 1);
    }
    unit->abbreviations = vms_cursor_number(block, format->offset_size);
    if (format->version < 5)
        format->address_size = vms_cursor_number(block, 1);
    if (type == UNIT_SKELETON)
        vms_cursor_take(block, 8); /* the id of its other half */
    return !block->failed && (format->address_size == 4 || format->address_size == 8) &&
           (type == UNIT_COMPILE || type == UNIT_PARTIAL || type == UNIT_SKELETON);
}

bool vms_dwarf_take_unit(struct vms_dwarf *dwarf, struct vms_cursor *info, struct vms_dwarf_unit *unit,
                         struct vms_dwarf_entry *root)
{
    *unit = (struct vms_dwarf_unit){.dwarf = dwarf, .start = dwarf->info.size - vms_cursor_left(info)};
    struct vms_cursor block = vms_dwarf_take_block(info, &unit->format);
    if (!take_unit_header(&block, unit))
        return false;
    unit->end = dwarf->info.size - vms_cursor_left(info);
    unit->first_entry = unit->end - vms_cursor_left(&block);
    index_abbreviations(dwarf, unit->abbreviations);
    if (!vms_dwarf_take_entry(unit, &block, root))
        return false;
    unit->text_base = root->text_base.number;
    unit->address_base = root->address_base.number;
    unit->list_base = root->list_base.number;
    unit->line_table = root->line_table.kind == VMS_DWARF_NUMBER ? root->line_table.number : UINT64_MAX;
    unit->base_address = vms_dwarf_address(unit, root->low_pc);
    unit->folder = vms_dwarf_text(unit, root->folder);
    return true;
}

/* Before DWARF 5. */
static void add_address_pairs(const struct vms_dwarf_unit *unit, uint64_t offset, vms_ranges *ranges, uint64_t value)
{
    struct vms_cursor list = vms_cursor_in(&unit->dwarf->ranges, offset);
    uint64_t size = unit->format.address_size, base = unit->base_address;
    for (;;) {
        uint64_t start = vms_cursor_number(&list, size), end = vms_cursor_number(&list, size);
        if (!start && !end)
            return;
        if (start == (size == 8 ? UINT64_MAX : UINT32_MAX))
            base = end;
        else
            vms_ranges_add(ranges, base + start, base + end, value);
    }
}

static uint64_t take_address(const struct vms_dwarf_unit *unit, struct vms_cursor *list, bool is_index)
{
    if (!is_index)
        return vms_cursor_number(list, unit->format.address_size);
    return vms_dwarf_address(unit, (struct vms_dwarf_value){VMS_DWARF_ADDRESS_INDEX, vms_cursor_uleb(list), NULL});
}

static void add_range_list(const struct vms_dwarf_unit *unit, uint64_t offset, vms_ranges *ranges, uint64_t value)
{
    struct vms_cursor list = vms_cursor_in(&unit->dwarf->rnglists, offset);
    uint64_t base = unit->base_address;
    for (uint64_t kind; (kind = vms_cursor_number(&list, 1)) && kind <= LIST_LENGTH;) {
        bool is_index = kind < LIST_OFFSETS;
        uint64_t start = kind == LIST_OFFSETS ? base + vms_cursor_uleb(&list) : take_address(unit, &list, is_index);
        if (kind == LIST_BASE_INDEX || kind == LIST_BASE)
            base = start;
        else if (kind == LIST_INDEXES || kind == LIST_ADDRESSES)
            vms_ranges_add(ranges, start, take_address(unit, &list, is_index), value);
        else
            vms_ranges_add(ranges, start, (kind == LIST_OFFSETS ? base : start) + vms_cursor_uleb(&list), value);
    }
}

bool vms_dwarf_add_ranges(const struct vms_dwarf_unit *unit, const struct vms_dwarf_entry *entry, vms_ranges *ranges,
                          uint64_t value)
{
    size_t before = ranges->count;
    uint64_t offset = entry->ranges.number;
    if (entry->ranges.kind == VMS_DWARF_LIST_INDEX)
        offset = unit->list_base +
                 vms_dwarf_indexed(&unit->dwarf->rnglists, unit->list_base, offset, unit->format.offset_size);
    if (entry->ranges.kind == VMS_DWARF_ABSENT) {
        uint64_t start = vms_dwarf_address(unit, entry->low_pc);
        bool is_length = entry->high_pc.kind == VMS_DWARF_NUMBER;
        vms_ranges_add(ranges, start,
                       is_length ? start + entry->high_pc.number : vms_dwarf_address(unit, entry->high_pc), value);
    } else if (unit->format.version >= 5) {
        add_range_list(unit, offset, ranges, value);
    } else {
        add_address_pairs(unit, offset, ranges, value);
    }
    return ranges->count > before;
}
