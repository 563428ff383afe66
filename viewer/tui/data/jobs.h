/* Slow work, each piece on a thread of its own, so that keys never wait. A cancelled job is forgotten at once and ends
 * when it can, so it must own, or hold a reference to, all that it uses. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/base/units.h"
#include "common/base/vec.h"

struct vms_app;
struct vms_job;

/* All but `run` are called on the main thread, and are optional. */
struct vms_job_kind {
    bool (*run)(struct vms_job *job, struct vms_error *err);
    void (*update)(struct vms_job *job, struct vms_app *app); /* from time to time, and before `finish` */
    void (*finish)(struct vms_job *job, struct vms_app *app); /* unless it was cancelled */
    void (*release)(struct vms_job *job);
    void (*abandon)(struct vms_job *job); /* the program ends while it is stuck */
};

/* The first member of a struct from vms_alloc, which is freed after `release`. */
struct vms_job {
    const struct vms_job_kind *kind;
    char title[96]; /* for the status line; a job without one runs unseen, and Esc leaves it alone */
    bool succeeded;
    struct vms_error err;
    pthread_mutex_t lock; /* for what both threads use while it runs */

    struct vms_job **slot;
    int wake_fd;
    pthread_t thread;
    bool has_thread;
    uint64_t started_ns;
    atomic_bool cancelled, ended;
    _Atomic uint64_t bytes_done, bytes_total;
};

struct vms_jobs {
    VMS_VEC(struct vms_job *) running;
    int wake[2]; /* the first becomes readable when a job has news */
};

bool vms_jobs_init(struct vms_jobs *jobs, struct vms_error *err);
/* Cancels them all. False if some are stuck; what they share must then be left alone. */
bool vms_jobs_deinit(struct vms_jobs *jobs);

/* *slot, unless `slot` is NULL, points to the job until it ends or is cancelled. */
void vms_jobs_start(struct vms_jobs *jobs, struct vms_job *job, const struct vms_job_kind *kind, struct vms_job **slot);
void vms_jobs_collect(struct vms_jobs *jobs, struct vms_app *app);
/* The newest that has a title and is not cancelled, or NULL. */
struct vms_job *vms_jobs_visible(const struct vms_jobs *jobs);
/* NULL does nothing. */
void vms_job_cancel(struct vms_job *job);

/* For `run`: fails once the job is cancelled. */
bool vms_job_goes_on(struct vms_job *job, struct vms_error *err);
void vms_job_wake(const struct vms_job *job);
