#include "agent/broker/jobs.h"

#include <string.h>
#include <unistd.h>

#include "agent/broker/attach.h"
#include "agent/broker/policy.h"
#include "agent/broker/snapshot.h"
#include "common/net/connection.h"

enum { INFO_PIECE_BYTES = 256 << 10, INFO_PIECE_THREADS = 2048 };

struct jobs {
    struct vms_record_sink batches;
    struct vms_connection *daemon;
    struct vms_arena arena, of_job;
    struct vms_task_setting setting; /* of the current job */
    vms_processes running;
    struct vms_selection selection;
    struct vms_snapshot_state snapshots;
};

static bool list_others(struct jobs *jobs, struct vms_error *err)
{
    VMS_AUTO_VEC vms_processes all = {0};
    if (!vms_platform_list_processes(&jobs->arena, &all, err))
        return false;
    jobs->running.count = 0;
    VMS_EACH(process, &all) {
        if ((*process)->pid != (uint64_t)getpid())
            vms_vec_push(&jobs->running, *process);
    }
    return true;
}

static bool select_processes(struct jobs *jobs, const Vms__ProcessSelector *selector, struct vms_error *err)
{
    vms_selection_deinit(&jobs->selection);
    jobs->selection = (struct vms_selection){0};
    jobs->running.count = 0;
    vms_arena_reset(&jobs->arena);
    bool selected = list_others(jobs, err) &&
                    vms_policy_select(jobs->setting.policy, &jobs->running, selector, &jobs->selection, err);
    vms_workers_retain(&jobs->snapshots.workers, &jobs->selection.chosen);
    jobs->snapshots.is_selection_used = false;
    return selected;
}

/* A process that hides its path from us hides its recorder too, so that stays unknown. */
static bool note_recorded(struct jobs *jobs, const vms_processes *processes, struct vms_error *err)
{
    Vms__Task task = vms_task_init(&jobs->setting, VMS__TASK__KIND__RECORDINGS);
    VMS_EACH(process, processes)
        VMS_APPEND(jobs->setting.arena, &task, pids, (uint32_t)(*process)->pid);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0}, answer = {0};
    VMS_SCOPED(vms_broker_stop) struct vms_broker broker = {.work = jobs->setting.work};
    vms_message_pack(&task, &bytes);
    if (!vms_broker_allow(&broker, (struct vms_scope){.all_maps = true}, err) ||
        !vms_broker_run(&broker, (struct vms_task){bytes.data, bytes.size, -1, jobs->setting.timeout_ns}, NULL, &answer,
                        err))
        return false;
    for (size_t i = 0; i < VMS_MIN(processes->count, answer.size); i++) {
        Vms__Process *process = processes->items[i];
        vms_process_set_recording(process, (enum vms_recording_kind)answer.data[i]);
        process->has_recorded = process->has_attached = process->recorded || process->path || geteuid() == 0;
    }
    return true;
}

static bool send_processes(struct jobs *jobs, const vms_processes *processes, struct vms_error *err)
{
    VMS_EACH(process, processes) {
        if (!vms_connection_send_reply(jobs->daemon, VMS__REPLY__KIND_PROCESS, *process, err))
            return false;
    }
    return true;
}

static bool run_list_processes(struct jobs *jobs, const Vms__ListProcesses *job, struct vms_error *err)
{
    if (!list_others(jobs, err))
        return false;
    VMS_AUTO_VEC vms_processes listed = {0};
    VMS_EACH(process, &jobs->running) {
        if (vms_process_matches(*process, job->pattern) && vms_policy_allows(jobs->setting.policy, *process))
            vms_vec_push(&listed, *process);
    }
    VMS_EACH(process, &listed)
        vms_platform_find_role(*process);
    return note_recorded(jobs, &listed, err) && send_processes(jobs, &listed, err);
}

/* Threads and the environment can outgrow a frame, so they follow in pieces. */
static bool send_info(struct jobs *jobs, const Vms__ProcessInfo *info, struct vms_error *err)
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
        if (!vms_connection_send_reply(jobs->daemon, VMS__REPLY__KIND_PROCESS_INFO, &piece, err))
            return false;
        vms__process_info__init(&piece);
    } while (threads_sent < info->n_threads || variables_sent < info->n_environment);
    return true;
}

static bool run_process_info(struct jobs *jobs, const Vms__GetProcessInfo *job, struct vms_error *err)
{
    if (!select_processes(jobs, job->selector, err) || !note_recorded(jobs, &jobs->selection.chosen, err))
        return false;
    VMS_EACH(process, &jobs->selection.chosen) {
        Vms__ProcessInfo *info;
        if (!vms_platform_describe((pid_t)(*process)->pid, job->with_environment, &jobs->arena, &info, err)) {
            if (err->code == VMS_ERR_GONE && jobs->selection.chosen.count > 1)
                continue;
            return false;
        }
        info->process->recorded = (*process)->recorded;
        info->process->has_recorded = (*process)->has_recorded;
        info->process->attached = (*process)->attached;
        info->process->has_attached = (*process)->has_attached;
        if (!send_info(jobs, info, err))
            return false;
    }
    return true;
}

static bool send_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    return vms_connection_send_record(((struct jobs *)sink)->daemon, record, err);
}

static bool run_capture(struct jobs *jobs, const Vms__CaptureSelected *job, struct vms_error *err)
{
    const struct vms_task_setting *setting = &jobs->setting;
    bool is_selected = !job->ended && !job->core_path;
    if (!job->header || (is_selected && !jobs->selection.chosen.count))
        return vms_fail(err, VMS_ERR_PROTOCOL, "restart vmagent", "the broker was asked to capture nothing");
    if (!vms_policy_check(setting->policy, &jobs->selection.chosen, err))
        return false;
    Vms__StoredSnapshot *result;
    bool captured =
        is_selected  ? vms_snapshot_selection(&jobs->snapshots, setting, &jobs->selection, &jobs->batches, &result, err)
        : job->ended ? vms_snapshot_ended(setting, &jobs->batches, &result, err)
                     : vms_snapshot_core(setting, &jobs->batches, &result, err);
    const Vms__Process *process = captured && !is_selected ? result->summary->process : NULL;
    return captured && (!process || vms_connection_send_reply(jobs->daemon, VMS__REPLY__KIND_PROCESS, process, err)) &&
           vms_connection_send_reply(jobs->daemon, VMS__REPLY__KIND_SNAPSHOT, result, err);
}

static bool run_attachment(struct jobs *jobs, const Vms__Job *job, struct vms_error *err)
{
    bool attaches = job->kind_case == VMS__JOB__KIND_ATTACH;
    Vms__Attachment outcome = VMS__ATTACHMENT__INIT;
    if (!select_processes(jobs, attaches ? job->attach->selector : job->detach->selector, err))
        return false;
    Vms__Process *process = jobs->selection.chosen.items[0];
    return (attaches ? vms_attach(&jobs->setting, process, job->attach, &outcome, err)
                     : vms_detach(&jobs->setting, process, 0, &outcome, err)) &&
           vms_connection_send_reply(jobs->daemon, VMS__REPLY__KIND_ATTACHMENT, &outcome, err);
}

static bool run(struct jobs *jobs, const Vms__Job *job, struct vms_error *err)
{
    switch (job->kind_case) {
    case VMS__JOB__KIND_LIST_PROCESSES:
        return run_list_processes(jobs, job->list_processes, err);
    case VMS__JOB__KIND_PROCESS_INFO:
        return run_process_info(jobs, job->process_info, err);
    case VMS__JOB__KIND_SELECT:
        return select_processes(jobs, job->select, err) && send_processes(jobs, &jobs->selection.chosen, err);
    case VMS__JOB__KIND_CAPTURE:
        return run_capture(jobs, job->capture, err);
    case VMS__JOB__KIND_ATTACH:
    case VMS__JOB__KIND_DETACH:
        return run_attachment(jobs, job, err);
    default:
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "vmagent was replaced while it ran; restart it",
                        "the broker does not know this job");
    }
}

static bool serve_job(struct jobs *jobs)
{
    struct vms_error err = {0};
    struct vms_record record;
    const Vms__Job *job;
    vms_arena_reset(&jobs->of_job);
    alarm(0); /* a watch's broker may wait for days */
    if (!vms_connection_receive(jobs->daemon, VMS_NO_TIMEOUT, &record, &err) ||
        !vms_record_message(&record, &vms__job__descriptor, &jobs->of_job, &job, &err))
        return false;
    jobs->setting.policy = job->policy;
    jobs->setting.job = job->kind_case == VMS__JOB__KIND_CAPTURE ? job->capture : NULL;
    jobs->setting.arena = &jobs->of_job;
    jobs->setting.timeout_ns = job->timeout_ns;
    /* Slow tools stop early, so that the job still has time for the quick sources of all its processes. */
    jobs->setting.tools_deadline_ns = job->timeout_ns ? vms_monotonic_ns() + job->timeout_ns / 5 * 4 : 0;
    alarm((unsigned)(job->timeout_ns / VMS_SECOND) + 1); /* in case the daemon is no longer there to end us */
    Vms__Done done = VMS__DONE__INIT;
    bool worked = run(jobs, job, &err);
    jobs->setting = (struct vms_task_setting){.work = jobs->setting.work};
    if (worked)
        return vms_connection_send_reply(jobs->daemon, VMS__REPLY__KIND_DONE, &done, &err);
    struct vms_error ignored = {0};
    return vms_connection_send_error(jobs->daemon, &err, &ignored);
}

void vms_serve_jobs(int socket, vms_work *work)
{
    struct jobs jobs = {.batches = {send_batch}, .daemon = vms_connection_over_socket(socket), .setting.work = work};
    while (serve_job(&jobs)) {
    }
    vms_workers_deinit(&jobs.snapshots.workers);
    vms_selection_deinit(&jobs.selection);
    vms_vec_deinit(&jobs.running);
    vms_arena_deinit(&jobs.arena);
    vms_arena_deinit(&jobs.of_job);
    vms_connection_destroy(jobs.daemon);
}
