/* Reading snapshots from the threads of jobs. */
#pragma once

#include "viewer/import/series.h"
#include "viewer/model/call_site.h"
#include "viewer/tui/data/jobs.h"

/* From the command line. */
struct vms_tui_settings {
    const char *agent, *timeout, *only_process; /* or NULL */
    VMS_VEC(const char *) wrappers;
};

/* Connections serve one thread at a time, so each job borrows a set of its own. */
struct vms_links {
    struct vms_tui_settings settings;
    pthread_mutex_t lock;
    VMS_VEC(struct vms_link *) idle;
};

struct vms_link {
    struct vms_remotes remotes;
    uint64_t idle_since_ns;
};

void vms_links_init(struct vms_links *links, const struct vms_tui_settings *settings);
void vms_links_deinit(struct vms_links *links);
struct vms_link *vms_links_borrow(struct vms_links *links);
/* After a failure its connections are closed. Returns `succeeded`. */
bool vms_links_return(struct vms_links *links, struct vms_link *link, bool succeeded);
/* The caller releases it. */
struct vms_wrappers vms_links_wrappers(const struct vms_links *links);

/* Where a tab's snapshots are. References are counted on the main thread only. */
struct vms_series_handle {
    size_t references;
    struct vms_links *links;
    char *agent; /* NULL for a file */
    pthread_mutex_t lock;
    struct vms_series file;
};

/* One snapshot of a source. */
struct vms_place {
    size_t index; /* in a file */
    uint64_t id;  /* on an agent */
};

struct vms_series_handle *vms_series_handle_create(struct vms_links *links, const char *agent);
struct vms_series_handle *vms_series_handle_hold(struct vms_series_handle *source);
void vms_series_handle_drop(struct vms_series_handle *source);

/* Both fail soon after the job is cancelled. The summary lives in the arena. */
bool vms_series_handle_read(struct vms_series_handle *source, struct vms_job *job, struct vms_place place,
                            uint32_t parts, struct vms_sink *out, struct vms_error *err);
const Vms__Summary *vms_series_handle_summary(struct vms_series_handle *source, struct vms_job *job,
                                              struct vms_place place, struct vms_arena *arena, struct vms_error *err);

/* Passes elements on, unless `out` is NULL, until the job is cancelled. */
struct vms_job_sink {
    struct vms_sink sink;
    struct vms_job *job;
    struct vms_sink *out;
};

struct vms_sink *vms_job_sink_init(struct vms_job_sink *sink, struct vms_job *job, struct vms_sink *out);
/* Whether trying again may help. */
bool vms_is_lost_agent(const struct vms_error *err);
