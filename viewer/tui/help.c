#include "viewer/tui/help.h"

#include <string.h>

#include "viewer/tui/global_keys.h"

enum { KEY_COLUMN = 13, COLUMN = 60 };

/* With the heading and a gap. */
static int count_rows(const struct vms_binding *table)
{
    VMS_AUTO_VEC vms_bindings bindings = vms_keys_list(table);
    int rows = 2;
    VMS_EACH(binding, &bindings)
        rows += (*binding)->description && !strstr((*binding)->description, "%s");
    return rows;
}

static void draw_section(const struct vms_app *app, struct vms_canvas *canvas, struct vms_rect *area, const char *title,
                         const struct vms_binding *table)
{
    VMS_AUTO_VEC vms_bindings bindings = vms_keys_list(table);
    struct vms_rect section = vms_rect_cut_top(area, count_rows(table));
    int row = 0;
    struct vms_pen pen = vms_pen_at(canvas, section, row);
    vms_draw_heading(pen, title);
    VMS_EACH(binding, &bindings) {
        const char *description = (*binding)->description;
        if (!description)
            continue;
        const char *gap = strstr(description, "%s");
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer keys = {0};
        vms_binding_name(*binding, gap ? " and " : " ", app->views->count, &keys);
        if (gap) {
            vms_pen_write(&pen, VMS_INK, "%.*s%s%s", (int)(gap - description), description, vms_buffer_text(&keys),
                          gap + strlen("%s"));
            continue;
        }
        pen = vms_pen_at(canvas, section, ++row);
        vms_pen_column(&pen, -KEY_COLUMN, VMS_WARM | VMS_STRONG, vms_buffer_text(&keys));
        vms_pen_write(&pen, VMS_INK, "%s", description);
    }
}

void vms_help_draw(struct vms_app *app, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_view *view = vms_app_view(app);
    bool has_general = !vms_keys_take_text(view->keys), side_by_side = area.width >= 2 * COLUMN;
    int own = count_rows(view->keys);
    int general = (app->tab ? count_rows(vms_tab_keys) : 0) + (has_general ? count_rows(vms_global_keys) : 0);
    int rows = side_by_side ? VMS_MAX(own, general) : own + general;
    struct vms_rect footer = vms_rect_cut_bottom(&area, 1);
    app->help_scroll = vms_clamp(app->help_scroll, 0, rows - area.height);

    struct vms_rect left = {area.x, area.y - app->help_scroll, side_by_side ? COLUMN - 2 : area.width, rows};
    struct vms_rect right = {area.x + COLUMN, left.y, COLUMN, rows};
    draw_section(app, canvas, &left, view->name, view->keys);
    if (app->tab)
        draw_section(app, canvas, side_by_side ? &right : &left, "In a tab", vms_tab_keys);
    if (has_general)
        draw_section(app, canvas, side_by_side ? &right : &left, "Everywhere", vms_global_keys);
    vms_canvas_fill(canvas, footer, VMS_PAPER);
    struct vms_pen pen = vms_pen_at(canvas, footer, 0);
    vms_pen_write(&pen, VMS_FAINT, "%sAny other key closes this. The mouse clicks, drags and scrolls.",
                  rows > area.height ? "↑ ↓ scroll. " : "");
}

void vms_help_handle(struct vms_app *app, int key)
{
    int down = key == VMS_KEY_DOWN || key == VMS_KEY_WHEEL_DOWN ? 1 : key == VMS_KEY_PAGE_DOWN ? 10 : 0;
    int up = key == VMS_KEY_UP || key == VMS_KEY_WHEEL_UP ? 1 : key == VMS_KEY_PAGE_UP ? 10 : 0;
    app->help_scroll += down - up;
    app->shows_help = down || up;
}
