/* The whole viewer, apart from the terminal: events go in, and canvases come out. */
#pragma once

#include "viewer/tui/app/app.h"

/* NULL on failure. */
struct vms_app *vms_app_create(const struct vms_tui_settings *settings, struct vms_error *err);
/* False if a job is stuck. It ends with the program, and what it may use must be left alone until then. */
bool vms_app_destroy(struct vms_app *app);

/* Opens a tab for a program that is being traced. The trace must outlive the app. */
void vms_app_follow_trace(struct vms_app *app, struct vms_trace *trace);

/* Takes in what jobs have finished and starts new ones. Returns the milliseconds until it is due again, or -1. */
int vms_app_advance(struct vms_app *app);
/* `canvas` is the last one drawn, for its buttons. */
void vms_app_handle(struct vms_app *app, struct vms_event event, const struct vms_canvas *canvas);
