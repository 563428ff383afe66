/* The map of a program that is being traced. Once that has ended, its tab becomes that of a saved trace. */
#include "viewer/trace/live.h"
#include "viewer/tui/app/app.h"

#define FRAME_TIME (70 * VMS_MILLISECOND)

void vms_app_follow_trace(struct vms_app *app, struct vms_trace *trace)
{
    struct vms_tab *tab = vms_app_open(app, vms_trace_status(trace).program);
    tab->live = trace;
    tab->view = VMS_ADDRESS_MAP;
    tab->space.colouring = VMS_MAP_BY_ACCESS;
    tab->space.map = vms_alloc(1, sizeof *tab->space.map);
    tab->space.layout_version = VMS_UNKNOWN;
}

bool vms_tab_is_tracing(struct vms_app *app, struct vms_tab *tab)
{
    struct vms_trace_status status = vms_trace_status(tab->live);
    if (!status.has_ended && !status.is_paused)
        vms_app_is_due(app, vms_monotonic_ns() + FRAME_TIME);
    return !status.has_ended;
}

static void draw(struct vms_app *app, struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_view_map *map = tab->space.map;
    map->accesses = vms_trace_lock(tab->live);
    if (map->accesses->layout_version != tab->space.layout_version)
        vms_access_state_map(map->accesses, &map->line);
    tab->space.layout_version = map->accesses->layout_version;
    if (map->line.length)
        vms_address_view.draw(app, tab, canvas, area);
    vms_trace_unlock(tab->live);
}

static bool handle(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    if (event->key == ' ') {
        vms_trace_pause(tab->live, !vms_trace_status(tab->live).is_paused);
    } else if (event->key == 'S' || event->key == 'x') {
        vms_trace_pause(tab->live, false);
        vms_trace_stop(tab->live);
        return event->key == 'S';
    } else if (event->key >= '1' && event->key < '1' + VMS_ADDRESS_MAP) {
        vms_app_say(app, VMS_WARNING, "The other views open once the program has ended; S stops it");
    } else {
        return vms_address_view.handle(app, tab, event);
    }
    return true;
}

static const struct vms_key_help keys[] = {
    {"Space", "pause the program, or let it go on", ' ', "pause"},
    {"S", "stop the program, to play its trace", 'S', "stop"},
    VMS_MAP_KEYS,
    {0},
};

const struct vms_view vms_live_view = {"Trace", VMS_NEEDS_MAP, keys, draw, handle};
