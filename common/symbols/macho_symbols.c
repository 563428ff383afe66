/* Mach-O symbols have no sizes. Each ends where the next function or symbol starts, or with its section. */
#include "common/symbols/macho.h"

#include "common/symbols/cursor.h"
#include "common/symbols/dwarf/dwarf.h"
#include "common/symbols/table.h"

enum { FILE_TYPE_DSYM = 0xa, MOST_SYMBOL_BYTES = 512 << 20 };
enum { TYPE_DEBUGGING = 0xe0, TYPE_MASK = 0x0e, TYPE_IN_SECTION = 0x0e, TYPE_EXTERNAL = 0x01 };

struct symbol {
    uint64_t address;
    uint32_t name;
    bool external;
    const struct vms_macho_section *section;
};
typedef VMS_VEC(struct symbol) symbol_list;
typedef VMS_VEC(uint64_t) address_list;

static struct vms_cursor load_table(const struct vms_macho *macho, struct vms_macho_table table,
                                    struct vms_buffer *storage)
{
    struct vms_reader bytes = vms_macho_table_bytes(macho, table);
    if (table.size <= MOST_SYMBOL_BYTES)
        vms_reader_load(&bytes, 0, table.size, storage);
    return vms_cursor_in(storage, 0);
}

static void read_symbols(const struct vms_macho *macho, symbol_list *out)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    for (struct vms_cursor table = load_table(macho, macho->symbols, &storage); vms_cursor_left(&table);) {
        uint64_t name = vms_cursor_number(&table, 4), type = vms_cursor_number(&table, 1);
        uint64_t section_index = vms_cursor_number(&table, 1) - 1;
        vms_cursor_take(&table, 2); /* hints for the linker */
        uint64_t address = vms_cursor_number(&table, 8);
        if ((type & TYPE_DEBUGGING) || (type & TYPE_MASK) != TYPE_IN_SECTION || section_index >= macho->sections.count)
            continue;
        const struct vms_macho_section *section = &macho->sections.items[section_index];
        if (address - section->address < section->size) /* the header's own symbol lies before its section */
            vms_vec_push(out, (struct symbol){address, (uint32_t)name, type & TYPE_EXTERNAL, section});
    }
}

static void read_function_starts(const struct vms_macho *macho, address_list *out)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    struct vms_cursor table = load_table(macho, macho->function_starts, &storage);
    for (uint64_t address = macho->link_address, step; (step = vms_cursor_uleb(&table));) {
        address += step;
        vms_vec_push(out, address);
    }
}

static int by_address(const void *first, const void *second)
{
    return VMS_COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

static void add_symbols(const struct vms_macho *macho, struct vms_symbols *symbols)
{
    VMS_AUTO_VEC symbol_list list = {0};
    VMS_AUTO_VEC address_list bounds = {0};
    read_symbols(macho, &list);
    if (macho->file_type != FILE_TYPE_DSYM)
        read_function_starts(macho, &bounds);
    /* In a stripped image that does not list its functions, a name could be stretched over those that follow it. */
    bool code_is_bounded = bounds.count || macho->file_type == FILE_TYPE_DSYM;
    VMS_EACH(symbol, &list) {
        vms_vec_push(&bounds, symbol->address);
        code_is_bounded |= symbol->section->is_code && !symbol->external;
    }
    vms_vec_sort(&list, by_address);
    vms_vec_sort(&bounds, by_address);

    size_t next = 0;
    VMS_EACH(symbol, &list) {
        while (next < bounds.count && bounds.items[next] <= symbol->address)
            next++;
        uint64_t size = symbol->section->size - (symbol->address - symbol->section->address);
        if (next < bounds.count)
            size = VMS_MIN(size, bounds.items[next] - symbol->address);
        if (code_is_bounded || !symbol->section->is_code)
            vms_symbols_add(symbol->section->is_code ? &symbols->code : &symbols->data, symbol->address, size,
                            symbol->name, symbol->external);
    }
    vms_ranges_sort(&symbols->code);
    vms_ranges_sort(&symbols->data);
}

static struct vms_reader dwarf_section(const void *macho, const char *name)
{
    VMS_AUTO_FREE char *full_name = vms_format("__%s", name);
    return vms_macho_section_bytes(macho, "__DWARF", full_name);
}

struct vms_symbols *vms_macho_symbols(const struct vms_macho *macho)
{
    struct vms_symbols *symbols = vms_symbols_create(macho->link_address);
    symbols->names = vms_macho_table_bytes(macho, macho->names);
    symbols->names_have_underscore = true;
    add_symbols(macho, symbols);
    if (!macho->loaded)
        symbols->debug_info = vms_dwarf_open(dwarf_section, macho);
    return symbols;
}
