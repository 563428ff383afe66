/* What jobs make for views. Each is finished before a view sees it, and holds references to what it was made from. */
#pragma once

#include "viewer/analysis/calls/merged_tree.h"
#include "viewer/analysis/heap/block_selection.h"
#include "viewer/analysis/heap/grouping.h"
#include "viewer/analysis/space/access_steps.h"
#include "viewer/analysis/space/page_states.h"
#include "viewer/tui/data/series_handle.h"

/* How a job fills in one kind of data. */
struct vms_data_kind {
    const char *doing; /* for the status line, before the tab's name */
    bool (*load)(void *data, struct vms_job *job, struct vms_error *err);
    void (*destroy)(void *data); /* takes NULL */
};

extern const struct vms_data_kind vms_view_tree_kind, vms_view_map_kind, vms_node_blocks_kind, vms_dump_kind;

/* A snapshot, without its blocks. */
struct vms_loaded_snapshot {
    size_t references;
    struct vms_series_handle *source;
    struct vms_place place;
    size_t point; /* in its tab */
    struct vms_model model;
    struct vms_wrappers wrappers;
    struct vms_grouping largest; /* by function, or by class if it has no stacks */
};

struct vms_loaded_snapshot *vms_loaded_snapshot_create(struct vms_series_handle *source, struct vms_place place,
                                                       size_t point);
bool vms_loaded_snapshot_load(struct vms_loaded_snapshot *snapshot, struct vms_job *job, struct vms_error *err);
/* Both take NULL. */
struct vms_loaded_snapshot *vms_loaded_snapshot_hold(struct vms_loaded_snapshot *snapshot);
void vms_loaded_snapshot_drop(struct vms_loaded_snapshot *snapshot);
bool vms_loaded_snapshot_is_trace(const struct vms_loaded_snapshot *snapshot);
/* The process with the pid, or the first if that is unknown. NULL if there is none. */
const struct vms_model_process *vms_model_pick_process(const struct vms_model *model, uint64_t pid);
bool vms_summary_has_stacks(const Vms__Summary *summary);

enum { VMS_TOP_GROWTH = 64 };

struct vms_view_tree {
    size_t references;
    struct vms_loaded_snapshot *now, *base;
    struct vms_tree_options asked;
    struct vms_merged_tree merged; /* does not compare if only one side has stacks */
    VMS_VEC(struct vms_tree_change) growth;
};

struct vms_view_tree *vms_view_tree_create(struct vms_loaded_snapshot *now, struct vms_loaded_snapshot *base,
                                           struct vms_tree_options asked);

/* Changed pages fade over this many snapshots. */
enum { VMS_FADING_POINTS = 8 };

/* The accesses of a traced program, up to some moment. */
struct vms_shown_trace {
    struct vms_access_state state;
    struct vms_access_steps steps;
    size_t played;
};

struct vms_view_map {
    struct vms_loaded_snapshot *now, *base;
    uint64_t pid;
    const struct vms_model_process *process, *base_process; /* the second only if it is the same run of the same one */
    struct vms_address_map line;
    struct vms_block_index blocks, fresh, freed;
    bool compares_blocks;
    struct vms_page_states pages;
    /* For the age of changes: the pages of an earlier point, if they are at hand, and the points since. */
    struct vms_page_states earlier;
    VMS_VEC(struct vms_place) between;
    /* If the series is a trace, `between` has all its points, and the map serves for each of them. */
    struct vms_shown_trace *trace;
    const struct vms_access_state
        *accesses; /* that trace's; or a live one's, and then there is nothing else but the line */
};

struct vms_view_map *vms_view_map_create(struct vms_loaded_snapshot *now, struct vms_loaded_snapshot *base,
                                         uint64_t pid);

/* The largest blocks under one node. */
struct vms_node_blocks {
    struct vms_block_visitor visitor;
    struct vms_view_tree *tree;
    uint32_t node;
    struct vms_block_selection selection; /* its processes are those of the tree's snapshot */
    bool *is_within;
};

struct vms_node_blocks *vms_node_blocks_create(struct vms_view_tree *tree, uint32_t node);

/* The start of what one block holds. */
struct vms_dump {
    struct vms_block_visitor visitor;
    struct vms_loaded_snapshot *snapshot;
    struct vms_chosen_block chosen;
    struct vms_buffer bytes;
};

struct vms_dump *vms_dump_create(struct vms_loaded_snapshot *snapshot, struct vms_chosen_block chosen);
