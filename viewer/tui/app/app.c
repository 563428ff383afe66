#include "viewer/tui/app/app.h"

#include <stdarg.h>
#include <string.h>

#include "viewer/trace/live.h"

#define TRACE_FRAME_TIME (70 * VMS_MILLISECOND)

struct vms_tab *vms_app_open(struct vms_app *app, const char *snap)
{
    app->tab = vms_tab_create(snap, app->views->numbered[0]);
    vms_vec_push(&app->tabs, app->tab);
    return app->tab;
}

size_t vms_app_tab_number(const struct vms_app *app, const struct vms_tab *tab)
{
    for (size_t i = 0; i < app->tabs.count; i++)
        if (app->tabs.items[i] == tab)
            return i + 1;
    return 0;
}

void vms_app_show_tab(struct vms_app *app, size_t number)
{
    if (number > app->tabs.count)
        number -= app->tabs.count + 1;
    app->tab = number ? app->tabs.items[number - 1] : NULL;
}

void vms_app_close(struct vms_app *app, struct vms_tab *tab)
{
    size_t number = vms_app_tab_number(app, tab);
    memmove(&app->tabs.items[number - 1], &app->tabs.items[number], (app->tabs.count - number) * sizeof tab);
    app->tabs.count--;
    if (app->tab == tab)
        vms_app_show_tab(app, VMS_MIN(number, app->tabs.count));
    vms_tab_destroy(tab);
}

const struct vms_view *vms_app_view(const struct vms_app *app)
{
    const struct vms_tab *tab = app->tab;
    if (!tab)
        return app->home.view;
    const struct vms_view *view = tab->overlay ? tab->overlay : tab->view;
    while (view->child && vms_view_states_find(&tab->states, &view->child->state))
        view = view->child;
    return view;
}

struct vms_context vms_view_context(struct vms_app *app, struct vms_tab *tab, const struct vms_view *view)
{
    return (struct vms_context){app, tab,
                                .state = vms_view_states_get(tab ? &tab->states : &app->home.states, &view->state)};
}

bool vms_app_view_is_ready(struct vms_app *app)
{
    const struct vms_view *view = vms_app_view(app);
    struct vms_context context = vms_view_context(app, app->tab, view);
    return view->is_ready ? view->is_ready(&context) : !app->tab || app->tab->snapshot;
}

/* What is still loading for the view that is left is no longer wanted, and could move its cursor. */
static void leave_view(struct vms_tab *tab)
{
    vms_job_cancel(tab->job);
    vms_tab_resume(tab);
}

void vms_open_child(struct vms_tab *tab, const struct vms_view *child)
{
    leave_view(tab);
    vms_view_states_get(&tab->states, &child->state);
}

void vms_close_child(struct vms_tab *tab, const struct vms_view *child)
{
    leave_view(tab);
    vms_view_states_remove(&tab->states, &child->state);
}

const struct vms_job *vms_app_slow_job(const struct vms_app *app)
{
    const struct vms_tab *tab = app->tab;
    /* A long series is read in many quick slices. */
    if (tab && tab->series_loader && tab->points.count > VMS_MOST_FRAMES && !tab->watch.wanted)
        return tab->series_loader;
    VMS_EACH(job, &app->jobs.running) {
        if (*(*job)->title && !(*job)->cancelled && vms_monotonic_ns() - (*job)->started_ns > VMS_FRAME_TIME)
            return *job;
    }
    return NULL;
}

bool vms_app_is_due(struct vms_app *app, uint64_t time_ns)
{
    if (vms_monotonic_ns() >= time_ns)
        return true;
    app->wake_at_ns = VMS_MIN(app->wake_at_ns, time_ns);
    return false;
}

bool vms_tab_is_tracing(struct vms_app *app, struct vms_tab *tab)
{
    struct vms_trace_status status = vms_trace_status(tab->live);
    if (!status.has_ended && !status.is_paused)
        vms_app_is_due(app, vms_monotonic_ns() + TRACE_FRAME_TIME);
    return !status.has_ended;
}

void vms_app_say(struct vms_app *app, uint32_t ink, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    free(app->message);
    app->message = vms_strdup(text);
    app->message_ink = ink;
}

char *vms_error_line(const struct vms_error *err)
{
    return vms_format("%s%s%s%s%s%s", err->agent, *err->agent ? ": " : "", err->message, *err->hint ? " (" : "",
                      err->hint, *err->hint ? ")" : "");
}

void vms_app_complain(struct vms_app *app, const struct vms_error *err)
{
    VMS_AUTO_FREE char *line = vms_error_line(err);
    vms_app_say(app, VMS_GROWN, "%s", line);
}
