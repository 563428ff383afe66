#pragma once

#include "viewer/tui/app/app.h"

/* The keys that work in the view that shows. */
void vms_help_draw(struct vms_app *app, struct vms_canvas *canvas, struct vms_rect area);
/* Scrolls the help, or closes it. */
void vms_help_handle(struct vms_app *app, int key);
