#pragma once

#include "viewer/tui/app.h"

/* Shows the app on the terminal until the user quits, and destroys it. */
bool vms_tui_run(struct vms_app *app, struct vms_error *err);
