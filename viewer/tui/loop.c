#include "viewer/tui/loop.h"

#include <poll.h>
#include <unistd.h>

#include "common/cli/program.h"
#include "common/net/stream.h"
#include "viewer/tui/chrome.h"
#include "viewer/tui/screen/screen.h"

#define TYPE_AHEAD_WAIT (100 * VMS_MILLISECOND)

/* Keys that are typed ahead are meant for the view that is coming, so they wait a moment for it, and no longer. */
static int advance(struct vms_app *app)
{
    int milliseconds = vms_app_advance(app);
    while (!vms_app_view_is_ready(app) && app->tab->job) {
        int rest = vms_milliseconds_until(app->tab->job->started_ns + TYPE_AHEAD_WAIT);
        if (!rest || poll(&(struct pollfd){app->jobs.wake[0], POLLIN, 0}, 1, rest) <= 0)
            break;
        milliseconds = vms_app_advance(app);
    }
    return milliseconds;
}

static void interact(struct vms_app *app)
{
    VMS_SCOPED(vms_canvas_deinit) struct vms_canvas canvas = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer remark = {0};
    for (bool goes_on = true; goes_on && !app->quits;) {
        if (vms_screen_take_remark(&remark))
            vms_app_say(app, VMS_WARNING, "%s", vms_buffer_text(&remark));
        int milliseconds = advance(app);
        vms_screen_begin(&canvas);
        vms_app_draw(app, &canvas);
        /* Keys that have queued up are each drawn, since the next may depend on the layout, but not shown. */
        struct vms_event event;
        if (vms_screen_next_event(&event)) {
            vms_app_handle(app, event, &canvas);
        } else if (!app->quits) {
            vms_screen_show(&canvas);
            goes_on = vms_screen_wait(app->jobs.wake[0], milliseconds);
        }
    }
}

bool vms_tui_show(struct vms_app *app, struct vms_error *err)
{
    if (!vms_screen_open(err))
        return false;
    interact(app);
    vms_screen_close();
    *err = app->failure;
    return !*err->message;
}

bool vms_tui_end(struct vms_app *app, bool done, const struct vms_error *err)
{
    bool is_clean = vms_app_destroy(app);
    vms_screen_obey_signal();
    if (is_clean)
        return done;
    /* A job is still running, so nothing that it uses may be released. */
    if (!done)
        vms_print_error("vmclient", err);
    _exit(done ? EXIT_SUCCESS : EXIT_FAILURE);
}
