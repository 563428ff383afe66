#include "viewer/tui/screen/widgets.h"

#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"

enum { WHEEL_ROWS = 3, NOTICE_WIDTH = 72 };

bool vms_list_is_activated(const struct vms_list *list, const struct vms_event *event)
{
    return event->key == VMS_KEY_PICK_ROW && event->value == list->row;
}

void vms_list_handle(struct vms_list *list, const struct vms_event *event, size_t count)
{
    size_t page = (size_t)VMS_MAX(list->height - 1, 1), back = 0, on = 0;
    switch (event->key) {
    case VMS_KEY_UP:
        back = 1;
        break;
    case VMS_KEY_DOWN:
        on = 1;
        break;
    case VMS_KEY_WHEEL_UP:
        back = WHEEL_ROWS;
        break;
    case VMS_KEY_WHEEL_DOWN:
        on = WHEEL_ROWS;
        break;
    case VMS_KEY_PAGE_UP:
        back = page;
        break;
    case VMS_KEY_PAGE_DOWN:
        on = page;
        break;
    case VMS_KEY_HOME:
        back = list->row;
        break;
    case VMS_KEY_END:
        on = count;
        break;
    case VMS_KEY_PICK_ROW:
        list->row = event->value;
        break;
    default:
        return;
    }
    list->row = VMS_MIN(list->row - VMS_MIN(list->row, back) + on, count ? count - 1 : 0);
}

int vms_list_draw(struct vms_list *list, struct vms_canvas *canvas, struct vms_rect area, size_t count)
{
    list->height = area.height;
    if (!count || area.height <= 0)
        return 0;
    size_t height = (size_t)area.height;
    list->row = VMS_MIN(list->row, count - 1);
    list->top = VMS_MIN(VMS_MIN(list->top, list->row), count - VMS_MIN(count, height));
    if (list->row >= list->top + height)
        list->top = list->row + 1 - height;
    int shown = (int)VMS_MIN(height, count - list->top);
    for (int i = 0; i < shown; i++) {
        struct vms_rect row = {area.x, area.y + i, area.width, 1};
        vms_canvas_button(canvas, row, VMS_KEY_PICK_ROW, list->top + (size_t)i);
        if (list->top + (size_t)i == list->row)
            vms_canvas_fill(canvas, row, VMS_CHOSEN);
    }
    for (size_t i = list->top * height / count; count > height && i <= (list->top + height - 1) * height / count; i++)
        vms_canvas_put(canvas, area.x + area.width, area.y + (int)i, (struct vms_cell){L'▕', VMS_FAINT, VMS_CLEAR});
    return shown;
}

void vms_draw_heading(struct vms_pen pen, const char *title)
{
    vms_pen_write(&pen, VMS_ACCENT | VMS_STRONG, "%s ", title);
    for (; pen.x < pen.end; pen.x++)
        vms_canvas_put(pen.canvas, pen.x, pen.y, (struct vms_cell){L'─', VMS_RULE, VMS_CLEAR});
}

void vms_draw_bar(struct vms_pen *pen, int width, uint32_t colour, double share)
{
    int halves = share > 0 ? VMS_MAX(1, (int)(VMS_MIN(share, 1) * width * 2 + 0.5)) : 0;
    for (int i = 0; i < width && pen->x + i < pen->end; i++, halves -= 2) {
        struct vms_cell cell = {L'━', halves > 0 ? colour : 0x21262d, VMS_CLEAR};
        if (!pen->canvas->blocks && halves <= 0)
            cell.glyph = ' ';
        else if (pen->canvas->blocks && halves == 1)
            cell.glyph = L'╸';
        vms_canvas_put(pen->canvas, pen->x + i, pen->y, cell);
    }
    pen->x += width + 1;
}

void vms_draw_swatch(struct vms_pen *pen, struct vms_pixel pixel, uint32_t ink, const char *name)
{
    if (pen->canvas->blocks)
        vms_pen_write(pen, pixel.colour, "■");
    else
        vms_pen_write(pen, pixel.colour, "%c", pixel.letter);
    vms_pen_write(pen, ink, " %s", name);
}

int vms_draw_wrapped(struct vms_canvas *canvas, struct vms_rect area, uint32_t ink, const char *text)
{
    int row = 0;
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    VMS_AUTO_FREE char *copy = vms_strdup(text);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        if (pen.x > area.x && pen.x + vms_cells_of(word) > pen.end)
            pen = vms_pen_at(canvas, area, ++row);
        vms_pen_write(&pen, ink, "%s ", word);
    }
    return VMS_MIN(row + 1, area.height);
}

void vms_draw_notice(struct vms_canvas *canvas, struct vms_rect area, const char *message, const char *hint)
{
    int wanted = VMS_MIN(NOTICE_WIDTH, VMS_MAX(vms_cells_of(message), vms_cells_of(vms_or(hint, ""))));
    int margin = VMS_MAX(0, (area.width - wanted) / 2);
    vms_rect_cut_left(&area, margin);
    vms_rect_cut_right(&area, margin);
    vms_rect_cut_top(&area, area.height / 3);
    vms_rect_cut_top(&area, vms_draw_wrapped(canvas, area, VMS_INK, message) + 1);
    vms_draw_wrapped(canvas, area, VMS_FAINT, vms_or(hint, ""));
}

double vms_share(uint64_t part, uint64_t whole)
{
    return whole && whole != VMS_UNKNOWN && part != VMS_UNKNOWN ? (double)part / (double)whole : 0;
}

struct vms_label vms_percent_label(uint64_t part, uint64_t whole)
{
    struct vms_label label = {"?"};
    if (part != VMS_UNKNOWN && whole != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "%.1f%%", 100 * vms_share(part, whole));
    return label;
}

struct vms_label vms_signed_label(uint64_t before, uint64_t after, struct vms_label (*label)(uint64_t))
{
    struct vms_label result = {"?"};
    if (before != VMS_UNKNOWN && after != VMS_UNKNOWN)
        snprintf(result.text, sizeof result.text, "%c%.36s", after < before ? '-' : '+',
                 label(after < before ? before - after : after - before).text);
    return result;
}

uint32_t vms_change_ink(uint64_t before, uint64_t after)
{
    if (before == after || before == VMS_UNKNOWN || after == VMS_UNKNOWN)
        return VMS_FAINT;
    return after > before ? VMS_GROWN : VMS_SHRUNK;
}
