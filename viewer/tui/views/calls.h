/* What the atlas and the frame table share. They show one tree, with one cursor and one search. */
#pragma once

#include "viewer/analysis/calls/tree_layout.h"
#include "viewer/tui/app/app.h"

struct vms_calls {
    struct vms_tree_options options;
    struct vms_view_tree *tree;
    char *query;
    struct vms_tree_search search;
    uint64_t version; /* changes with the tree and the search, so that a view knows when its layout is stale */
    /* These nodes are followed from each tree to the next. */
    uint32_t chosen, zoom;
    vms_tree_rows toggled;
};

struct vms_calls *vms_calls_of(struct vms_tab *tab);

/* For the descriptor of a view of the tree. */
void vms_calls_start(const struct vms_context *context);
void vms_calls_load(const struct vms_context *context);
bool vms_calls_are_ready(const struct vms_context *context);
extern const struct vms_binding vms_calls_keys[];
void vms_calls_clear_search(const struct vms_context *context);

/* A size, or a number of samples. */
struct vms_label vms_tree_value_label(const struct vms_merged_tree *tree, uint64_t value, double variance);
struct vms_label vms_tree_change_label(const struct vms_merged_tree *tree, const uint64_t value[VMS_SIDES]);

/* Says why, and returns false, if the tree has nothing to show. */
bool vms_calls_check(struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area);
/* From the end of the row: the search, the order, and what the tree leaves out. */
void vms_calls_draw_state(const struct vms_calls *calls, struct vms_pen *pen);
/* Two rows on the chosen node, with exact figures. */
void vms_calls_draw_details(const struct vms_calls *calls, struct vms_canvas *canvas, struct vms_rect area);
