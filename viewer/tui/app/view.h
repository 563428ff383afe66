/* A screen of the viewer. Its table of keys makes both its hints and its help. */
#pragma once

#include "viewer/tui/data/tab.h"

struct vms_key_help {
    const char *keys, *meaning;
    int key;          /* what a click on the hint sends */
    const char *hint; /* a word for the bottom line; NULL keeps the key off it */
};

// clang-format off
#define VMS_MAP_KEYS                                                    \
    {"arrows", "move the cursor", 0, NULL},                             \
    {"H J K L", "pan, or move in strides", 0, NULL},                    \
    {"+ -", "zoom in or out; 0 shows all", '+', "zoom"},                \
    {"c", "colour by category, page, block or access", 'c', "colour"},  \
    {"v", "lay out as a Hilbert curve, rows or blocks", 'v', "layout"}, \
    {"/", "go to an address", '/', "address"}
// clang-format on

enum vms_need { VMS_NEEDS_SNAPSHOT, VMS_NEEDS_HISTORY, VMS_NEEDS_TREE, VMS_NEEDS_MAP };

struct vms_view {
    const char *name;
    enum vms_need need;
    const struct vms_key_help *keys; /* ends with a zeroed one */
    /* A tab's view is called only once the tab has a snapshot, and the tree or map if it needs one. For the lists of
     * processes and stored snapshots `tab` is NULL. */
    void (*draw)(struct vms_app *app, struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area);
    /* False passes the event on. Outside the list of processes, h, j, k, l, g and G have become what they stand for. */
    bool (*handle)(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event);
};

enum { VMS_OVERVIEW, VMS_TIMELINE, VMS_REGIONS, VMS_ATLAS, VMS_FRAMES, VMS_ADDRESS_MAP, VMS_VIEWS };

extern const struct vms_view vms_overview_view, vms_timeline_view, vms_regions_view, vms_atlas_view, vms_frames_view,
    vms_address_view, vms_live_view, vms_blocks_view, vms_dump_view, vms_processes_view, vms_stored_view;
extern const struct vms_view *const vms_views[VMS_VIEWS];
