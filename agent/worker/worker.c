#include "agent/worker/worker.h"

#include <string.h>
#include <unistd.h>

#include "agent/broker/policy.h"
#include "agent/sources/core.h"
#include "agent/sources/recorder/ended.h"
#include "agent/sources/recorder/source.h"
#include "agent/worker/snapshot.h"
#include "common/net/connection.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/summary.h"
#include "worker.pb-c.h"

enum { INFO_PIECE_BYTES = 256 << 10, INFO_PIECE_THREADS = 2048 };

struct worker {
    struct vms_record_sink batches;
    struct vms_connection *agent;
    struct vms_arena arena;
    const Vms__Policy *policy; /* of the current job */
    vms_processes running;
    struct vms_selection selection;
    struct vms_snapshot_memory memory; /* of that selection */
};

static uint64_t job_timeout_ns, job_start_ns;

uint64_t vms_worker_tools_deadline_ns(void)
{
    return job_timeout_ns ? job_start_ns + job_timeout_ns / 5 * 4 : 0;
}

void vms_worker_limit_lifetime(void)
{
    alarm((unsigned)(job_timeout_ns / VMS_SECOND) + 1);
}

uint64_t vms_worker_timeout_ns(void)
{
    return job_timeout_ns;
}

static bool list_others(struct worker *worker, struct vms_error *err)
{
    VMS_AUTO_VEC vms_processes all = {0};
    if (!vms_platform_list_processes(&worker->arena, &all, err))
        return false;
    worker->running.count = 0;
    VMS_EACH(process, &all) {
        if ((*process)->pid != (uint64_t)getpid())
            vms_vec_push(&worker->running, *process);
    }
    return true;
}

static bool select_processes(struct worker *worker, const Vms__ProcessSelector *selector, struct vms_error *err)
{
    vms_selection_deinit(&worker->selection);
    vms_snapshot_memory_deinit(&worker->memory);
    return list_others(worker, err) &&
           vms_policy_select(worker->policy, &worker->running, selector, &worker->selection, err);
}

/* A process that hides its path from us hides its recorder too, so that stays unknown. */
static void note_recorded(Vms__Process *process)
{
    process->recorded = vms_recorder_is_recording(process);
    process->has_recorded = process->recorded || process->path || geteuid() == 0;
}

static bool run_list_processes(struct worker *worker, const Vms__ListProcesses *job, struct vms_error *err)
{
    if (!list_others(worker, err))
        return false;
    VMS_EACH(process, &worker->running) {
        if (!vms_process_matches(*process, job->pattern) || !vms_policy_allows(worker->policy, *process))
            continue;
        note_recorded(*process);
        if (!vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_PROCESS, *process, err))
            return false;
    }
    return true;
}

/* Threads and the environment can outgrow a frame, so they follow in pieces. */
static bool send_info(struct worker *worker, const Vms__ProcessInfo *info, struct vms_error *err)
{
    Vms__ProcessInfo piece = *info;
    size_t threads_sent = 0, variables_sent = 0;
    do {
        piece.n_threads = VMS_MIN(info->n_threads - threads_sent, INFO_PIECE_THREADS);
        piece.threads = piece.n_threads ? info->threads + threads_sent : NULL;
        piece.environment = variables_sent < info->n_environment ? info->environment + variables_sent : NULL;
        piece.n_environment = 0;
        for (size_t bytes = 0; variables_sent < info->n_environment && bytes < INFO_PIECE_BYTES; piece.n_environment++)
            bytes += strlen(info->environment[variables_sent++]) + sizeof bytes;
        threads_sent += piece.n_threads;
        if (!vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_PROCESS_INFO, &piece, err))
            return false;
        vms__process_info__init(&piece);
    } while (threads_sent < info->n_threads || variables_sent < info->n_environment);
    return true;
}

static bool run_process_info(struct worker *worker, const Vms__GetProcessInfo *job, struct vms_error *err)
{
    if (!select_processes(worker, job->selector, err))
        return false;
    VMS_EACH(process, &worker->selection.chosen) {
        Vms__ProcessInfo *info;
        if (!vms_platform_describe((pid_t)(*process)->pid, job->with_environment, &worker->arena, &info, err)) {
            if (err->code == VMS_ERR_GONE && worker->selection.chosen.count > 1)
                continue;
            return false;
        }
        note_recorded(info->process);
        if (!send_info(worker, info, err))
            return false;
    }
    return true;
}

static bool run_select(struct worker *worker, const Vms__ProcessSelector *job, struct vms_error *err)
{
    if (!select_processes(worker, job, err))
        return false;
    VMS_EACH(process, &worker->selection.chosen) {
        if (!vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_PROCESS, *process, err))
            return false;
    }
    return true;
}

static bool send_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    return vms_connection_send_record(((struct worker *)sink)->agent, record, err);
}

static bool snapshot_ended(struct worker *worker, const Vms__CaptureSelected *job, struct vms_sink *out,
                           struct vms_error *err)
{
    struct vms_ended ended = {job->ended->keeper, (pid_t)job->ended->pid, job->ended->user, .drop_privileges = true};
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(out);
    Vms__Process *process = vms_message_new(&worker->arena, &vms__process__descriptor);
    vms_builder_header(builder, job->header);
    return vms_capture_ended(&ended, builder, &worker->arena, process, err) && vms_builder_end(builder, err) &&
           vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_PROCESS, process, err);
}

static bool snapshot_core(struct worker *worker, const Vms__CaptureSelected *job, struct vms_sink *out,
                          const struct vms_summarizer *summarizer, struct vms_error *err)
{
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(out);
    return vms_capture_core(&(struct vms_core){job->core_path, job->header, job->find_leaks}, builder, err) &&
           vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_PROCESS, summarizer->summary->process, err);
}

static bool run_capture(struct worker *worker, const Vms__CaptureSelected *job, struct vms_error *err)
{
    if (!job->header || (!job->ended && !job->core_path && !worker->selection.chosen.count))
        return vms_fail(err, VMS_ERR_PROTOCOL, "restart vmagent", "the worker was asked to capture nothing");
    if (!vms_policy_check(worker->policy, &worker->selection.chosen, err))
        return false;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    struct vms_tee both;
    vms_tee_init(&both, vms_encoder_init(&encoder, &worker->batches), vms_summarizer_init(&summarizer));
    struct vms_policy_guard guard;
    struct vms_sink *out = vms_policy_guard_init(&guard, worker->policy, &worker->selection.chosen, &both.sink);
    bool captured = job->ended       ? snapshot_ended(worker, job, out, err)
                    : job->core_path ? snapshot_core(worker, job, out, &summarizer, err)
                                     : vms_snapshot_selection(&worker->selection, job, &worker->memory, out, err);
    if (!captured)
        return false;
    Vms__StoredSnapshot snapshot = VMS__STORED_SNAPSHOT__INIT;
    snapshot.summary = summarizer.summary;
    return vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_SNAPSHOT, &snapshot, err);
}

static bool run(struct worker *worker, const Vms__Job *job, struct vms_error *err)
{
    switch (job->kind_case) {
    case VMS__JOB__KIND_LIST_PROCESSES:
        return run_list_processes(worker, job->list_processes, err);
    case VMS__JOB__KIND_PROCESS_INFO:
        return run_process_info(worker, job->process_info, err);
    case VMS__JOB__KIND_SELECT:
        return run_select(worker, job->select, err);
    case VMS__JOB__KIND_CAPTURE:
        return run_capture(worker, job->capture, err);
    default:
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "vmagent was replaced while it ran; restart it",
                        "the worker does not know this job");
    }
}

static bool serve_job(struct worker *worker)
{
    struct vms_error err = {0};
    struct vms_record record;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    const Vms__Job *job;
    alarm(0); /* a watch's worker may wait for days */
    if (!vms_connection_receive(worker->agent, VMS_NO_TIMEOUT, &record, &err) ||
        !vms_record_message(&record, &vms__job__descriptor, &arena, &job, &err))
        return false;
    worker->policy = job->policy;
    job_timeout_ns = job->timeout_ns;
    job_start_ns = vms_monotonic_ns();
    vms_worker_limit_lifetime();
    Vms__Done done = VMS__DONE__INIT;
    if (run(worker, job, &err))
        return vms_connection_send_reply(worker->agent, VMS__REPLY__KIND_DONE, &done, &err);
    struct vms_error ignored = {0};
    return vms_connection_send_error(worker->agent, &err, &ignored);
}

void vms_worker_serve(int socket)
{
    struct worker worker = {.batches = {send_batch}, .agent = vms_connection_over_socket(socket)};
    while (serve_job(&worker)) {
    }
    vms_snapshot_memory_deinit(&worker.memory);
    vms_selection_deinit(&worker.selection);
    vms_vec_deinit(&worker.running);
    vms_arena_deinit(&worker.arena);
    vms_connection_destroy(worker.agent);
}
