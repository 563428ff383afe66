#include "viewer/tui/screen/window.h"

#include "viewer/tui/screen/canvas.h"

static const double narrowest_window = 1e-9;

static void place_window(struct vms_window *window, double from, double size)
{
    window->from = VMS_MAX(0, VMS_MIN(from, 1 - size));
    window->to = window->from + size;
}

void vms_window_zoom(struct vms_window *window, double factor, double anchor)
{
    double before = window->to - window->from, size = VMS_MAX(narrowest_window, VMS_MIN(before / factor, 1));
    place_window(window, anchor - (anchor - window->from) * size / before, size);
}

void vms_window_pan(struct vms_window *window, double share)
{
    double size = window->to - window->from;
    place_window(window, window->from + share * size, size);
}

void vms_window_reveal(struct vms_window *window, double position)
{
    double size = window->to - window->from;
    if (position < window->from || position > window->to)
        place_window(window, position - size / 2, size);
}

double vms_window_at(const struct vms_window *window, int cell, int cells)
{
    return window->from + (window->to - window->from) * (vms_clamp(cell, 0, cells - 1) + 0.5) / VMS_MAX(cells, 1);
}
