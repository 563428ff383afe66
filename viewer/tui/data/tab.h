/* One open series: which of its snapshots the user wants to see and how, and what has been loaded for that so far.
 * Keys change only the selection. Until loading catches up, views show what they had. */
#pragma once

#include "viewer/analysis/growth/timeline.h"
#include "viewer/tui/data/view_data.h"
#include "viewer/tui/data/view_states.h"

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

struct vms_view;

struct vms_tab {
    char *snap;
    bool from_command_line;
    struct vms_trace *live;           /* borrowed; NULL unless the tab was opened for a program that is being traced */
    struct vms_series_handle *source; /* NULL until it is open */
    VMS_VEC(struct vms_tab_point) points;
    struct vms_timeline timeline; /* of the first points, and in the end of all */

    const struct vms_view *view;    /* the one that was chosen */
    const struct vms_view *overlay; /* shows in its place; usually NULL */
    vms_view_states states;

    size_t point, base_point; /* a baseline from another tab has no point */
    uint64_t pid;             /* of the process whose address space shows; unknown for the first */
    struct vms_loaded_snapshot *snapshot, *base;
    uint64_t snapshot_version; /* changes with `snapshot`, so that a view knows when its pointers are stale */
    uint64_t next_frame_ns;    /* 0 unless it plays */

    struct vms_job *job, *series_loader;
    struct vms_error trouble; /* while it has a message, nothing loads */
    uint64_t retry_at_ns;     /* or 0 */
    struct vms_tab_watch watch;
};

struct vms_tab *vms_tab_create(const char *snap, const struct vms_view *view);
void vms_tab_destroy(struct vms_tab *tab);

/* `summary` may be NULL, to be loaded later. */
void vms_tab_add_point(struct vms_tab *tab, struct vms_place place, const Vms__Summary *summary);
void vms_tab_add_summary(struct vms_tab *tab, const Vms__Summary *summary);
void vms_tab_go_to(struct vms_tab *tab, size_t point);
/* VMS_NO_POINT if there is none that way. */
size_t vms_tab_next_with_stacks(const struct vms_tab *tab, size_t from, bool forwards);
/* Stops the tab's loading: for a while if an agent was lost, else until the user goes on. */
void vms_tab_fail(struct vms_tab *tab, const struct vms_error *err);
/* Forgets a failure or a cancellation, so that loading goes on. */
void vms_tab_resume(struct vms_tab *tab);
/* These take over the reference. */
void vms_tab_set_snapshot(struct vms_tab *tab, struct vms_loaded_snapshot *snapshot);
void vms_tab_set_base(struct vms_tab *tab, size_t point, struct vms_loaded_snapshot *snapshot);
