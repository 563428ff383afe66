/* What surrounds every view: tabs, the choice of view, the scrubber and the status line. */
#include "viewer/tui/chrome.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/trace/live.h"
#include "viewer/tui/global_keys.h"
#include "viewer/tui/help.h"

#define SPINNER_STEP (120 * VMS_MILLISECOND)
enum { LEAST_WIDTH = 40, LEAST_HEIGHT = 10, LONGEST_TITLE = 28 };

static const char *title_of(const struct vms_app *app, size_t number)
{
    if (!number)
        return app->home.view->name;
    const struct vms_tab *tab = app->tabs.items[number - 1];
    return tab->source && tab->source->agent && !strchr(tab->snap, '/') ? tab->snap : vms_basename(tab->snap);
}

static int title_width(const struct vms_app *app, size_t number)
{
    return VMS_MIN(LONGEST_TITLE, vms_cells_of(title_of(app, number)));
}

static void draw_tabs(const struct vms_app *app, struct vms_pen pen)
{
    pen.paper = VMS_WARM;
    vms_pen_write(&pen, vms_ink_on(VMS_WARM) | VMS_STRONG, " vmsnap ");
    pen.paper = VMS_CLEAR;
    const struct vms_tab_watch *watch = app->tab ? &app->tab->watch : NULL;
    if (watch && watch->wanted)
        vms_pen_write_last(&pen, *watch->trouble.message ? VMS_WARNING : VMS_GOOD, " ● watching every %s ",
                           vms_duration_label(watch->every_ns).text);
    else if (watch && *watch->name)
        vms_pen_write_last(&pen, VMS_FAINT, " ○ watch stopped ");
    struct vms_trace_status traced =
        app->tab && app->tab->live ? vms_trace_status(app->tab->live) : (struct vms_trace_status){.has_ended = true};
    if (!traced.has_ended)
        vms_pen_write_last(&pen, traced.is_paused ? VMS_WARNING : VMS_GOOD,
                           traced.is_paused ? " ○ paused " : " ● tracing ");
    size_t current = 0;
    while (app->tab && app->tabs.items[current++] != app->tab)
        continue;
    size_t first = current;
    for (int room = pen.end - pen.x - title_width(app, current) - 4;
         first && (room -= title_width(app, first - 1) + 2) > 0;)
        first--;
    vms_pen_write(&pen, VMS_FAINT, first ? "…" : " ");
    for (size_t number = first; number <= app->tabs.count; number++) {
        int from = pen.x;
        uint32_t ink = number == current ? VMS_BRIGHT : VMS_FAINT;
        if (number != current && number && app->tabs.items[number - 1]->watch.wanted)
            ink = VMS_GOOD;
        pen.paper = number == current ? VMS_RULE | VMS_MARKED : VMS_CLEAR;
        vms_pen_write(&pen, ink, " ");
        vms_pen_column(&pen, -title_width(app, number), ink, title_of(app, number));
        pen.x--;
        vms_pen_write(&pen, ink, " ");
        vms_pen_button(&pen, from, VMS_KEY_PICK_TAB, number);
    }
}

static void draw_view_choice(const struct vms_view_list *views, const struct vms_tab *tab, struct vms_pen pen)
{
    for (size_t i = 0; i < views->count; i++) {
        bool is_chosen = views->numbered[i] == tab->view;
        int from = pen.x;
        pen.paper = is_chosen ? VMS_CHOSEN : VMS_CLEAR;
        vms_pen_write(&pen, VMS_ACCENT, " %zu ", i + 1);
        vms_pen_write(&pen, is_chosen ? VMS_BRIGHT : VMS_INK, "%s ", views->numbered[i]->name);
        vms_pen_button(&pen, from, '1' + (int)i, 0);
    }
    pen.paper = VMS_CLEAR;
    if (tab->base_point != VMS_NO_POINT)
        vms_pen_write_last(&pen, VMS_WARNING, " vs @%zu ", tab->base_point);
    else if (tab->base)
        vms_pen_write_last(&pen, VMS_WARNING, " vs other tab ");
    if (!tab->snapshot)
        return;
    const Vms__Summary *summary = tab->snapshot->model.summary;
    const struct vms_model_process *process = vms_model_pick_process(&tab->snapshot->model, VMS_UNKNOWN);
    bool of_one = process && summary->process_count == 1;
    if (of_one && process->info->pid != VMS_UNKNOWN)
        vms_pen_write_last(&pen, VMS_FAINT, " %.30s · %s ", vms_or(process->info->name, "?"),
                           vms_pid_label(process->info->pid, process->info->role).text);
    else if (!of_one)
        vms_pen_write_last(&pen, VMS_FAINT, " %s ", vms_quantity_label(summary->process_count, "process").text);
}

/* Points are evenly spaced here, so that each can be reached. */
static void draw_scrubber(const struct vms_tab *tab, struct vms_pen pen)
{
    size_t count = tab->points.count;
    int from = pen.x;
    vms_pen_write(&pen, tab->next_frame_ns ? VMS_GOOD : VMS_FAINT, tab->next_frame_ns ? " ■ " : " ▶ ");
    vms_pen_button(&pen, from, ' ', 0);
    int digits = vms_cells_of(vms_id_label(count).text);
    VMS_AUTO_FREE char *position = vms_format("@%zu", tab->point);
    vms_pen_write_last(&pen, VMS_FAINT, "/%zu ", count - 1);
    vms_pen_write_last(&pen, VMS_BRIGHT, " %*s", digits + 1, position);
    size_t width = (size_t)VMS_MAX(pen.end - pen.x, 2), cursor = tab->point * (width - 1) / (count - 1);
    for (size_t x = 0; x < width; x++) {
        struct vms_cell cell = {x <= cursor ? L'━' : L'─', x <= cursor ? VMS_ACCENT : VMS_RULE, VMS_CLEAR};
        if (x == cursor)
            cell = (struct vms_cell){L'●', VMS_BRIGHT, VMS_CLEAR};
        else if (tab->base_point != VMS_NO_POINT && x == tab->base_point * (width - 1) / (count - 1))
            cell = (struct vms_cell){'B', VMS_WARNING | VMS_STRONG, VMS_CLEAR};
        vms_canvas_put(pen.canvas, pen.x + (int)x, pen.y, cell);
        vms_canvas_button(pen.canvas, (struct vms_rect){pen.x + (int)x, pen.y, 1, 1}, VMS_KEY_PICK_POINT,
                          (x * (count - 1) + (width - 1) / 2) / (width - 1));
    }
}

static void draw_hint(const struct vms_app *app, struct vms_pen *pen, const struct vms_binding *binding,
                      const char *hint)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer keys = {0};
    vms_binding_name(binding, " ", app->views->count, &keys);
    if (pen->x + vms_cells_of(vms_buffer_text(&keys)) + vms_cells_of(hint) + 3 > pen->end)
        return;
    int from = pen->x;
    vms_pen_write(pen, VMS_ACCENT | VMS_STRONG, " %s", vms_buffer_text(&keys));
    vms_pen_write(pen, VMS_FAINT, " %s ", hint);
    vms_pen_button(pen, from, binding->hint_key ? binding->hint_key : binding->keys[0], 0);
}

static void draw_hints_of(const struct vms_app *app, struct vms_pen *pen, const struct vms_binding *table)
{
    VMS_AUTO_VEC vms_bindings bindings = vms_keys_list(table);
    for (int pass = 0; pass < 2; pass++) {
        VMS_EACH(item, &bindings) {
            const struct vms_binding *binding = *item;
            if (binding->hint && binding->hint_comes_first == !pass &&
                (!binding->is_hinted || binding->is_hinted(app->tab)))
                draw_hint(app, pen, binding, binding->hint);
        }
    }
}

/* The key for help has a place of its own at the end, so that it always shows. */
static void draw_hints(const struct vms_app *app, struct vms_pen pen)
{
    size_t choice;
    struct vms_pen last = pen;
    pen.end = last.x = pen.end - (int)strlen(" ? help ");
    draw_hint(app, &last, vms_keys_find(vms_global_keys, '?', &choice), "help");
    draw_hints_of(app, &pen, vms_app_view(app)->keys);
    if (app->tab) {
        draw_hints_of(app, &pen, vms_tab_keys);
        draw_hints_of(app, &pen, vms_global_keys);
    }
}

static void draw_progress(const struct vms_job *job, struct vms_pen pen)
{
    uint64_t done = job->bytes_done, total = job->bytes_total;
    vms_pen_write_last(&pen, VMS_FAINT, " Esc cancels ");
    vms_pen_write(&pen, VMS_ACCENT, " %c ", "|/-\\"[vms_monotonic_ns() / SPINNER_STEP % 4]);
    vms_pen_write(&pen, VMS_INK, "%s… ", job->title);
    if (total)
        vms_draw_bar(&pen, 16, VMS_ACCENT, vms_share(done, total));
    if (done)
        vms_pen_write(&pen, VMS_FAINT, "%s", vms_size_label(done).text);
}

static const struct vms_error *find_trouble(struct vms_app *app)
{
    const struct vms_listing *listing = vms_view_context(app, NULL, app->home.view).state;
    const struct vms_error *trouble = !app->tab                    ? &listing->trouble
                                      : *app->tab->trouble.message ? &app->tab->trouble
                                                                   : &app->tab->watch.trouble;
    return *trouble->message ? trouble : NULL;
}

/* A long message gets more rows, over the view. */
static void draw_message(struct vms_canvas *canvas, uint32_t ink, const char *text)
{
    struct vms_rect screen = {0, 0, canvas->width, canvas->height};
    int cells = vms_cells_of(text), width = canvas->width - 2;
    struct vms_rect area = vms_rect_cut_bottom(&screen, cells <= width ? 1 : VMS_MIN(cells / (width - 12) + 1, 6));
    vms_canvas_fill(canvas, area, VMS_PANEL);
    vms_draw_wrapped(canvas, (struct vms_rect){1, area.y, width, area.height}, ink, text);
}

static void draw_status(struct vms_app *app, struct vms_pen pen)
{
    const struct vms_job *job = vms_app_slow_job(app);
    const struct vms_error *trouble = find_trouble(app);
    if (app->prompt.question) {
        vms_prompt_draw(&app->prompt, pen);
    } else if (app->message) {
        draw_message(pen.canvas, app->message_ink, app->message);
    } else if (trouble && vms_is_lost_agent(trouble)) {
        vms_pen_write(&pen, VMS_WARNING | VMS_STRONG, " Lost %s; trying again.", vms_or(trouble->agent, "the agent"));
        vms_pen_write(&pen, VMS_WARNING, " %s", trouble->message);
    } else if (job) {
        draw_progress(job, pen);
    } else if (trouble && vms_app_view_is_ready(app)) {
        VMS_AUTO_FREE char *line = vms_error_line(trouble);
        draw_message(pen.canvas, VMS_WARNING, line);
    } else {
        draw_hints(app, pen);
    }
}

/* Heads a view of one process among several. False if that process is not in the snapshot. */
static bool draw_chosen_process(const struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect *area)
{
    const struct vms_model *model = &tab->snapshot->model;
    const struct vms_model_process *process = vms_model_pick_process(model, tab->pid);
    if (!process && tab->pid != VMS_UNKNOWN) {
        VMS_AUTO_FREE char *message = vms_format("This snapshot has no process %s.", vms_id_label(tab->pid).text);
        vms_draw_notice(canvas, *area, message, "P goes to the first that it has");
        return false;
    }
    if (!process || model->processes.count < 2)
        return true;
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(area, 1), 0);
    int from = pen.x;
    vms_pen_write(&pen, VMS_INK, "Process %zu of %zu: ", process->index + 1, model->processes.count);
    vms_pen_write(&pen, VMS_BRIGHT, "%.32s", vms_or(process->info->name, "?"));
    vms_pen_write(&pen, VMS_FAINT, " (%s)  ", vms_pid_label(process->info->pid, process->info->role).text);
    vms_pen_write(&pen, VMS_ACCENT, "P");
    vms_pen_write(&pen, VMS_FAINT, " next");
    vms_pen_button(&pen, from, 'P', 0);
    return true;
}

static void draw_view(struct vms_app *app, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_view *view = vms_app_view(app);
    struct vms_context context = vms_view_context(app, app->tab, view);
    bool of_one_process = app->tab && app->tab->snapshot && view->shows_one_process;
    if (!of_one_process || draw_chosen_process(app->tab, canvas, &area))
        view->draw(&context, canvas, area);
}

static void draw_body(struct vms_app *app, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_error *trouble = find_trouble(app);
    struct vms_rect screen = canvas->clip;
    canvas->clip = area;
    vms_rect_cut_left(&area, 1);
    vms_rect_cut_right(&area, 1);
    if (app->shows_help)
        vms_help_draw(app, canvas, area);
    else if (vms_app_view_is_ready(app))
        draw_view(app, canvas, area);
    else if (trouble)
        vms_draw_notice(canvas, area, trouble->message, trouble->hint);
    else if (app->tab && app->tab->source && !app->tab->points.count)
        vms_draw_notice(canvas, area,
                        app->tab->watch.wanted ? "Waiting for the first snapshot…" : "w starts the watch.", NULL);
    else
        vms_draw_notice(canvas, area, "Loading…", NULL);
    canvas->clip = screen;
}

void vms_app_draw(struct vms_app *app, struct vms_canvas *canvas)
{
    struct vms_rect area = canvas->clip;
    if (area.width < LEAST_WIDTH || area.height < LEAST_HEIGHT) {
        vms_draw_wrapped(canvas, area, VMS_INK, "The window is too small.");
        return;
    }
    struct vms_rect top = vms_rect_cut_top(&area, app->tab ? 2 : 1);
    struct vms_rect bottom = vms_rect_cut_bottom(&area, app->tab && app->tab->points.count > 1 ? 2 : 1);
    vms_canvas_fill(canvas, top, VMS_PANEL);
    vms_canvas_fill(canvas, bottom, VMS_PANEL);
    draw_tabs(app, vms_pen_at(canvas, top, 0));
    if (app->tab)
        draw_view_choice(app->views, app->tab, vms_pen_at(canvas, top, 1));
    if (app->tab && bottom.height > 1)
        draw_scrubber(app->tab, vms_pen_at(canvas, bottom, 0));
    if (canvas->height >= 30 || !app->tab)
        vms_rect_cut_top(&area, 1);
    draw_body(app, canvas, area);
    draw_status(app, vms_pen_at(canvas, bottom, bottom.height - 1));
}
