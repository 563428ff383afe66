/* The address map, which the view of a live trace draws too. */
#pragma once

#include "viewer/tui/app/view.h"
#include "viewer/tui/views/map_colours.h"

struct vms_map_state {
    struct vms_view_map *map;
    enum vms_map_colouring colouring;
    struct vms_map_view view;
    double scale; /* pixels of the view to one of the screen, so that a side of 2^N can fill any height */
    struct vms_rect picture;
    uint64_t fitted_length;  /* of the line; 0 to have it fitted again */
    int x, y;                /* the cursor, in pixels of the picture's area */
    uint64_t cursor_address; /* the last that it was on */
    bool goes_to_address;
    uint64_t address;
};

/* Its functions and keys find the state through the tab, so another view may pass them its own context. */
extern const struct vms_view vms_address_view;
extern const struct vms_binding vms_map_keys[];

struct vms_map_state *vms_map_state_of(struct vms_tab *tab);
