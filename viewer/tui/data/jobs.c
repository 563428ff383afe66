#include "viewer/tui/data/jobs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "viewer/output/terminal.h"

#define TIMEOUT_AT_EXIT (300 * VMS_MILLISECOND)
/* As the main thread has; macOS gives others a sixteenth of it. */
enum { STACK_SIZE = 8 << 20 };

bool vms_jobs_init(struct vms_jobs *jobs, struct vms_error *err)
{
    *jobs = (struct vms_jobs){.wake = {-1, -1}};
    if (!vms_os_socket_pair(jobs->wake))
        return vms_fail_errno(err, "create", "a socket pair");
    fcntl(jobs->wake[0], F_SETFL, O_NONBLOCK);
    fcntl(jobs->wake[1], F_SETFL, O_NONBLOCK);
    return true;
}

bool vms_jobs_deinit(struct vms_jobs *jobs)
{
    VMS_EACH(job, &jobs->running)
        vms_job_cancel(*job);
    for (uint64_t limit = vms_monotonic_ns() + TIMEOUT_AT_EXIT; jobs->running.count && vms_monotonic_ns() < limit;) {
        vms_sleep_ns(VMS_MILLISECOND);
        vms_jobs_collect(jobs, NULL);
    }
    VMS_EACH(job, &jobs->running) {
        if (*job && (*job)->kind->abandon)
            (*job)->kind->abandon(*job);
    }
    if (jobs->running.count)
        return false;
    vms_vec_deinit(&jobs->running);
    vms_close(&jobs->wake[0]);
    vms_close(&jobs->wake[1]);
    return true;
}

static void note_progress(void *context, uint64_t done, uint64_t total)
{
    struct vms_job *job = context;
    job->bytes_done = done;
    job->bytes_total = total;
}

static void *run_job(void *context)
{
    struct vms_job *job = context;
    vms_progress_divert(note_progress, job);
    job->succeeded = job->kind->run(job, &job->err);
    job->ended = true;
    vms_job_wake(job);
    return NULL;
}

void vms_jobs_start(struct vms_jobs *jobs, struct vms_job *job, const struct vms_job_kind *kind, struct vms_job **slot)
{
    job->kind = kind;
    job->slot = slot;
    job->wake_fd = jobs->wake[1];
    job->started_ns = vms_monotonic_ns();
    pthread_mutex_init(&job->lock, NULL);
    if (slot)
        *slot = job;
    vms_vec_push(&jobs->running, job);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(&job->thread, &attributes, run_job, job);
    pthread_attr_destroy(&attributes);
    job->has_thread = !failure;
    if (failure) {
        vms_fail(&job->err, VMS_ERR_BUSY, "close some tabs", "cannot start a thread: %s", strerror(failure));
        job->ended = true;
        vms_job_wake(job);
    }
}

static void end_job(struct vms_job *job, struct vms_app *app)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    if (job->slot)
        *job->slot = NULL;
    if (!job->cancelled && job->kind->finish)
        job->kind->finish(job, app);
    if (job->kind->release)
        job->kind->release(job);
    pthread_mutex_destroy(&job->lock);
    free(job);
}

void vms_jobs_collect(struct vms_jobs *jobs, struct vms_app *app)
{
    char drained[64];
    while (read(jobs->wake[0], drained, sizeof drained) > 0)
        continue;
    for (size_t i = 0; i < jobs->running.count;) {
        struct vms_job *job = jobs->running.items[i];
        bool ended = job->ended;
        if (!job->cancelled && job->kind->update)
            job->kind->update(job, app);
        if (!ended) {
            i++;
            continue;
        }
        memmove(&jobs->running.items[i], &jobs->running.items[i + 1], (--jobs->running.count - i) * sizeof job);
        end_job(job, app);
    }
}

struct vms_job *vms_jobs_visible(const struct vms_jobs *jobs)
{
    for (size_t i = jobs->running.count; i--;)
        if (*jobs->running.items[i]->title && !jobs->running.items[i]->cancelled)
            return jobs->running.items[i];
    return NULL;
}

void vms_job_cancel(struct vms_job *job)
{
    if (!job)
        return;
    job->cancelled = true;
    if (job->slot)
        *job->slot = NULL;
    job->slot = NULL;
}

bool vms_job_goes_on(struct vms_job *job, struct vms_error *err)
{
    return !job->cancelled || vms_fail(err, VMS_ERR_FAILED, "", "cancelled");
}

void vms_job_wake(const struct vms_job *job)
{
    (void)!write(job->wake_fd, "", 1);
}
