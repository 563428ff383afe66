#include <string.h>

#include "viewer/output/labels.h"
#include "viewer/tui/app/actions.h"
#include "viewer/tui/views/stored.h"

struct processes {
    struct vms_listing listing;
    uint64_t chosen_pid;
};

static void advance(const struct vms_context *context)
{
    struct processes *state = context->state;
    if (!state->listing.has_arrived)
        state->chosen_pid = VMS_UNKNOWN;
    vms_home_load(context->app, &state->listing, VMS_LISTS_PROCESSES);
}

typedef VMS_VEC(const Vms__Process *) process_rows;

static bool matches(const Vms__Process *process, const char *filter)
{
    for (size_t i = 0; i < process->n_aliases; i++)
        if (strcasestr(process->aliases[i], filter))
            return true;
    return strcasestr(vms_or(process->name, ""), filter) || strcasestr(vms_or(process->user, ""), filter) ||
           strcasestr(vms_or(process->role, ""), filter) ||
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
static process_rows list_rows(struct processes *state)
{
    process_rows rows = {0};
    struct vms_listing *listing = &state->listing;
    VMS_EACH(item, &listing->items) {
        if (matches(*item, vms_buffer_text(&listing->filter)))
            vms_vec_push(&rows, *item);
    }
    vms_vec_sort(&rows, largest_first);
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i]->pid == state->chosen_pid)
            listing->list.row = i;
    if (rows.count) {
        listing->list.row = VMS_MIN(listing->list.row, rows.count - 1);
        state->chosen_pid = rows.items[listing->list.row]->pid;
    }
    return rows;
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_listing *listing = context->state;
    if (!vms_home_draw_top(context->app, listing, "type a name, pid or user", canvas, &area))
        return;
    VMS_AUTO_VEC process_rows rows = list_rows(context->state);
    int bar = area.width >= 100 ? 16 : 8, role_width = 0;
    VMS_EACH(row, &rows) {
        if ((*row)->role)
            role_width = VMS_MAX(role_width, (int)VMS_MAX(strnlen((*row)->role, 24), strlen("ROLE")));
    }
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    vms_pen_write(&pen, VMS_FAINT, "%8s %-20s %-10s %10s %*s %-8s %-*sPATH", "PID", "NAME", "USER", "FOOTPRINT", bar,
                  "", "RECORDED", role_width ? role_width + 1 : 0, role_width ? "ROLE" : "");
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
        if (role_width)
            vms_pen_column(&pen, -role_width, VMS_INK, vms_or(process->role, ""));
        vms_pen_write(&pen, VMS_FAINT, "%s", vms_or(process->path, ""));
    }
}

/* False if no process matches the filter. */
static bool find_chosen(const struct vms_context *context, struct vms_subject_process *process)
{
    struct processes *state = context->state;
    const struct vms_home *home = &context->app->home;
    VMS_AUTO_VEC process_rows rows = list_rows(state);
    if (!rows.count)
        return false;
    const Vms__Process *chosen = rows.items[state->listing.list.row];
    *process = (struct vms_subject_process){.pid = chosen->pid};
    snprintf(process->agent, sizeof process->agent, "%s", home->agents.items[home->agent]);
    snprintf(process->name, sizeof process->name, "%s", vms_or(chosen->name, "?"));
    return true;
}

static void take(const struct vms_context *context)
{
    struct vms_subject_process process;
    if (find_chosen(context, &process))
        vms_ask_take(context->app, &process, NULL);
}

static void watch(const struct vms_context *context)
{
    struct vms_subject_process process;
    if (find_chosen(context, &process))
        vms_ask_watch(context->app, &process);
}

static void move_cursor(struct processes *state, const struct vms_event *event)
{
    VMS_AUTO_VEC process_rows rows = list_rows(state);
    vms_list_handle(&state->listing.list, event, rows.count);
    state->chosen_pid = VMS_UNKNOWN;
}

static void step(const struct vms_context *context)
{
    move_cursor(context->state, &(struct vms_event){.key = context->choice % 2 ? VMS_KEY_DOWN : VMS_KEY_UP});
}

static void choose_process(const struct vms_context *context)
{
    struct processes *state = context->state;
    if (vms_list_is_activated(&state->listing.list, &context->event))
        take(context);
    else
        move_cursor(state, &context->event);
}

static void edit_filter(struct processes *state, int key)
{
    vms_edit_text(&state->listing.filter, key);
    state->chosen_pid = VMS_UNKNOWN;
    state->listing.list.row = 0;
}

static void type(const struct vms_context *context)
{
    edit_filter(context->state, context->event.key);
}

static void clear_filter(const struct vms_context *context)
{
    edit_filter(context->state, VMS_CONTROL('u'));
}

static void list_stored(const struct vms_context *context)
{
    vms_home_show(context->app, &vms_stored_view);
}

static const struct vms_binding keys[] = {
    {{VMS_KEY_ENTER}, "take and name a snapshot", take, .hint = "take"},
    {{VMS_CONTROL('w')}, "watch the process", watch, .hint = "watch"},
    {{VMS_CONTROL('e')}, "set the interval of watches", vms_ask_interval, .hint = "interval"},
    {{VMS_CONTROL('s')}, "list the stored snapshots", list_stored, .hint = "stored"},
    {{VMS_CONTROL('o')}, "open a file", vms_ask_open, .hint = "open"},
    {{VMS_CONTROL('c')}, "quit", vms_quit, .hint = "quit", .is_urgent = true},
    {{VMS_CONTROL('q')}, ", as %s does", vms_quit, .is_urgent = true},
    {.include = vms_agent_keys},
    {{VMS_KEY_UP, VMS_KEY_DOWN, VMS_CONTROL('p'), VMS_CONTROL('n')}, "choose a process", .handle = step},
    VMS_LIST_BINDINGS(choose_process),
    {{VMS_KEY_TEXT}, "filter", .handle = type},
    {{VMS_KEY_ESCAPE}, "; %s clears", .handle = clear_filter},
    {{VMS_KEY_BACKSPACE, VMS_CONTROL('u')}, "erase a letter, or all of them", .handle = type},
    {{VMS_CONTROL('r')}, "ask the agent again", .handle = vms_refresh_lists},
    {.include = vms_tab_switching_keys},
    {{'?'}, "show this help", .handle = vms_show_help},
    {.keys = {0}},
};

const struct vms_view vms_processes_view = {
    .name = "Processes",
    .state = {.size = sizeof(struct processes)},
    .keys = keys,
    .draw = draw,
    .advance = advance,
};
