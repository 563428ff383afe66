/* time_tui FILE [KEYS]: runs the terminal viewer on a screen of 200 by 60 that goes nowhere.
 * Without KEYS it ends at the first full screen. Otherwise it presses each key, lets all loading finish, and prints the
 * longest that the main thread took for a key or a redraw, in milliseconds of CPU time, and which key that was. */
#include <curses.h>
#include <poll.h>
#include <time.h>

#include "common/cli/program.h"
#include "viewer/output/terminal.h"
#include "viewer/tui/chrome.h"
#include "viewer/tui/dispatch.h"
#include "viewer/tui/screen/painter.h"

static struct vms_canvas canvas;
static struct vms_painter painter = {.palette = VMS_TRUE_COLOUR, .unicode = true};

static double thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double turn(struct vms_app *app, int key)
{
    double start = thread_milliseconds();
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    if (key)
        vms_app_handle(app, (struct vms_event){.key = key}, &canvas);
    vms_app_advance(app);
    vms_canvas_reset(&canvas, 200, 60, true);
    vms_app_draw(app, &canvas);
    vms_paint(&painter, &canvas, &bytes);
    return thread_milliseconds() - start;
}

static double press(struct vms_app *app, int key, bool until_idle)
{
    double longest = turn(app, key);
    while (app->jobs.running.count && !app->quits && (until_idle || !vms_app_view_is_ready(app))) {
        poll(&(struct pollfd){app->jobs.wake[0], POLLIN, 0}, 1, -1);
        double time = turn(app, 0);
        longest = VMS_MAX(longest, time);
    }
    return longest;
}

int main(int argc, char **argv)
{
    struct vms_error err = {.message = "usage: time_tui FILE [KEYS]"};
    vms_terminal();
    FILE *nowhere = fopen("/dev/null", "r+");
    struct vms_app *app = argc > 1 && nowhere && newterm("xterm", nowhere, nowhere)
                              ? vms_app_create(&(struct vms_tui_settings){0}, &err)
                              : NULL;
    if (app) {
        vms_app_open(app, argv[1])->from_command_line = true;
        double longest = press(app, 0, argc > 2);
        const char *slowest = "opening";
        for (const char *key = argc > 2 ? argv[2] : ""; *key; key++) {
            double time = press(app, *key, true);
            slowest = time > longest ? key : slowest;
            longest = VMS_MAX(longest, time);
        }
        printf("%.1f %.7s\n", longest, slowest);
        err = app->tab ? app->tab->trouble : app->failure;
        vms_app_destroy(app);
    }
    if (*err.message)
        vms_print_error("time_tui", &err);
    return *err.message ? EXIT_FAILURE : EXIT_SUCCESS;
}
