/* A line table is a header that lists files, and a program whose steps give rows of address, file and line. */
#include "common/symbols/dwarf/unit.h"

enum { CONTENT_PATH = 1, CONTENT_FOLDER = 2 };
enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS };

struct row {
    uint64_t address, file, line;
};

struct table {
    struct vms_dwarf_unit *unit;
    struct vms_dwarf_format format;
    uint64_t instruction_size, line_range, first_special_opcode;
    int8_t line_base;
    struct vms_cursor operand_counts;
    VMS_VEC(const char *) folders;

    struct row row, previous;
    bool in_sequence;
    uint64_t sequence_start;
};

static const char *path_in(struct table *table, const char *folder, const char *name)
{
    if (!name || *name == '/' || !folder || !*folder)
        return name;
    return vms_arena_format(&table->unit->dwarf->arena, "%s/%s", folder, name);
}

/* The first is where the compiler ran, and the others may be relative to it. */
static void add_folder(struct table *table, const char *name)
{
    const char *path = table->folders.count ? path_in(table, table->folders.items[0], name) : name;
    vms_vec_push(&table->folders, path);
}

static void add_file(struct table *table, const char *name, uint64_t folder)
{
    vms_vec_push(&table->unit->files,
                 path_in(table, folder < table->folders.count ? table->folders.items[folder] : NULL, name));
}

/* Before DWARF 5, folder 0 is implied and files count from 1. */
static void take_plain_lists(struct table *table, struct vms_cursor *header)
{
    add_folder(table, table->unit->folder);
    add_file(table, NULL, 0);
    const char *name;
    while ((name = vms_cursor_text(header)) && *name)
        add_folder(table, name);
    while ((name = vms_cursor_text(header)) && *name) {
        add_file(table, name, vms_cursor_uleb(header));
        vms_cursor_uleb(header); /* its time */
        vms_cursor_uleb(header); /* its size */
    }
}

/* A DWARF 5 list first says what its columns are. */
static void take_described_list(struct table *table, struct vms_cursor *header, bool of_files)
{
    uint64_t column_count = vms_cursor_number(header, 1);
    const struct vms_cursor columns = *header;
    for (uint64_t i = 0; i < 2 * column_count; i++)
        vms_cursor_uleb(header);
    for (uint64_t rows = vms_cursor_uleb(header); rows && rows <= vms_cursor_left(header); rows--) {
        struct vms_cursor column = columns;
        const char *name = NULL;
        uint64_t folder = 0;
        for (uint64_t i = 0; i < column_count; i++) {
            uint64_t content = vms_cursor_uleb(&column);
            struct vms_dwarf_value value =
                vms_dwarf_take_value(table->unit, &table->format, header, vms_cursor_uleb(&column));
            if (content == CONTENT_PATH)
                name = vms_dwarf_text(table->unit, value);
            else if (content == CONTENT_FOLDER)
                folder = value.number;
        }
        if (of_files)
            add_file(table, name, folder);
        else
            add_folder(table, name);
    }
}

static bool take_header(struct table *table, struct vms_cursor *block)
{
    if (table->format.version >= 5)
        vms_cursor_take(block, 2); /* the sizes of an address and of a segment */
    struct vms_cursor header = vms_cursor_take(block, vms_cursor_number(block, table->format.offset_size));
    table->instruction_size = vms_cursor_number(&header, 1);
    vms_cursor_take(&header, table->format.version >= 4 ? 2 : 1); /* for VLIW machines, and for breakpoints */
    table->line_base = (int8_t)vms_cursor_number(&header, 1);
    table->line_range = vms_cursor_number(&header, 1);
    table->first_special_opcode = vms_cursor_number(&header, 1);
    table->operand_counts = vms_cursor_take(&header, table->first_special_opcode - 1);
    if (table->format.version >= 5) {
        take_described_list(table, &header, false);
        take_described_list(table, &header, true);
    } else {
        take_plain_lists(table, &header);
    }
    return !header.failed && table->line_range;
}

/* A row holds until the next. A sequence at address 0 is that of a function which the linker discarded. */
static void emit_row(struct table *table)
{
    const struct row *previous = &table->previous;
    if (!table->in_sequence)
        table->sequence_start = table->row.address;
    else if (table->sequence_start)
        vms_ranges_add(&table->unit->lines, previous->address, table->row.address,
                       previous->file << 32 | (uint32_t)previous->line);
    table->previous = table->row;
    table->in_sequence = true;
}

static void start_sequence(struct table *table)
{
    table->row = (struct row){.file = 1, .line = 1};
    table->in_sequence = false;
}

static void run_extended(struct table *table, struct vms_cursor *program)
{
    struct vms_cursor step = vms_cursor_take(program, vms_cursor_uleb(program));
    uint64_t opcode = vms_cursor_number(&step, 1);
    if (opcode == END_SEQUENCE) {
        emit_row(table);
        start_sequence(table);
    } else if (opcode == SET_ADDRESS) {
        table->row.address = vms_cursor_number(&step, vms_cursor_left(&step));
    }
}

static void run_step(struct table *table, struct vms_cursor *program)
{
    struct row *row = &table->row;
    uint64_t opcode = vms_cursor_number(program, 1);
    if (opcode >= table->first_special_opcode) {
        opcode -= table->first_special_opcode;
        row->address += opcode / table->line_range * table->instruction_size;
        row->line += (uint64_t)table->line_base + opcode % table->line_range;
        emit_row(table);
        return;
    }
    switch (opcode) {
    case EXTENDED:
        run_extended(table, program);
        break;
    case COPY:
        emit_row(table);
        break;
    case ADVANCE_PC:
        row->address += vms_cursor_uleb(program) * table->instruction_size;
        break;
    case ADVANCE_LINE:
        row->line += vms_cursor_sleb(program);
        break;
    case SET_FILE:
        row->file = vms_cursor_uleb(program);
        break;
    case CONST_ADD_PC:
        row->address += (UINT8_MAX - table->first_special_opcode) / table->line_range * table->instruction_size;
        break;
    case FIXED_ADVANCE_PC:
        row->address += vms_cursor_number(program, 2);
        break;
    default:
        for (unsigned count = table->operand_counts.at[opcode - 1]; count; count--)
            vms_cursor_uleb(program);
    }
}

void vms_dwarf_read_lines(struct vms_dwarf_unit *unit)
{
    struct table table = {.unit = unit, .format = unit->format};
    struct vms_cursor section = vms_cursor_in(&unit->dwarf->line, unit->line_table);
    struct vms_cursor program = vms_dwarf_take_block(&section, &table.format);
    if (take_header(&table, &program)) {
        for (start_sequence(&table); vms_cursor_left(&program);)
            run_step(&table, &program);
    }
    vms_vec_deinit(&table.folders);
    vms_ranges_sort(&unit->lines);
}
