#include "agent/broker/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/broker/inspection.h"
#include "agent/broker/join.h"
#include "agent/broker/others.h"
#include "agent/broker/outside.h"
#include "agent/broker/policy.h"
#include "agent/platform/privileges.h"
#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "common/base/file.h"
#include "common/base/user.h"
#include "common/snapshot/file_reader.h"
#include "common/snapshot/file_writer.h"
#include "common/snapshot/sink.h"

/* Descriptors that take longer than this to examine get at most one part in that many of a watch's time. */
#define QUICK_SEARCH_NS (5 * VMS_MILLISECOND)
enum { SEARCH_SHARE = 200 };

static bool fail_capture(struct vms_error *err)
{
    if (err->code != VMS_ERR_DENIED)
        err->code = VMS_ERR_SNAPSHOT_FAILED;
    return false;
}

static bool needs_keeper(const Vms__CaptureSelected *job)
{
    return (job->sample || (job->find_leaks && !job->omit_heap && !job->header->with_contents)) &&
           vms_must_be_named_as_tracer();
}

static bool keeps_workers(const struct vms_task_setting *setting)
{
    return setting->job->header->origin == VMS__ORIGIN__WATCH;
}

/* Adds what it did to the target to *burden. */
static bool capture_part(struct vms_broker *broker, const struct vms_task_setting *setting, const Vms__Process *process,
                         bool with_shares, struct vms_record_sink *out, Vms__StoredSnapshot *burden,
                         struct vms_error *err)
{
    Vms__Inspection request = VMS__INSPECTION__INIT;
    request.header = setting->job->header;
    request.sample = setting->job->sample;
    VMS_SET(&request, with_shares, with_shares);
    VMS_SET(&request, timeout_ns, setting->timeout_ns);
    enum vms_inspection_outcome outcome =
        needs_keeper(setting->job) ? vms_inspection_ask((pid_t)process->pid, &request, out, err) : VMS_NOT_INSPECTED;
    if (outcome != VMS_NOT_INSPECTED)
        return outcome == VMS_INSPECTED || fail_capture(err);

    Vms__Task task = vms_task_init(setting, VMS__TASK__KIND__LIVE);
    VMS_SET(&task, with_shares, with_shares);
    Vms__StoredSnapshot *part;
    if (!vms_task_capture(broker, setting, task, process, out, &part, err)) {
        vms_broker_stop(broker);
        return fail_capture(err);
    }
    burden->paused_target |= part->paused_target;
    burden->walked_heap |= part->walked_heap;
    burden->heap_cost_ns = vms_add(burden->heap_cost_ns, part->heap_cost_ns);
    return true;
}

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* Each process gets a worker, so that none learns another's memory, and a file, since it may fail halfway. *captured is
 * false, with the reason in err, if the process failed but the snapshot can go on. */
static bool join_process(struct vms_join *join, struct vms_broker *broker, const Vms__Process *process,
                         bool with_shares, Vms__StoredSnapshot *burden, bool *captured, struct vms_error *err)
{
    static const char name[] = "a temporary file";
    VMS_SCOPED(close_stream) FILE *scratch = tmpfile();
    if (!scratch)
        return vms_fail_errno(err, "create", name);
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    struct vms_record_sink *part = vms_file_writer_init(&writer, fileno(scratch), name);
    *captured = capture_part(broker, join->setting, process, with_shares, part, burden, err) &&
                vms_file_writer_finish(&writer, err);
    return !*captured || (vms_file_open_fd(&file, fileno(scratch), name, err) &&
                          vms_file_copy(&file, (struct vms_batch_choice){.parts = VMS_ALL_PARTS}, &join->parts, err));
}

/* If it does not look, it says so in the task that ends the snapshot. */
static void add_outside_memory(struct vms_snapshot_state *state, const struct vms_task_setting *setting,
                               const vms_processes *chosen, Vms__Task *last)
{
    VMS_EACH(process, chosen) {
        (*process)->outside = NULL; /* it was of an earlier job */
        (*process)->n_outside = 0;
    }
    if (setting->job->sample)
        return;
    if (vms_monotonic_ns() < state->outside_due && !setting->job->ends_watch) {
        vms_task_add_note(last, setting->arena, "outside",
                          "there are too many descriptors to examine for every snapshot of a watch",
                          "choose a snapshot that has it, such as the first: NAME@0");
        return;
    }
    uint64_t began = vms_cpu_time_ns();
    vms_find_outside_memory(&state->workers, keeps_workers(setting) || chosen->count == 1, setting, chosen);
    uint64_t took = vms_cpu_time_ns() - began;
    state->outside_due = took > QUICK_SEARCH_NS ? vms_monotonic_ns() + took * SEARCH_SHARE : 0;
}

static bool snapshot_joined(struct vms_snapshot_state *state, const struct vms_task_setting *setting,
                            const struct vms_selection *selection, struct vms_record_sink *out,
                            Vms__StoredSnapshot **result, struct vms_error *err)
{
    const vms_processes *chosen = &selection->chosen;
    struct vms_workers *workers = &state->workers;
    VMS_SCOPED(vms_join_deinit) struct vms_join join;
    if (!vms_join_start(&join, setting, out, err))
        return false;
    if (chosen->count > 1)
        vms_platform_measure_sharing(chosen, &(struct vms_error){0});
    Vms__Task end = vms_task_init(setting, VMS__TASK__KIND__JOIN_END);
    add_outside_memory(state, setting, chosen, &end);
    size_t other_notes = end.n_notes;
    Vms__StoredSnapshot burden = VMS__STORED_SNAPSHOT__INIT;
    for (size_t i = 0; i < chosen->count; i++) {
        const Vms__Process *process = chosen->items[i];
        bool captured = false;
        struct vms_broker *broker = vms_workers_get(workers, process, keeps_workers(setting));
        /* A worker from before may have lost its process to an exec, or the privileges that a source now needs. */
        for (int attempts = broker->worker.pid ? 2 : 1; attempts && !captured; attempts--)
            if (!join_process(&join, broker, process, chosen->count > 1, &burden, &captured, err))
                return false;
        if (captured)
            continue;
        if (i + 1 == selection->match_count && end.n_notes - other_notes == i)
            return false;
        vms_context(err, "%s[%" PRIu64 "] is left out", process->name ? process->name : "?", process->pid);
        vms_task_add_note(&end, setting->arena, "process", err->message, err->hint);
    }
    if (!setting->job->sample) /* which is of one process, and has no --tree */
        vms_workers_retain(workers, chosen);
    vms_mention_others(selection, &end, setting->arena);
    if (!vms_join_finish(&join, &end, result, err))
        return false;
    VMS_SET(*result, paused_target, burden.paused_target);
    VMS_SET(*result, walked_heap, burden.walked_heap);
    VMS_SET(*result, heap_cost_ns, burden.heap_cost_ns);
    return true;
}

bool vms_snapshot_selection(struct vms_snapshot_state *state, const struct vms_task_setting *setting,
                            const struct vms_selection *selection, struct vms_record_sink *out,
                            Vms__StoredSnapshot **result, struct vms_error *err)
{
    if (selection->chosen.count > 1 || needs_keeper(setting->job))
        return snapshot_joined(state, setting, selection, out, result, err);
    Vms__Task task = vms_task_init(setting, VMS__TASK__KIND__LIVE);
    if (!state->is_selection_used && !setting->job->sample) /* later, their figures would be stale */
        vms_mention_others(selection, &task, setting->arena);
    state->is_selection_used = true;
    add_outside_memory(state, setting, &selection->chosen, &task);
    struct vms_broker *broker = vms_workers_get(&state->workers, selection->chosen.items[0], true);
    return vms_task_capture(broker, setting, task, selection->chosen.items[0], out, result, err) || fail_capture(err);
}

static bool fetch_last_table(const Vms__EndedProcess *ended, int *table, struct vms_recorder_message *reply,
                             struct vms_error *err)
{
    if (!vms_keeper_fetch_described(ended->keeper, (pid_t)ended->pid, table, reply, err)) {
        vms_context(err, "the program has left no heap");
        return vms_hint(err, "%s",
                        reply->verb == VMS_VERB_UNKNOWN
                            ? "it ended before the recorder had started, or the system did not load the recorder"
                            : "leave the process vmsnap-keeper running for as long as the program");
    }
    if (ended->user != 0 && ended->user != reply->user)
        return vms_fail(err, VMS_ERR_DENIED, "ask as that user or as root",
                        "the program has left no heap: its recording belongs to another user");
    return vms_recorder_is_table(*table, NULL) ||
           vms_fail(err, VMS_ERR_INVALID, "start the program with `vmagent run -- PROGRAM`",
                    "its keeper holds no table");
}

bool vms_snapshot_ended(const struct vms_task_setting *setting, struct vms_record_sink *out,
                        Vms__StoredSnapshot **result, struct vms_error *err)
{
    const Vms__EndedProcess *ended = setting->job->ended;
    VMS_AUTO_CLOSE int table = -1;
    struct vms_recorder_message reply = {0};
    if (!fetch_last_table(ended, &table, &reply, err))
        return false;
    struct vms_user user = vms_user_of(reply.user);
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, ended->pid);
    VMS_SET(&process, recorded, true);
    process.name = reply.text;
    process.user = user.name;
    VMS_SCOPED(vms_broker_stop) struct vms_broker broker = {0};
    return vms_policy_check(setting->policy, &(vms_processes){.items = &(Vms__Process *){&process}, .count = 1}, err) &&
           vms_task_capture_ended(&broker, setting, vms_task_init(setting, VMS__TASK__KIND__ENDED), &process, table,
                                  reply.user, out, result, err);
}

bool vms_snapshot_core(const struct vms_task_setting *setting, struct vms_record_sink *out,
                       Vms__StoredSnapshot **result, struct vms_error *err)
{
    struct stat status;
    VMS_AUTO_CLOSE int fd = open(setting->job->core_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return vms_fail_errno(err, "open", setting->job->core_path);
    Vms__Task task = vms_task_init(setting, VMS__TASK__KIND__CORE);
    VMS_SET(&task, user, status.st_uid);
    VMS_SCOPED(vms_broker_stop) struct vms_broker broker = {0};
    return vms_task_run(&broker, setting, &task, fd, out, result, err);
}
