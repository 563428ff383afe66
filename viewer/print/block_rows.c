#include "viewer/print/block_rows.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "viewer/model/leaks.h"
#include "viewer/output/labels.h"

static const struct vms_column columns[] = {
    {"PID", VMS_RIGHT, 0},      {"ADDRESS", VMS_RIGHT, 0},
    {"SIZE", VMS_RIGHT, 0},     {"STANDS FOR", VMS_RIGHT, 0},
    {"AGE", VMS_RIGHT, 1},      {"THREAD", VMS_TEXT, 2},
    {"CLASS", VMS_TEXT, 0},     {"", VMS_LEFT, 0},
    {"CALL SITE", VMS_TEXT, 0}, {0},
};

void vms_block_rows_init(struct vms_block_rows *rows)
{
    vms_table_init(&rows->table, columns);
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

static void begin_json(struct vms_block_rows *rows, const struct vms_model_process *process,
                       const struct vms_block *block)
{
    const struct vms_model_thread *thread = &process->threads.items[block->thread];
    struct vms_label room;
    json_t *row = json_object();
    vms_json_address(row, "address", block->address);
    vms_json_number(row, "size", block->size);
    vms_json_text(row, "kind", block->kind == VMS__BLOCK_KIND__MAPPING ? "mapping" : "malloc");
    vms_json_number(row, "stands_for", block->weight ? vms_block_total(block).bytes : VMS_UNKNOWN);
    vms_json_number(row, "pid", process->info->pid);
    vms_json_text(row, "thread", thread_label(thread, &room));
    vms_json_number(row, "thread_id", thread->id);
    vms_json_number(row, "age_ns", block->age_ns);
    vms_json_text(row, "class", process->classes.items[block->block_class]);
    vms_json_text(row, "leak", vms_leak_state_name(block->leak));
    vms_json_begin_row(row);
    vms_json_print_frames(&rows->frames, process, process->leaf_of_stack.items[block->stack]);
}

static void add_to_table(struct vms_block_rows *rows, const struct vms_model_process *process,
                         const struct vms_block *block)
{
    struct vms_table *table = &rows->table;
    struct vms_label room;
    vms_table_text(table, VMS_PLAIN, rows->with_pid ? vms_id_label(process->info->pid).text : "");
    vms_table_address(table, block->address);
    vms_table_text(table, VMS_BOLD, vms_size_label(block->size).text);
    vms_table_text(table, VMS_PLAIN, block->weight ? vms_size_label(vms_block_total(block).bytes).text : "");
    vms_table_text(table, VMS_PLAIN, block->age_ns == VMS_UNKNOWN ? "" : vms_duration_label(block->age_ns).text);
    vms_table_text(table, VMS_PLAIN, vms_or(thread_label(&process->threads.items[block->thread], &room), ""));
    vms_table_text(table, VMS_PLAIN, vms_or(process->classes.items[block->block_class], ""));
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
