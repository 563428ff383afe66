/* One open series: which of its snapshots the user wants to see and how, and what has been loaded for that so far.
 * Keys change only the selection. Until loading catches up, views show what they had. */
#pragma once

#include "viewer/analysis/calls/tree_layout.h"
#include "viewer/analysis/growth/timeline.h"
#include "viewer/analysis/space/region_history.h"
#include "viewer/tui/data/view_data.h"
#include "viewer/tui/screen/widgets.h"
#include "viewer/tui/screen/window.h"

#define VMS_NO_POINT SIZE_MAX
#define VMS_RETRY_DELAY (2 * VMS_SECOND)

struct vms_tab_point {
    struct vms_place place;
    bool has_stacks; /* known once it is on the timeline */
};

/* A process to take snapshots of. */
struct vms_subject_process {
    char agent[132], name[64];
    uint64_t pid;
};

struct vms_tab_watch {
    struct vms_subject_process process;
    char name[132]; /* empty if the tab has never watched */
    bool wanted, detailed;
    uint64_t every_ns, start_at_ns;
    struct vms_job *job;
    struct vms_error trouble; /* has a message while the watch is in it */
};

struct vms_timeline_state {
    struct vms_window window;
    uint32_t hidden; /* a bit for each curve */
    struct vms_rect chart;
    size_t followed_point;
};

struct vms_regions_state {
    struct vms_region_history history;
    uint64_t history_pid;
    struct vms_address_scale scale;
    uint32_t hidden, scale_hidden; /* a bit for each category */
    struct vms_window time, space;
    struct vms_rect picture;
    enum vms_region_order order;
    struct vms_list list;
    VMS_VEC(const struct vms_model_region *) rows;
    bool rows_are_fresh, follows_cursor;
    uint64_t chosen_address;
};

struct vms_tree_state {
    struct vms_tree_options options;
    struct vms_view_tree *tree;
    char *query;
    struct vms_tree_search search;
    uint32_t chosen, zoom;
    /* Of the atlas. */
    vms_icicle icicle;
    uint32_t top_level;
    size_t next_growth;
    /* Of the frame table. */
    bool all_collapsed, rows_are_fresh;
    vms_tree_rows toggled, rows;
    bool *collapsed;
    uint32_t most_depth;
    struct vms_list list;
    /* What it has opened. */
    bool wants_blocks, wants_dump;
    struct vms_node_blocks *blocks;
    struct vms_dump *dump;
    struct vms_list block_list, dump_list;
    size_t dump_rows;
};

enum vms_map_colouring { VMS_MAP_BY_CATEGORY, VMS_MAP_BY_PAGE, VMS_MAP_BY_BLOCK, VMS_MAP_BY_ACCESS };

struct vms_map_state {
    struct vms_view_map *map;
    uint64_t layout_version; /* of a live trace, when its line was made */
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

struct vms_tab {
    char *snap;
    bool from_command_line;
    struct vms_trace *live;           /* borrowed; NULL unless the tab was opened for a program that is being traced */
    struct vms_series_handle *source; /* NULL until it is open */
    VMS_VEC(struct vms_tab_point) points;
    struct vms_timeline timeline; /* of the first points, and in the end of all */

    size_t view, point, base_point; /* a baseline from another tab has no point */
    uint64_t pid;                   /* of the process whose address space shows; unknown for the first */
    struct vms_loaded_snapshot *snapshot, *base;
    uint64_t next_frame_ns; /* 0 unless it plays */

    struct vms_job *job, *series_loader;
    struct vms_error trouble; /* while it has a message, nothing loads */
    uint64_t retry_at_ns;     /* or 0 */
    struct vms_tab_watch watch;

    int overview_scroll, overview_scroll_limit;
    struct vms_timeline_state chart;
    struct vms_regions_state regions;
    struct vms_tree_state calls;
    struct vms_map_state space;
};

struct vms_tab *vms_tab_create(const char *snap);
void vms_tab_destroy(struct vms_tab *tab);

/* `summary` may be NULL, to be loaded later. */
void vms_tab_add_point(struct vms_tab *tab, struct vms_place place, const Vms__Summary *summary);
void vms_tab_add_summary(struct vms_tab *tab, const Vms__Summary *summary);
void vms_tab_go_to(struct vms_tab *tab, size_t point);
/* Forgets a failure or a cancellation, so that loading goes on. */
void vms_tab_resume(struct vms_tab *tab);
/* These take over the reference. */
void vms_tab_set_snapshot(struct vms_tab *tab, struct vms_loaded_snapshot *snapshot);
void vms_tab_set_base(struct vms_tab *tab, size_t point, struct vms_loaded_snapshot *snapshot);
void vms_tab_set_tree(struct vms_tab *tab, struct vms_view_tree *tree);
void vms_tab_search(struct vms_tab *tab, const char *query);
/* Leaves the hex dump, or else the list of blocks. False if neither is open. */
bool vms_tab_close_details(struct vms_tab *tab);
