#include "viewer/tui/dispatch.h"

#include "common/net/stream.h"
#include "viewer/trace/live.h"
#include "viewer/tui/global_keys.h"
#include "viewer/tui/help.h"
#include "viewer/tui/view_list.h"

struct vms_app *vms_app_create(const struct vms_tui_settings *settings, struct vms_error *err)
{
    struct vms_app *app = vms_alloc(1, sizeof *app);
    vms_links_init(&app->links, settings);
    app->views = &vms_views;
    app->home.view = vms_views.at_home[0];
    app->every_ns = VMS_SECOND;
    if (vms_jobs_init(&app->jobs, err) && vms_home_init(&app->home, settings->agent, err))
        return app;
    vms_app_destroy(app);
    return NULL;
}

bool vms_app_destroy(struct vms_app *app)
{
    while (app->tabs.count)
        vms_app_close(app, app->tabs.items[0]);
    if (!vms_jobs_deinit(&app->jobs))
        return false;
    vms_links_deinit(&app->links);
    vms_home_deinit(&app->home);
    vms_vec_deinit(&app->tabs);
    vms_buffer_deinit(&app->prompt.text);
    free(app->prompt.question);
    free(app->message);
    free(app);
    return true;
}

void vms_app_follow_trace(struct vms_app *app, struct vms_trace *trace)
{
    struct vms_tab *tab = vms_app_open(app, vms_trace_status(trace).program);
    tab->live = trace;
    tab->overlay = app->views->for_traces;
    struct vms_context context = vms_view_context(app, tab, tab->overlay);
    tab->overlay->start(&context);
}

static void play(struct vms_app *app, struct vms_tab *tab)
{
    if (!tab->next_frame_ns || tab->job || *tab->trouble.message || !vms_app_is_due(app, tab->next_frame_ns))
        return;
    size_t last = tab->points.count - 1, next = VMS_MIN(last, tab->point + 1 + last / VMS_MOST_FRAMES);
    if (vms_app_view(app)->needs_stacks && vms_tab_next_with_stacks(tab, VMS_NO_POINT, true) != VMS_NO_POINT)
        next = vms_tab_next_with_stacks(tab, next - 1, true);
    vms_tab_go_to(tab, next);
    tab->next_frame_ns = next >= last ? 0 : vms_monotonic_ns() + VMS_FRAME_TIME;
    vms_tab_load(app, tab);
}

int vms_app_advance(struct vms_app *app)
{
    app->wake_at_ns = UINT64_MAX;
    vms_jobs_collect(&app->jobs, app);
    VMS_EACH(item, &app->tabs) {
        struct vms_tab *tab = *item;
        if (tab->retry_at_ns && vms_app_is_due(app, tab->retry_at_ns))
            vms_tab_resume(tab);
        vms_tab_keep_watch(app, tab);
        vms_tab_load(app, tab);
    }
    if (app->tab)
        play(app, app->tab);
    const struct vms_view *view = vms_app_view(app);
    struct vms_context context = vms_view_context(app, app->tab, view);
    if (view->advance)
        view->advance(&context);
    if (app->tab)
        vms_tab_load_summaries(app, app->tab);
    if (vms_jobs_visible(&app->jobs))
        vms_app_is_due(app, vms_monotonic_ns() + VMS_FRAME_TIME);
    return vms_milliseconds_until(app->wake_at_ns);
}

/* The view's own keys come first. Fills in which key of the binding it is. */
static const struct vms_binding *find_binding(const struct vms_view *view, struct vms_context *context)
{
    if (vms_keys_take_text(view->keys))
        return vms_keys_find(view->keys, context->event.key, &context->choice);
    int key = context->event.key = vms_without_alias(context->event.key);
    const struct vms_binding *binding =
        vms_app_view_is_ready(context->app) ? vms_keys_find(view->keys, key, &context->choice) : NULL;
    if (!binding)
        binding = vms_keys_find(vms_global_keys, key, &context->choice);
    return binding || !context->tab ? binding : vms_keys_find(vms_tab_keys, key, &context->choice);
}

void vms_app_handle(struct vms_app *app, struct vms_event event, const struct vms_canvas *canvas)
{
    const struct vms_button *button = vms_canvas_button_at(canvas, event.x, event.y);
    if (button && (event.key == VMS_KEY_CLICK || (event.key == VMS_KEY_DRAG && button->key == VMS_KEY_PICK_POINT)))
        event = (struct vms_event){.key = button->key, .value = button->value};
    free(app->message);
    app->message = NULL;
    const struct vms_view *view = vms_app_view(app);
    struct vms_context context = vms_view_context(app, app->tab, view);
    context.event = event;
    const struct vms_binding *binding = find_binding(view, &context);
    bool is_urgent = binding && binding->is_urgent;
    if (app->prompt.question && !is_urgent)
        vms_prompt_handle(app, event.key);
    else if (app->shows_help && !is_urgent)
        vms_help_handle(app, vms_without_alias(event.key));
    else if (event.key == VMS_KEY_ESCAPE && vms_app_slow_job(app))
        vms_cancel_loading(&context);
    else if (binding)
        binding->handle(&context);
}
