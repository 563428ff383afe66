/* The map of a program that is being traced. Once that has ended, its tab becomes that of a saved trace. */
#include "viewer/trace/live.h"
#include "viewer/tui/app/app.h"
#include "viewer/tui/views/map.h"

struct live {
    uint64_t layout_version; /* of the trace, when the map's line was made */
};

static void start(const struct vms_context *context)
{
    struct vms_map_state *space = vms_map_state_of(context->tab);
    context->tab->view = &vms_address_view;
    space->colouring = VMS_MAP_BY_ACCESS;
    space->map = vms_alloc(1, sizeof *space->map);
}

static bool is_ready(const struct vms_context *context)
{
    (void)context;
    return true;
}

static void load(const struct vms_context *context)
{
    vms_address_view.load(context);
}

/* The last picture stays until the map of the saved trace has been loaded. */
static void advance(const struct vms_context *context)
{
    if (vms_map_state_of(context->tab)->map->now)
        context->tab->overlay = NULL;
    vms_address_view.advance(context);
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct live *state = context->state;
    struct vms_view_map *map = vms_map_state_of(context->tab)->map;
    map->accesses = vms_trace_lock(context->tab->live);
    if (map->accesses->layout_version != state->layout_version)
        vms_access_state_map(map->accesses, &map->line);
    state->layout_version = map->accesses->layout_version;
    if (map->line.length)
        vms_address_view.draw(context, canvas, area);
    vms_trace_unlock(context->tab->live);
}

static void toggle_pause(const struct vms_context *context)
{
    vms_trace_pause(context->tab->live, !vms_trace_status(context->tab->live).is_paused);
}

static void stop(const struct vms_context *context)
{
    vms_trace_pause(context->tab->live, false);
    vms_trace_stop(context->tab->live);
}

static void stop_and_close(const struct vms_context *context)
{
    stop(context);
    vms_app_close(context->app, context->tab);
}

static void refuse_other_views(const struct vms_context *context)
{
    const struct vms_view_list *views = context->app->views;
    if (context->choice >= views->count)
        return;
    if (views->numbered[context->choice] == context->tab->view)
        vms_tab_resume(context->tab);
    else
        vms_app_say(context->app, VMS_WARNING, "The other views open once the program has ended; S stops it");
}

static const struct vms_binding keys[] = {
    {{' '}, "pause the program, or let it go on", toggle_pause, .hint = "pause"},
    {{'S'}, "stop the program, to play its trace", stop, .hint = "stop"},
    {{'x'}, "stop the program and close the tab", .handle = stop_and_close},
    {{VMS_KEY_VIEW_NUMBER}, "other views open once the program has ended", .handle = refuse_other_views},
    {.include = vms_map_keys},
    {.keys = {0}},
};

const struct vms_view vms_live_view = {
    .name = "Trace",
    .state = {sizeof(struct live), .initial = &(const struct live){VMS_UNKNOWN}},
    .keys = keys,
    .draw = draw,
    .is_ready = is_ready,
    .start = start,
    .load = load,
    .advance = advance,
    .shows_one_process = true,
};
