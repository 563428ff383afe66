#include "viewer/print/block_rows.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "viewer/model/leaks.h"
#include "viewer/output/labels.h"

_Static_assert(VMS_BLOCK_COLUMNS + 3 <= VMS_MOST_COLUMNS, "a table must have room for every column of a block");

void vms_block_rows_init(struct vms_block_rows *rows)
{
    struct vms_column *next = rows->columns;
    *next++ = (struct vms_column){"PID", VMS_RIGHT, 0};
    VMS_EACH_BLOCK_COLUMN(column) {
        if (column->title)
            *next++ =
                (struct vms_column){column->title, vms_column_is_figure(column) ? VMS_RIGHT : VMS_TEXT, column->spare};
    }
    *next++ = (struct vms_column){"", VMS_LEFT, 0};
    *next++ = (struct vms_column){"CALL SITE", VMS_TEXT, 0};
    *next = (struct vms_column){0};
    vms_table_init(&rows->table, rows->columns);
}

void vms_block_rows_deinit(struct vms_block_rows *rows)
{
    vms_table_deinit(&rows->table);
    vms_json_frames_deinit(&rows->frames);
}

/* Its name, else its id, else NULL. */
static const char *thread_label(const struct vms_model_thread *thread, struct vms_label *room)
{
    *room = vms_id_label(thread->id);
    return thread->name || thread->id == VMS_UNKNOWN ? thread->name : room->text;
}

/* The column's value as text, or NULL if it is unknown. A stack takes more than a label. */
static const char *label_of(const struct vms_model_process *process, const struct vms_block *block,
                            const struct vms_block_column *column, struct vms_label *room)
{
    if (!vms_block_has(block, column))
        return NULL;
    uint64_t value = vms_block_figure(block, column);
    switch (column->unit) {
    case VMS_UNIT_ADDRESS:
        *room = vms_address_label(value);
        return room->text;
    case VMS_UNIT_BYTES:
    case VMS_UNIT_WEIGHT:
        *room = vms_size_label(value);
        return room->text;
    case VMS_UNIT_NANOSECONDS:
        *room = vms_duration_label(value);
        return room->text;
    case VMS_UNIT_THREAD_KEY:
        return thread_label(&process->threads.items[value], room);
    case VMS_UNIT_CLASS_KEY:
        return process->classes.items[value];
    case VMS_UNIT_LEAK_STATE:
        return vms_leak_state_name((Vms__LeakState)value);
    case VMS_UNIT_STACK_KEY:
        break;
    }
    return NULL;
}

static void begin_json(struct vms_block_rows *rows, const struct vms_model_process *process,
                       const struct vms_block *block)
{
    struct vms_label room;
    json_t *row = json_object();
    VMS_EACH_BLOCK_COLUMN(column) {
        if (column->unit == VMS_UNIT_ADDRESS)
            vms_json_address(row, column->name, vms_block_figure(block, column));
        else if (vms_column_is_figure(column))
            vms_json_number(row, column->name, vms_block_figure(block, column));
        else if (column->unit != VMS_UNIT_STACK_KEY)
            vms_json_text(row, column->name, label_of(process, block, column, &room));
    }
    vms_json_text(row, "kind", block->kind == VMS__BLOCK_KIND__MAPPING ? "mapping" : "malloc");
    vms_json_number(row, "pid", process->info->pid);
    vms_json_number(row, "thread_id", process->threads.items[block->thread].id);
    vms_json_begin_row(row);
    vms_json_print_frames(&rows->frames, process, process->leaf_of_stack.items[block->stack]);
}

static void add_to_table(struct vms_block_rows *rows, const struct vms_model_process *process,
                         const struct vms_block *block)
{
    struct vms_table *table = &rows->table;
    struct vms_label room;
    vms_table_text(table, VMS_PLAIN, rows->with_pid ? vms_id_label(process->info->pid).text : "");
    VMS_EACH_BLOCK_COLUMN(column) {
        if (column->title)
            vms_table_text(table, column->offset == offsetof(struct vms_block, size) ? VMS_BOLD : VMS_PLAIN,
                           vms_or(label_of(process, block, column, &room), ""));
    }
    vms_table_text(table, VMS_YELLOW, block->kind == VMS__BLOCK_KIND__MAPPING ? VMS_MAPPING_TAG : "");
    uint32_t site = vms_call_site(rows->wrappers, process, process->leaf_of_stack.items[block->stack]);
    if (!site) {
        vms_table_blanks(table, 1);
    } else if (!rows->depth) {
        vms_table_call_chain(table, process, site);
    } else {
        vms_table_frame(table, VMS_CYAN, "", vms_node_frame(process, site));
        vms_table_callers(table, process, site, rows->depth - 1);
    }
}

void vms_block_rows_add(struct vms_block_rows *rows, const struct vms_model_process *process,
                        const struct vms_block *block)
{
    if (rows->json) {
        begin_json(rows, process, block);
        vms_json_end_row();
    } else {
        add_to_table(rows, process, block);
    }
}

void vms_block_rows_open(struct vms_block_rows *rows, const struct vms_model_process *process,
                         const struct vms_block *block)
{
    rows->address = block->address;
    rows->size = block->size;
    rows->received = 0;
    if (rows->json) {
        begin_json(rows, process, block);
        fputs(",\"contents\":", stdout);
    } else {
        add_to_table(rows, process, block);
        vms_table_flush(&rows->table);
    }
}

/* Prints the last `count` bytes received. */
static void dump_line(const struct vms_block_rows *rows, uint64_t end, size_t count)
{
    printf("  %08" PRIx64 " ", end - count);
    for (size_t i = 0; i < VMS_DUMP_WIDTH; i++) {
        fputs(i == VMS_DUMP_WIDTH / 2 ? "  " : " ", stdout);
        if (i < count)
            printf("%02x", rows->line[i]);
        else
            fputs("  ", stdout);
    }
    fputs("  ", stdout);
    for (size_t i = 0; i < count; i++)
        putchar(rows->line[i] >= ' ' && rows->line[i] <= '~' ? rows->line[i] : '.');
    putchar('\n');
}

void vms_block_rows_piece(struct vms_block_rows *rows, const unsigned char *data, size_t size)
{
    if (rows->json && size) {
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer hex = {0};
        vms_buffer_puts(&hex, rows->received ? "" : "\"");
        vms_buffer_hex(&hex, data, size);
        fputs(vms_buffer_text(&hex), stdout);
    }
    for (uint64_t at = rows->received; !rows->json && at < VMS_MIN(rows->received + size, rows->dump_limit); at++) {
        rows->line[at % VMS_DUMP_WIDTH] = *data++;
        if ((at + 1) % VMS_DUMP_WIDTH == 0)
            dump_line(rows, at + 1, VMS_DUMP_WIDTH);
    }
    rows->received += size;
}

void vms_block_rows_close(struct vms_block_rows *rows)
{
    if (rows->json) {
        if (rows->received)
            putchar('"');
        else
            fputs(rows->size ? "null" : "\"\"", stdout);
        vms_json_end_row();
        return;
    }
    uint64_t shown = VMS_MIN(rows->received, rows->dump_limit);
    if (shown % VMS_DUMP_WIDTH)
        dump_line(rows, shown, shown % VMS_DUMP_WIDTH);
    if (shown < rows->received)
        vms_print_line(VMS_DIM, "  %s %s more (--address %s shows all)", vms_glyph("…", "..."),
                       vms_size_label(rows->received - shown).text, vms_address_label(rows->address).text);
    if (rows->received < rows->size)
        vms_print_line(VMS_YELLOW, "  %s of this block are not in the snapshot",
                       vms_size_label(rows->size - rows->received).text);
}

void vms_block_rows_finish(struct vms_block_rows *rows)
{
    if (!rows->json)
        vms_table_finish(&rows->table);
}
