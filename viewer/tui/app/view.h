/* A screen of the viewer. */
#pragma once

#include "viewer/tui/app/keys.h"
#include "viewer/tui/screen/widgets.h"

struct vms_view {
    const char *name;
    /* Each tab has its own. At home, the state begins with a struct vms_listing. */
    struct vms_state_type state;
    const struct vms_binding *keys;
    /* This and the handlers of its keys are called only while the view is ready. */
    void (*draw)(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area);

    /* The rest is optional. By default a view is ready once its tab has a snapshot. */
    bool (*is_ready)(const struct vms_context *context);
    /* Called once, whether it shows or not, when the tab gets its first snapshot. It may choose itself for the tab. */
    void (*start)(const struct vms_context *context);
    /* Called while it shows and its tab has a snapshot and no job, to call vms_tab_load_data if it lacks something. */
    void (*load)(const struct vms_context *context);
    /* Called before every frame in which it shows, ready or not. */
    void (*advance)(const struct vms_context *context);
    /* Shows in its place from vms_open_child until vms_close_child. */
    const struct vms_view *child;
    bool shows_one_process; /* of a snapshot that may have several */
    bool needs_stacks;      /* so playback skips the snapshots that have none */
};

struct vms_view_list {
    const struct vms_view *const *numbered; /* those of a tab, which starts with the first */
    size_t count;
    const struct vms_view *const *at_home; /* ends with NULL; the viewer starts with the first */
    const struct vms_view *for_watches;    /* what the tab of a new watch starts with */
    const struct vms_view *for_traces;     /* the overlay of a live trace, which is started at once */
};
