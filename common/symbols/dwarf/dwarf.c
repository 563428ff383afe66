/* Finds the functions at an address. A unit is indexed when an address first falls in it. */
#include "common/symbols/dwarf/dwarf.h"

#include "common/symbols/dwarf/unit.h"

enum { TAG_INLINED_SUBROUTINE = 0x1d, TAG_SUBPROGRAM = 0x2e, LONGEST_ORIGIN_CHAIN = 8 };

/* A function, or one inlined copy of it. */
struct scope {
    uint64_t entry; /* its offset in `info` */
    size_t caller;  /* the number (index plus 1) of the scope that it is inlined into, or 0 */
    uint32_t call_file, call_line;
};

struct dwarf_info {
    struct vms_debug_info base;
    struct vms_dwarf dwarf;
    VMS_VEC(struct vms_dwarf_unit) units;
    vms_ranges units_by_address, units_by_offset;
    VMS_VEC(struct scope) scopes;
};

/* Returns the number of the scope that the entry's children are in. */
static size_t index_entry(struct dwarf_info *info, struct vms_dwarf_unit *unit, const struct vms_dwarf_entry *entry,
                          uint64_t offset, size_t around)
{
    if (entry->tag == TAG_SUBPROGRAM)
        around = 0;
    else if (entry->tag != TAG_INLINED_SUBROUTINE || !around)
        return around;
    if (!vms_dwarf_add_ranges(unit, entry, &unit->scope_numbers, info->scopes.count + 1))
        return around;
    vms_vec_push(&info->scopes,
                 (struct scope){offset, around, (uint32_t)entry->call_file.number, (uint32_t)entry->call_line.number});
    return info->scopes.count;
}

static void index_unit(struct dwarf_info *info, struct vms_dwarf_unit *unit)
{
    VMS_AUTO_VEC VMS_VEC(size_t) path = {0};
    struct vms_cursor cursor = vms_dwarf_entries_at(unit, unit->first_entry);
    do {
        struct vms_dwarf_entry entry;
        uint64_t offset = unit->end - vms_cursor_left(&cursor);
        if (!vms_dwarf_take_entry(unit, &cursor, &entry))
            break;
        size_t scope = index_entry(info, unit, &entry, offset, path.count ? path.items[path.count - 1] : 0);
        if (entry.has_children)
            vms_vec_push(&path, scope);
        else if (!entry.tag && path.count)
            path.count--;
    } while (path.count);
    vms_ranges_sort(&unit->scope_numbers);
    vms_dwarf_read_lines(unit);
    unit->indexed = true;
}

/* An inlined copy refers to its function, and that to its declaration, which may be in another unit. */
static const char *function_name(const struct dwarf_info *info, uint64_t offset)
{
    const char *name = NULL;
    for (int i = 0; i < LONGEST_ORIGIN_CHAIN; i++) {
        const struct vms_range *range = vms_ranges_find(&info->units_by_offset, offset);
        if (!range)
            break;
        const struct vms_dwarf_unit *unit = &info->units.items[range->value];
        struct vms_cursor cursor = vms_dwarf_entries_at(unit, offset);
        struct vms_dwarf_entry entry;
        if (!vms_dwarf_take_entry(unit, &cursor, &entry))
            break;
        const char *linked = vms_dwarf_text(unit, entry.linkage_name);
        if (vms_is_mangled(linked))
            return linked;
        if (!name)
            name = vms_dwarf_text(unit, entry.name);
        if (entry.origin.kind != VMS_DWARF_REFERENCE)
            break;
        offset = entry.origin.number;
    }
    return name;
}

static struct vms_location location_in(const struct vms_dwarf_unit *unit, uint64_t file, uint32_t line)
{
    return (struct vms_location){.file = file < unit->files.count ? unit->files.items[file] : NULL, .line = line};
}

static void lookup(struct vms_debug_info *base, uint64_t address, vms_locations *out)
{
    struct dwarf_info *info = (struct dwarf_info *)base;
    const struct vms_range *range = vms_ranges_find(&info->units_by_address, address);
    if (!range)
        return;
    struct vms_dwarf_unit *unit = &info->units.items[range->value];
    if (!unit->indexed)
        index_unit(info, unit);

    const struct vms_range *row = vms_ranges_find(&unit->lines, address);
    struct vms_location location =
        location_in(unit, row ? row->value >> 32 : UINT64_MAX, row ? (uint32_t)row->value : 0);
    const struct vms_range *innermost = vms_ranges_find(&unit->scope_numbers, address);
    if (!innermost && location.file)
        vms_vec_push(out, location);
    for (size_t number = innermost ? innermost->value : 0; number;) {
        const struct scope *scope = &info->scopes.items[number - 1];
        location.function = function_name(info, scope->entry);
        vms_vec_push(out, location);
        location = location_in(unit, scope->call_file, scope->call_line);
        number = scope->caller;
    }
}

static const struct {
    const char *name;
    size_t member;
} sections[] = {
    {"debug_info", offsetof(struct vms_dwarf, info)},
    {"debug_abbrev", offsetof(struct vms_dwarf, abbrev)},
    {"debug_line", offsetof(struct vms_dwarf, line)},
    {"debug_str", offsetof(struct vms_dwarf, str)},
    {"debug_line_str", offsetof(struct vms_dwarf, line_str)},
    {"debug_str_offsets", offsetof(struct vms_dwarf, str_offsets)},
    {"debug_addr", offsetof(struct vms_dwarf, addr)},
    {"debug_ranges", offsetof(struct vms_dwarf, ranges)},
    {"debug_rnglists", offsetof(struct vms_dwarf, rnglists)},
};

static struct vms_buffer *section_at(struct vms_dwarf *dwarf, size_t index)
{
    return (struct vms_buffer *)((char *)dwarf + sections[index].member);
}

static void destroy(struct vms_debug_info *base)
{
    struct dwarf_info *info = (struct dwarf_info *)base;
    VMS_EACH(unit, &info->units) {
        vms_vec_deinit(&unit->scope_numbers);
        vms_vec_deinit(&unit->lines);
        vms_vec_deinit(&unit->files);
    }
    for (size_t i = 0; i < VMS_COUNT(sections); i++)
        vms_buffer_deinit(section_at(&info->dwarf, i));
    vms_map_deinit(&info->dwarf.abbreviations);
    vms_arena_deinit(&info->dwarf.arena);
    vms_vec_deinit(&info->units);
    vms_vec_deinit(&info->units_by_address);
    vms_vec_deinit(&info->units_by_offset);
    vms_vec_deinit(&info->scopes);
    free(info);
}

static void list_units(struct dwarf_info *info)
{
    for (struct vms_cursor cursor = vms_cursor_in(&info->dwarf.info, 0); vms_cursor_left(&cursor);) {
        struct vms_dwarf_unit unit;
        struct vms_dwarf_entry root;
        if (!vms_dwarf_take_unit(&info->dwarf, &cursor, &unit, &root))
            continue;
        vms_dwarf_add_ranges(&unit, &root, &info->units_by_address, info->units.count);
        vms_ranges_add(&info->units_by_offset, unit.first_entry, unit.end, info->units.count);
        vms_vec_push(&info->units, unit);
    }
    vms_ranges_sort(&info->units_by_address);
    vms_ranges_sort(&info->units_by_offset);
}

struct vms_debug_info *vms_dwarf_open(vms_dwarf_section_finder *find, const void *file)
{
    struct dwarf_info *info = vms_alloc(1, sizeof *info);
    info->base = (struct vms_debug_info){lookup, destroy};
    for (size_t i = 0; i < VMS_COUNT(sections); i++) {
        struct vms_reader bytes = find(file, sections[i].name);
        vms_reader_load(&bytes, 0, bytes.size, section_at(&info->dwarf, i));
        vms_buffer_text(section_at(&info->dwarf, i)); /* ends the last text in it, whatever the file did */
    }
    list_units(info);
    if (info->units_by_address.count)
        return &info->base;
    destroy(&info->base);
    return NULL;
}
