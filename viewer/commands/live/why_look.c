#include "viewer/commands/live/why_look.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "common/base/text.h"
#include "common/snapshot/decoder.h"
#include "viewer/output/labels.h"
#include "viewer/remote/requests.h"
#include "viewer/remote/watches.h"

#define SHORTEST_INTERVAL (100 * VMS_MILLISECOND)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum { INTERVALS = 20, LONGEST_PROCESS_NAME = 32, MOST_SEARCHES = 3 };

static volatile sig_atomic_t interrupted;

/* On one agent. */
struct looking {
    const struct vms_look *look;
    uint64_t began_ns, points, pid, first_footprint, footprint;
    bool has_ended;
};

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

bool vms_look_was_interrupted(void)
{
    return interrupted;
}

static bool go_on(void *context, struct vms_error *err)
{
    const struct looking *looking = context;
    if (interrupted || looking->has_ended)
        return vms_fail(err, VMS_ERR_GONE, "", "the look has ended");
    if (!looking->points)
        return true;
    uint64_t elapsed = (vms_monotonic_ns() - looking->began_ns) / VMS_SECOND * VMS_SECOND;
    uint64_t first = looking->first_footprint, now = looking->footprint;
    VMS_AUTO_FREE char *line = vms_format(
        "Looking for %s of %s: %s, %c%s (Ctrl-C for the answer so far)", vms_duration_label(elapsed).text,
        vms_duration_label(looking->look->duration_ns).text, vms_size_label(now).text, now < first ? '-' : '+',
        vms_size_label(vms_add(first, now) == VMS_UNKNOWN ? VMS_UNKNOWN : VMS_MAX(first, now) - VMS_MIN(first, now))
            .text);
    vms_progress_show(line, 0, 0);
    return true;
}

static bool on_point(void *context, const Vms__StoredSnapshot *point, struct vms_error *err)
{
    struct looking *looking = context;
    looking->footprint = point->summary->footprint;
    if (!looking->points++)
        looking->first_footprint = looking->footprint;
    return go_on(looking, err);
}

static bool on_status(void *context, const Vms__Watch *watch, struct vms_error *err)
{
    struct looking *looking = context;
    looking->has_ended |= watch->last_error && watch->last_error->code == VMS__ERROR_CODE__PROCESS_GONE;
    return go_on(looking, err);
}

struct selected {
    Vms__ProcessSelector selector;
    char name[LONGEST_PROCESS_NAME + 1];
};

static Vms__ProcessSelector selector_of(uint64_t pid, const Vms__Process *run)
{
    Vms__ProcessSelector selector = VMS__PROCESS_SELECTOR__INIT;
    selector.kind_case = VMS__PROCESS_SELECTOR__KIND_BY_PID;
    selector.by_pid = pid;
    if (run) {
        VMS_SET_KNOWN(&selector, start_time_ns, run->start_time_ns);
        selector.has_start_id = run->has_start_id;
        selector.start_id = run->start_id;
    }
    return selector;
}

static bool keep_first(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    struct selected *selected = context;
    const Vms__Process *process =
        reply->kind_case == VMS__REPLY__KIND_PROCESS_INFO ? reply->process_info->process : NULL;
    if (!process || *selected->name)
        return true;
    selected->selector = selector_of(process->pid, process);
    snprintf(selected->name, sizeof selected->name, "%s", process->name && *process->name ? process->name : "process");
    for (char *at = selected->name; *(at += strspn(at, NAME_CHARACTERS));)
        *at = '-';
    return true;
}

/* A watch by name would go on with the program's next run. */
static bool select_process(struct vms_remote *remote, const struct vms_look *look, struct selected *selected,
                           struct vms_error *err)
{
    Vms__GetProcessInfo question = VMS__GET_PROCESS_INFO__INIT;
    question.selector = look->selector;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_PROCESS_INFO;
    request.process_info = &question;
    if (!vms_remote_call(remote, &request, &(struct vms_reply_handler){keep_first, selected, NULL}, err))
        return false;
    VMS_SET(&selected->selector, tree, look->selector->tree);
    return true;
}

static void note_listed(void *is_taken, const Vms__StoredSnapshot *snapshot)
{
    (void)snapshot;
    *(bool *)is_taken = true;
}

/* An earlier look stays as it is. A process that was given by its pid may have namesakes that are being looked at too.
 * The caller frees *name. */
static bool choose_name(struct vms_remote *remote, const struct vms_look *look, const struct selected *selected,
                        char **name, struct vms_error *err)
{
    VMS_AUTO_FREE char *process = look->selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_PID
                                      ? vms_format("%s-%" PRIu64, selected->name, selected->selector.by_pid)
                                      : vms_strdup(selected->name);
    for (unsigned number = 1;; number++) {
        free(*name);
        *name = number == 1 ? vms_format("why-%s", process) : vms_format("why-%s-%u", process, number);
        Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
        query.name = *name;
        VMS_SET(&query, only_newest, true);
        bool is_taken = false;
        if (!vms_remote_list(remote, query, note_listed, &is_taken, err))
            return false;
        if (!is_taken)
            return true;
    }
}

static bool look_on(const void *question, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err)
{
    const struct vms_look *look = question;
    struct selected selected = {.selector = VMS__PROCESS_SELECTOR__INIT};
    VMS_AUTO_FREE char *name = vms_strdup(look->name);
    if (!select_process(remote, look, &selected, err) || (!name && !choose_name(remote, look, &selected, &name, err)))
        return false;
    Vms__StartWatch settings = VMS__START_WATCH__INIT;
    settings.selector = &selected.selector;
    settings.name = name;
    uint64_t intervals = VMS_MAX(VMS_MIN(look->duration_ns / SHORTEST_INTERVAL, INTERVALS), 1);
    VMS_SET(&settings, every_ns, VMS_MAX(look->duration_ns / intervals, SHORTEST_INTERVAL));
    VMS_SET(&settings, duration_ns, look->duration_ns + settings.every_ns / 2);
    VMS_SET(&settings, light, true);
    struct looking looking = {look, .began_ns = vms_monotonic_ns()};
    bool is_whole =
        vms_remote_watch(remote, settings, (struct vms_watch_listener){on_point, on_status, go_on, &looking}, err);
    if (!is_whole && !interrupted && !looking.has_ended)
        return false;
    if (looking.points < 2 && !interrupted && !looking.has_ended)
        return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "`vmclient take` on the same process shows why",
                        "the second snapshot failed, so there is nothing to compare");
    if (looking.points < 2)
        return vms_fail(err, VMS_ERR_GONE,
                        interrupted ? "let it look for a few seconds"
                                    : "for a program that ends so soon, use `vmagent run -o FILE -- PROGRAM`",
                        "%s before there were two snapshots to compare",
                        interrupted ? "it was interrupted" : "the process ended");
    Vms__Watch watch = VMS__WATCH__INIT;
    watch.settings = &settings;
    watch.last_error = looking.has_ended ? &(Vms__Error)VMS__ERROR__INIT : NULL;
    vms_answer(answers, &watch);
    return true;
}

static void keep_look(void *looks, const char *agent, const void *message)
{
    const Vms__Watch *watch = message;
    vms_vec_push((vms_looks *)looks,
                 (struct vms_looked){agent, vms_strdup(watch->settings->name), watch->last_error != NULL});
}

bool vms_look_run(struct vms_fleet *fleet, const struct vms_look *look, vms_looks *out, struct vms_error *err)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)},
              NULL);
    bool looked = vms_fleet_run(fleet, &(struct vms_fleet_task){look_on, look, keep_look, out, false}, err);
    signal(SIGINT, SIG_DFL);
    vms_progress_clear();
    return looked;
}

void vms_looks_deinit(vms_looks *looks)
{
    VMS_EACH(looked, looks)
        free(looked->name);
    vms_vec_deinit(looks);
}

static bool ignore_batch(struct vms_record_sink *sink, const struct vms_record *batch, struct vms_error *err)
{
    (void)sink, (void)batch, (void)err;
    return true;
}

static void search_process(struct vms_remote *remote, const struct vms_tracked_process *process, const char *name)
{
    Vms__ProcessSelector selector = selector_of(process->pid, NULL);
    Vms__TakeLiveSnapshot take = VMS__TAKE_LIVE_SNAPSHOT__INIT;
    take.selector = &selector;
    take.name = vms_borrow(name);
    VMS_SET(&take, find_leaks, true);
    struct vms_error err = {0};
    struct vms_transfer transfer = {.parts = VMS_CORE_ONLY, .out = &(struct vms_record_sink){ignore_batch}};
    if (!vms_remote_take(remote, take, &transfer, &err))
        vms_print_note("process %" PRIu64 " was not searched for leaks: %s", process->pid, err.message);
}

void vms_look_search(struct vms_remote *remote, const struct vms_why *why, const char *name)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map searched = {0};
    VMS_EACH(finding, &why->findings) {
        if (searched.count < MOST_SEARCHES && vms_finding_needs_search(why, finding) &&
            !(*vms_map_at(&searched, finding->process->pid))++)
            search_process(remote, finding->process, name);
    }
}
