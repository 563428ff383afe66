/* Lines and inlined functions through libdw. It leaves out libdwfl, which may ask a debuginfod server, and
 * .debug_aranges, which clang does not write. A unit is indexed when an address first falls in it. */
#include "common/symbols/elf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/table.h"

enum { DEEPEST_NESTING = 512 };

/* A function, or one inlined copy of it. */
struct scope {
    Dwarf_Die die;
    size_t caller; /* the number (index plus 1) of the scope that it is inlined into, or 0 */
};

struct unit {
    Dwarf_Die die;
    bool indexed;
    vms_ranges scope_numbers;
};

struct libdw_info {
    struct vms_debug_info base;
    Dwarf *dwarf, *shared; /* dwz moves what several files have in common to a shared one */
    int shared_fd;
    VMS_VEC(struct unit) units;
    vms_ranges unit_indexes;
    VMS_VEC(struct scope) scopes;
};

static bool add_ranges(vms_ranges *ranges, Dwarf_Die *die, uint64_t value)
{
    size_t before = ranges->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        vms_ranges_add(ranges, start, end, value);
    return ranges->count > before;
}

/* Returns the number of the scope that the entry's children are in. */
static size_t index_entry(struct libdw_info *info, struct unit *unit, Dwarf_Die *die, size_t around)
{
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
        return around;
    if (tag == DW_TAG_inlined_subroutine && !around) /* in a function that the linker discarded */
        return 0;
    if (!add_ranges(&unit->scope_numbers, die, info->scopes.count + 1))
        return tag == DW_TAG_subprogram ? 0 : around;
    vms_vec_push(&info->scopes, (struct scope){*die, tag == DW_TAG_subprogram ? 0 : around});
    return info->scopes.count;
}

static void index_unit(struct libdw_info *info, struct unit *unit)
{
    struct scope path[DEEPEST_NESTING];
    path[0].caller = 0;
    size_t depth = dwarf_child(&unit->die, &path[0].die) == 0;
    while (depth) {
        struct scope *at = &path[depth - 1];
        size_t scope = index_entry(info, unit, &at->die, at->caller);
        if (depth < DEEPEST_NESTING && dwarf_child(&at->die, &path[depth].die) == 0) {
            path[depth++].caller = scope;
            continue;
        }
        while (depth && dwarf_siblingof(&path[depth - 1].die, &path[depth - 1].die) != 0)
            depth--;
    }
    vms_ranges_sort(&unit->scope_numbers);
    unit->indexed = true;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(Dwarf_Die *die)
{
    const char *linked = text_of(die, DW_AT_linkage_name);
    if (!linked)
        linked = text_of(die, DW_AT_MIPS_linkage_name);
    return vms_is_mangled(linked) ? linked : text_of(die, DW_AT_name);
}

static struct vms_location line_at(struct unit *unit, uint64_t address)
{
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    int number;
    if (!line || dwarf_lineno(line, &number) != 0)
        return (struct vms_location){0};
    return (struct vms_location){.file = dwarf_linesrc(line, NULL, NULL), .line = (uint32_t)number};
}

static struct vms_location call_site(struct unit *unit, Dwarf_Die *inlined)
{
    struct vms_location site = {0};
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word value;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &value) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        site.file = dwarf_filesrc(files, value, NULL, NULL);
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &value) == 0)
        site.line = (uint32_t)value;
    return site;
}

static void lookup(struct vms_debug_info *base, uint64_t address, vms_locations *out)
{
    struct libdw_info *info = (struct libdw_info *)base;
    const struct vms_range *range = vms_ranges_find(&info->unit_indexes, address);
    if (!range)
        return;
    struct unit *unit = &info->units.items[range->value];
    if (!unit->indexed)
        index_unit(info, unit);

    struct vms_location location = line_at(unit, address);
    range = vms_ranges_find(&unit->scope_numbers, address);
    if (!range && location.file)
        vms_vec_push(out, location);
    for (size_t number = range ? range->value : 0; number;) {
        struct scope *scope = &info->scopes.items[number - 1];
        location.function = function_name(&scope->die);
        vms_vec_push(out, location);
        location = call_site(unit, &scope->die);
        number = scope->caller;
    }
}

static void destroy(struct vms_debug_info *base)
{
    struct libdw_info *info = (struct libdw_info *)base;
    VMS_EACH(unit, &info->units)
        vms_vec_deinit(&unit->scope_numbers);
    vms_vec_deinit(&info->units);
    vms_vec_deinit(&info->unit_indexes);
    vms_vec_deinit(&info->scopes);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    vms_close(&info->shared_fd);
    free(info);
}

/* Left to itself, libdw would open whatever the file names, a FIFO too, and would not check what it found. */
static bool attach_shared_file(struct libdw_info *info, const struct vms_elf_origin *origin)
{
    const char *name;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id);
    if (id_size <= 0)
        return id_size == 0;
    struct vms_elf_origin shared = {vms_build_id_of(id, (size_t)id_size), name, origin->root};
    int folder_length = *name == '/' ? 0 : (int)(vms_basename(origin->path) - origin->path);
    VMS_AUTO_FREE char *path = vms_format("%.*s%s", folder_length, origin->path, name);
    info->shared_fd = vms_elf_open_by_build_id(&shared);
    if (info->shared_fd < 0)
        info->shared_fd = vms_elf_open_matching(&shared, path);
    info->shared = info->shared_fd < 0 ? NULL : dwarf_begin(info->shared_fd, DWARF_C_READ);
    if (!info->shared || dwelf_dwarf_gnu_debugaltlink(info->shared, &name, &id) != 0)
        return false;
    dwarf_setalt(info->dwarf, info->shared);
    return true;
}

struct vms_debug_info *vms_elf_debug_info(int fd, const struct vms_elf_origin *origin)
{
    struct libdw_info *info = vms_alloc(1, sizeof *info);
    *info = (struct libdw_info){.base = {lookup, destroy}, .dwarf = dwarf_begin(fd, DWARF_C_READ), .shared_fd = -1};
    if (!info->dwarf || !attach_shared_file(info, origin)) {
        destroy(&info->base);
        return NULL;
    }
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (die.addr && add_ranges(&info->unit_indexes, &die, info->units.count))
            vms_vec_push(&info->units, (struct unit){.die = die});
    }
    vms_ranges_sort(&info->unit_indexes);
    return &info->base;
}
