#pragma once

#include "viewer/tui/app/app.h"

/* The view that shows, and all that surrounds it. */
void vms_app_draw(struct vms_app *app, struct vms_canvas *canvas);
