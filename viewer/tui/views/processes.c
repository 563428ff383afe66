#include <string.h>

#include "viewer/output/labels.h"
#include "viewer/tui/app/app.h"

typedef VMS_VEC(const Vms__Process *) process_rows;

static bool matches(const Vms__Process *process, const char *filter)
{
    for (size_t i = 0; i < process->n_aliases; i++)
        if (strcasestr(process->aliases[i], filter))
            return true;
    return strcasestr(vms_or(process->name, ""), filter) || strcasestr(vms_or(process->user, ""), filter) ||
           !strncmp(vms_id_label(process->pid).text, filter, strlen(filter));
}

/* Adding 1 wraps an unknown footprint round to the smallest. */
static int largest_first(const void *left, const void *right)
{
    const Vms__Process *a = *(const Vms__Process *const *)left, *b = *(const Vms__Process *const *)right;
    int order = VMS_COMPARE(b->footprint + 1, a->footprint + 1);
    return order ? order : VMS_COMPARE(a->pid, b->pid);
}

/* The cursor stays on its process when the order changes, so that Enter takes the one that the user chose. */
static process_rows list_rows(struct vms_home *home)
{
    process_rows rows = {0};
    struct vms_listing *listing = &home->processes;
    VMS_EACH(item, &listing->items) {
        if (matches(*item, vms_buffer_text(&listing->filter)))
            vms_vec_push(&rows, *item);
    }
    vms_vec_sort(&rows, largest_first);
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i]->pid == home->chosen_pid)
            listing->list.row = i;
    if (rows.count) {
        listing->list.row = VMS_MIN(listing->list.row, rows.count - 1);
        home->chosen_pid = rows.items[listing->list.row]->pid;
    }
    return rows;
}

static void draw(struct vms_app *app, struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    (void)tab;
    struct vms_listing *listing = &app->home.processes;
    if (!vms_home_draw_top(app, listing, canvas, &area))
        return;
    VMS_AUTO_VEC process_rows rows = list_rows(&app->home);
    int bar = area.width >= 100 ? 16 : 8;
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    vms_pen_write(&pen, VMS_FAINT, "%8s %-20s %-10s %10s %*s %-8s PATH", "PID", "NAME", "USER", "FOOTPRINT", bar, "",
                  "RECORDED");
    if (!rows.count)
        vms_draw_notice(canvas, area, "No process matches.", "Esc clears the filter");
    for (int i = 0, shown = vms_list_draw(&listing->list, canvas, area, rows.count); i < shown; i++) {
        const Vms__Process *process = rows.items[listing->list.top + (size_t)i];
        pen = vms_pen_at(canvas, area, i);
        vms_pen_column(&pen, 8, VMS_FAINT, vms_id_label(process->pid).text);
        vms_pen_column(&pen, -20, VMS_BRIGHT, vms_or(process->name, "?"));
        vms_pen_column(&pen, -10, VMS_INK, vms_or(process->user, "?"));
        vms_pen_column(&pen, 10, VMS_INK, vms_size_label(process->footprint).text);
        vms_draw_bar(&pen, bar, VMS_WARM, vms_share(process->footprint, rows.items[0]->footprint));
        vms_pen_column(&pen, -8, VMS_GOOD, process->recorded ? "yes" : "");
        vms_pen_write(&pen, VMS_FAINT, "%s", vms_or(process->path, ""));
    }
}

static void capture(struct vms_app *app, const Vms__Process *chosen, bool watch)
{
    struct vms_subject_process process = {.pid = chosen->pid};
    snprintf(process.agent, sizeof process.agent, "%s", app->home.agents.items[app->home.agent]);
    snprintf(process.name, sizeof process.name, "%s", vms_or(chosen->name, "?"));
    if (watch)
        vms_ask_watch(app, &process);
    else
        vms_ask_take(app, &process, NULL);
}

static bool handle(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    (void)tab;
    struct vms_listing *listing = &app->home.processes;
    VMS_AUTO_VEC process_rows rows = list_rows(&app->home);
    struct vms_event move = *event;
    if (event->key == VMS_CONTROL('n') || event->key == VMS_CONTROL('p'))
        move.key = event->key == VMS_CONTROL('n') ? VMS_KEY_DOWN : VMS_KEY_UP;
    if (event->key == VMS_KEY_PICK_ROW && event->value == listing->list.row)
        move.key = VMS_KEY_ENTER;

    if (move.key == VMS_KEY_ENTER || move.key == VMS_CONTROL('w')) {
        if (rows.count)
            capture(app, rows.items[listing->list.row], move.key != VMS_KEY_ENTER);
    } else if (vms_list_handle(&listing->list, &move, rows.count)) {
        app->home.chosen_pid = VMS_UNKNOWN;
    } else if (move.key != '?' &&
               vms_edit_text(&listing->filter, move.key == VMS_KEY_ESCAPE ? VMS_CONTROL('u') : move.key)) {
        app->home.chosen_pid = VMS_UNKNOWN;
        listing->list.row = 0;
    } else {
        return vms_home_handle(app, event);
    }
    return true;
}

static const struct vms_key_help keys[] = {
    {"Enter", "take and name a snapshot", VMS_KEY_ENTER, "take"},
    {"^W", "watch the process", VMS_CONTROL('w'), "watch"},
    {"^E", "set the interval of watches", VMS_CONTROL('e'), "interval"},
    {"^S", "list the stored snapshots", VMS_CONTROL('s'), "stored"},
    {"^O", "open a file", VMS_CONTROL('o'), "open"},
    {"^C", "quit", VMS_CONTROL('c'), "quit"},
    {"← →", "choose the agent", VMS_KEY_RIGHT, "agent"},
    {"↑ ↓ ^P ^N", "choose a process", 0, NULL},
    {"letters", "filter; Esc clears", 0, NULL},
    {"^R", "ask the agent again", 0, NULL},
    {"Tab", "go to the next tab", 0, NULL},
    {0},
};

const struct vms_view vms_processes_view = {"Processes", VMS_NEEDS_SNAPSHOT, keys, draw, handle};
