#include "viewer/tui/screen/widgets.h"

#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/analysis/space/region_history.h"
#include "viewer/model/call_site.h"
#include "viewer/output/labels.h"

enum { WHEEL_ROWS = 3, NOTICE_WIDTH = 72, TIME_LABEL_ROOM = 18 };

bool vms_list_handle(struct vms_list *list, const struct vms_event *event, size_t count)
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
        return false;
    }
    list->row = VMS_MIN(list->row - VMS_MIN(list->row, back) + on, count ? count - 1 : 0);
    return true;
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

void vms_draw_lack(struct vms_canvas *canvas, struct vms_rect area, const struct vms_model *model, const char *what,
                   const char *fallback_hint)
{
    const Vms__Missing *missing = vms_model_find_missing(model, what);
    const char *why = missing ? vms_or(missing->why, "") : "";
    VMS_AUTO_FREE char *message = vms_format("This snapshot has no %s%s%s.", what, *why ? ": " : "", why);
    vms_draw_notice(canvas, area, message, vms_or(missing ? missing->hint : NULL, fallback_hint));
}

void vms_draw_frame(struct vms_pen *pen, uint32_t ink, const struct vms_model_frame *frame)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_frame_name(frame, &text);
    vms_pen_write(pen, ink, "%s", vms_buffer_text(&text));
    text.size = 0;
    vms_frame_place(frame, &text);
    if (text.size && pen->x + 1 + vms_cells_of(vms_buffer_text(&text)) <= pen->end)
        vms_pen_write(pen, VMS_FAINT, " %s", vms_buffer_text(&text));
}

void vms_draw_stack(struct vms_canvas *canvas, struct vms_rect area, const struct vms_model_process *process,
                    uint32_t stack)
{
    uint32_t node = stack < process->leaf_of_stack.count ? process->leaf_of_stack.items[stack] : 0;
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    if (!node)
        vms_pen_write(&pen, VMS_FAINT, "unknown");
    for (int row = 0; node && row < area.height; node = vms_node_caller(process, node), row++) {
        pen = vms_pen_at(canvas, area, row);
        if (row + 1 == area.height && vms_node_caller(process, node))
            vms_pen_write_last(&pen, VMS_FAINT, " …");
        vms_draw_frame(&pen, row ? VMS_INK : VMS_BRIGHT, vms_node_frame(process, node));
    }
}

void vms_draw_region(struct vms_pen *pen, const struct vms_model_region *region)
{
    vms_draw_swatch(pen, vms_category_pixel(region->category), VMS_BRIGHT,
                    vms_or(region->type, vms_category_name(region->category)));
    if (vms_region_is_placed(region))
        vms_pen_write(pen, VMS_INK, " %s-%s", vms_address_label(region->start).text,
                      vms_address_label(region->start + region->size).text);
    vms_pen_write(pen, VMS_FAINT, " %s%s%s ", vms_or(region->protection, ""), region->max_protection ? "/" : "",
                  vms_or(region->max_protection, ""));
    const char *detail = vms_or(region->detail, "");
    vms_pen_write(pen, VMS_INK, "%s", vms_cells_of(detail) <= pen->end - pen->x ? detail : vms_basename(detail));
}

void vms_draw_time_axis(struct vms_canvas *canvas, struct vms_rect row, const struct vms_timeline *timeline,
                        double from, double to, bool by_point)
{
    int steps = VMS_MAX(1, row.width / TIME_LABEL_ROOM);
    struct vms_label before = {""};
    for (int i = 0; i <= steps; i++) {
        double position = from + (to - from) * i / steps;
        size_t point = (size_t)VMS_MAX(0, VMS_MIN(position, to - 0.5));
        if (by_point && point >= timeline->points.count)
            return;
        struct vms_label label =
            vms_timeline_position_label(timeline, by_point ? vms_timeline_position(timeline, point) : position);
        struct vms_pen pen = vms_pen_at(canvas, row, 0);
        pen.x += vms_clamp((row.width - 1) * i / steps - vms_cells_of(label.text) / 2, 0,
                           row.width - vms_cells_of(label.text));
        if (strcmp(label.text, before.text) != 0)
            vms_pen_write(&pen, VMS_FAINT, "%s", label.text);
        before = label;
    }
}

const char *vms_region_name(const struct vms_model_region *region)
{
    return region->detail && *region->detail == '/' ? vms_basename(region->detail) : vms_or(region->type, "?");
}

struct vms_pixel vms_category_pixel(Vms__Category category)
{
    return (struct vms_pixel){vms_category_colour(category), "ocdhsmSy"[category]};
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
