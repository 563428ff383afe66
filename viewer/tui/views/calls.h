/* What the atlas and the frame table share. They show one tree, with one cursor and one search. */
#pragma once

#include "viewer/tui/app/app.h"

// clang-format off
#define VMS_CALLS_KEYS                                              \
    {"/", "search; n and N go through the matches", '/', "search"}, \
    {"f", "put callers or callees first", 'f', "flip"},             \
    {"L", "tell the lines of a function apart, or not", 0, NULL},   \
    {"m", "show the heap, raw mappings or CPU samples", 0, NULL}
// clang-format on

/* A size, or a number of samples. */
struct vms_label vms_tree_value_label(const struct vms_merged_tree *tree, uint64_t value, double variance);
struct vms_label vms_tree_change_label(const struct vms_merged_tree *tree, const uint64_t value[VMS_SIDES]);

/* Says why, and returns false, if the tree has nothing to show. */
bool vms_calls_check(const struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area);
/* From the end of the row: the search, the order, and what the tree leaves out. */
void vms_calls_draw_state(const struct vms_tab *tab, struct vms_pen *pen);
/* Two rows on the chosen node, with exact figures. */
void vms_calls_draw_details(const struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area);
bool vms_calls_handle(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event);
