#pragma once

#include "viewer/tui/dispatch.h"

/* Shows the app on the terminal until the user quits. */
bool vms_tui_show(struct vms_app *app, struct vms_error *err);
/* Destroys the app and returns `done`. But if a signal asked for it or a job is stuck, it ends the program. */
bool vms_tui_end(struct vms_app *app, bool done, const struct vms_error *err);
