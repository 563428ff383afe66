#include "viewer/output/table.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"

enum { PAGE_ROWS = 4096, GAP = 2, BAR_WIDTH = 16, READABLE_WIDTH = 20, LEAST_WIDTH = 4 };
/* One very long name must not pad every other row of a file with blanks. */
enum { WIDEST_PADDED = 100 };

struct vms_cell {
    const char *text;
    size_t aside; /* where the dim part starts */
    enum vms_style style;
};

void vms_table_init(struct vms_table *table, const struct vms_column *columns)
{
    *table = (struct vms_table){.columns = columns};
    while (columns[table->column_count].title)
        table->column_count++;
}

void vms_table_deinit(struct vms_table *table)
{
    vms_vec_deinit(&table->cells);
    vms_arena_deinit(&table->arena);
}

static bool can_cut(const struct vms_column *column)
{
    return column->fit == VMS_TEXT || column->fit == VMS_PATH;
}

/* The width of a line if no column that can be cut were wider than `cap`. */
static size_t line_width(const struct vms_table *table, const size_t *widths, size_t cap)
{
    size_t total = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (widths[i])
            total += (total ? GAP : 0) + (can_cut(&table->columns[i]) ? VMS_MIN(widths[i], cap) : widths[i]);
    return total;
}

static bool drop_a_column(struct vms_table *table, size_t *widths)
{
    size_t chosen = 0;
    int highest = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] && table->columns[i].spare > highest) {
            highest = table->columns[i].spare;
            chosen = i;
        }
    }
    if (highest) {
        widths[chosen] = 0;
        table->dropped[chosen] = true;
    }
    return highest != 0;
}

/* A width of 0 hides the column. */
static void lay_out(struct vms_table *table, size_t *widths)
{
    size_t room = vms_terminal()->width;
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] =
            table->widest[i] && !table->dropped[i] ? VMS_MAX(table->widest[i], strlen(table->columns[i].title)) : 0;
    while (line_width(table, widths, READABLE_WIDTH) > room && drop_a_column(table, widths)) {
    }
    size_t cap = room == VMS_ANY_WIDTH ? WIDEST_PADDED : room;
    while (cap > LEAST_WIDTH && line_width(table, widths, cap) > room)
        cap--;
    for (size_t i = 0; i < table->column_count; i++)
        if (can_cut(&table->columns[i]))
            widths[i] = VMS_MIN(widths[i], cap);
}

/* Returns the width that it took. */
static size_t append_cell(struct vms_buffer *line, const struct vms_cell *cell, enum vms_fit fit, size_t width)
{
    const char *text = cell->text, *ellipsis = vms_glyph("…", "...");
    size_t start = 0, end = strlen(text), whole = vms_text_width(text);
    bool cut = whole > width && vms_terminal()->width != VMS_ANY_WIDTH;
    size_t room = cut ? width - vms_text_width(ellipsis) : whole;
    if (cut && fit == VMS_PATH) {
        start = vms_text_fit(text, whole - room);
        if (vms_text_width(text + start) > room) /* the cut fell inside a wide character */
            start += vms_text_fit(text + start, 2);
        vms_buffer_styled(line, VMS_DIM, ellipsis, strlen(ellipsis));
    } else if (cut) {
        end = vms_text_fit(text, room);
    }
    size_t aside = VMS_MAX(start, VMS_MIN(cell->aside, end));
    vms_buffer_styled(line, cell->style, text + start, aside - start);
    vms_buffer_styled(line, VMS_DIM, text + aside, end - aside);
    if (cut && fit != VMS_PATH)
        vms_buffer_styled(line, VMS_DIM, ellipsis, strlen(ellipsis));
    return vms_text_width(text + start) - vms_text_width(text + end) + (cut ? vms_text_width(ellipsis) : 0);
}

static void print_row(const struct vms_table *table, const struct vms_cell *cells, const size_t *widths)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer line = {0};
    size_t blanks = 0; /* owed, and paid only before more text */
    for (size_t i = 0; i < table->column_count; i++) {
        if (!widths[i])
            continue;
        enum vms_fit fit = table->columns[i].fit;
        size_t before = fit == VMS_RIGHT ? widths[i] - vms_text_width(cells[i].text) : 0, used = 0;
        blanks += before;
        if (*cells[i].text) {
            vms_buffer_printf(&line, "%*s", (int)blanks, "");
            used = append_cell(&line, &cells[i], fit, widths[i]);
            blanks = 0;
        }
        blanks += widths[i] - VMS_MIN(before + used, widths[i]) + GAP;
    }
    puts(vms_buffer_text(&line));
}

void vms_table_flush(struct vms_table *table)
{
    size_t widths[VMS_MOST_COLUMNS] = {0};
    lay_out(table, widths);
    vms_progress_clear();
    if (!table->has_heading && table->cells.count) {
        struct vms_cell heading[VMS_MOST_COLUMNS];
        for (size_t i = 0; i < table->column_count; i++)
            heading[i] = (struct vms_cell){table->columns[i].title, SIZE_MAX, VMS_BOLD};
        print_row(table, heading, widths);
        table->has_heading = true;
    }
    for (size_t first = 0; first < table->cells.count; first += table->column_count)
        print_row(table, table->cells.items + first, widths);
    table->cells.count = 0;
    vms_arena_reset(&table->arena);
}

void vms_table_text_aside(struct vms_table *table, enum vms_style style, const char *text, const char *aside)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer safe = {0};
    vms_buffer_escaped(&safe, text ? text : "?");
    size_t aside_start = safe.size;
    if (aside && *aside) {
        vms_buffer_puts(&safe, "  ");
        vms_buffer_escaped(&safe, aside);
    }
    struct vms_cell cell = {vms_arena_strdup(&table->arena, vms_buffer_text(&safe)), aside_start,
                            text ? style : VMS_DIM};
    size_t *widest = &table->widest[table->cells.count % table->column_count], width = vms_text_width(cell.text);
    *widest = VMS_MAX(*widest, width);
    vms_vec_push(&table->cells, cell);
    if (table->cells.count == PAGE_ROWS * table->column_count)
        vms_table_flush(table);
}

void vms_table_text(struct vms_table *table, enum vms_style style, const char *text)
{
    vms_table_text_aside(table, style, text, NULL);
}

static enum vms_style style_of_figure(uint64_t value)
{
    return value && value != VMS_UNKNOWN ? VMS_PLAIN : VMS_DIM;
}

void vms_table_size(struct vms_table *table, uint64_t bytes)
{
    vms_table_text(table, style_of_figure(bytes), vms_size_label(bytes).text);
}

void vms_table_count(struct vms_table *table, uint64_t count)
{
    vms_table_text(table, style_of_figure(count), vms_count_label(count).text);
}

void vms_table_estimate(struct vms_table *table, uint64_t bytes, double variance)
{
    vms_table_text(table, style_of_figure(bytes), vms_estimate_label(bytes, variance).text);
}

void vms_table_figure(struct vms_table *table, uint64_t figure, struct vms_label (*label_of)(uint64_t), bool estimated)
{
    vms_table_text(table, style_of_figure(figure), vms_marked_label(label_of(figure), estimated).text);
}

void vms_table_id(struct vms_table *table, uint64_t id)
{
    vms_table_text(table, VMS_PLAIN, vms_id_label(id).text);
}

void vms_table_address(struct vms_table *table, uint64_t address)
{
    vms_table_text(table, VMS_PLAIN, vms_address_label(address).text);
}

void vms_table_time(struct vms_table *table, uint64_t ns)
{
    vms_table_text(table, VMS_PLAIN, vms_local_time_label(ns, false).text);
}

static double share_of(uint64_t part, uint64_t whole)
{
    return part < whole ? (double)part / (double)whole : (double)(whole != 0);
}

void vms_table_share(struct vms_table *table, uint64_t part, uint64_t whole)
{
    char text[16] = "";
    if (part != VMS_UNKNOWN && whole != VMS_UNKNOWN)
        snprintf(text, sizeof text, "%.1f%%", 100 * share_of(part, whole));
    vms_table_text(table, VMS_PLAIN, text);
}

void vms_table_bar(struct vms_table *table, enum vms_style style, uint64_t part, uint64_t whole)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bar = {0};
    if (part != VMS_UNKNOWN && whole != VMS_UNKNOWN && vms_terminal()->width != VMS_ANY_WIDTH) {
        size_t length = (size_t)(share_of(part, whole) * (double)BAR_WIDTH * 8);
        for (size_t i = 0; i < length / 8; i++)
            vms_buffer_puts(&bar, vms_glyph("█", "#"));
        vms_buffer_puts(&bar, vms_glyph(eighths[length % 8], ""));
    }
    vms_table_text(table, style, vms_buffer_text(&bar));
}

void vms_table_blanks(struct vms_table *table, size_t count)
{
    while (count--)
        vms_table_text(table, VMS_PLAIN, "");
}

void vms_table_finish(struct vms_table *table)
{
    vms_table_flush(table);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer dropped = {0};
    for (size_t i = 0; i < table->column_count; i++)
        if (table->dropped[i] && *table->columns[i].title)
            vms_buffer_printf(&dropped, "%s%s", dropped.size ? ", " : "", table->columns[i].title);
    if (dropped.size)
        vms_print_line(VMS_DIM, "No room for %s (a pipe gets all).", vms_buffer_text(&dropped));
}

void vms_print_left_out(uint64_t rows, const char *noun, uint64_t bytes, const char *hint)
{
    if (rows)
        vms_print_line(VMS_DIM, "%s and %s more %s%s with %s (%s)", vms_glyph("…", "..."), vms_count_label(rows).text,
                       noun, vms_plural(rows, noun), vms_size_label(bytes).text, hint);
}
