/* Zooming and panning along one axis. */
#pragma once

/* The part of a whole that shows, within 0..1. */
struct vms_window {
    double from, to;
};

/* Keeps the position `anchor` where it is on the screen. */
void vms_window_zoom(struct vms_window *window, double factor, double anchor);
/* By a share of what shows. */
void vms_window_pan(struct vms_window *window, double share);
void vms_window_reveal(struct vms_window *window, double position);
/* The position at the middle of one of the cells that show it. */
double vms_window_at(const struct vms_window *window, int cell, int cells);
