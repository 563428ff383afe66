#include "viewer/tui/app/app.h"

enum { KEY_COLUMN = 13, COLUMN = 60 };

static const struct vms_key_help in_series[] = {
    {", .", "the snapshot before, or after", 0, NULL},
    {"< >", "the first, or the last", 0, NULL},
    {"[ ]", "the nearest with stacks before, or after", 0, NULL},
    {"p", "the recorded peak, then the highest total", 0, NULL},
    {"Space", "play or pause", 0, NULL},
    {"b", "make this snapshot the baseline, or drop it", 0, NULL},
    {"B", "make another tab's snapshot the baseline", 0, NULL},
    {"P", "the next process, for regions and the map", 0, NULL},
    {"t", "take another snapshot of the process", 0, NULL},
    {"w", "start or stop watching it", 0, NULL},
    {"1 to 6", "choose the view", 0, NULL},
    {"x", "close the tab", 0, NULL},
    {0},
};

static const struct vms_key_help anywhere[] = {
    {"h j k l g G", "as the arrows, Home and End", 0, NULL},
    {"Tab", "the next tab; with Shift the one before", 0, NULL},
    {"a s", "list the processes, or the stored snapshots", 0, NULL},
    {"o", "open a file or a stored snapshot", 0, NULL},
    {"i", "set the interval of watches", 0, NULL},
    {"Esc", "cancel what is loading, or go back", 0, NULL},
    {"r", "try again", 0, NULL},
    {"q", "quit", 0, NULL},
    {0},
};

static int count_rows(const struct vms_key_help *keys)
{
    int rows = 2;
    for (; keys->keys; keys++)
        rows++;
    return rows;
}

static void draw_section(struct vms_canvas *canvas, struct vms_rect *area, const char *title,
                         const struct vms_key_help *keys)
{
    struct vms_rect section = vms_rect_cut_top(area, count_rows(keys));
    vms_draw_heading(vms_pen_at(canvas, section, 0), title);
    for (int row = 1; keys->keys; keys++, row++) {
        struct vms_pen pen = vms_pen_at(canvas, section, row);
        vms_pen_column(&pen, -KEY_COLUMN, VMS_WARM | VMS_STRONG, keys->keys);
        vms_pen_write(&pen, VMS_INK, "%s", keys->meaning);
    }
}

void vms_help_draw(struct vms_app *app, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_view *view = vms_app_view(app);
    bool has_general = view != &vms_processes_view, side_by_side = area.width >= 2 * COLUMN;
    int own = count_rows(view->keys);
    int general = (app->tab ? count_rows(in_series) : 0) + (has_general ? count_rows(anywhere) : 0);
    int rows = side_by_side ? VMS_MAX(own, general) : own + general;
    struct vms_rect footer = vms_rect_cut_bottom(&area, 1);
    app->help_scroll = vms_clamp(app->help_scroll, 0, rows - area.height);

    struct vms_rect left = {area.x, area.y - app->help_scroll, side_by_side ? COLUMN - 2 : area.width, rows};
    struct vms_rect right = {area.x + COLUMN, left.y, COLUMN, rows};
    draw_section(canvas, &left, view->name, view->keys);
    if (app->tab)
        draw_section(canvas, side_by_side ? &right : &left, "In a tab", in_series);
    if (has_general)
        draw_section(canvas, side_by_side ? &right : &left, "Everywhere", anywhere);
    vms_canvas_fill(canvas, footer, VMS_PAPER);
    struct vms_pen pen = vms_pen_at(canvas, footer, 0);
    vms_pen_write(&pen, VMS_FAINT, "%sAny other key closes this. The mouse clicks, drags and scrolls.",
                  rows > area.height ? "↑ ↓ scroll. " : "");
}
