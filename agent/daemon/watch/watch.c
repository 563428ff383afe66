#include "agent/daemon/watch/watch.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/net/selector.h"

#define GROWN_SUFFIX ".grown"
#define LONGEST_PAUSE (200 * VMS_MILLISECOND)
#define SMALLEST_CLOCK_STEP VMS_SECOND
/* A source that pauses its target, or walks its heap, may do so for at most this part of the time. */
enum { BURDENED_SHARE = 10 };
/* A walk's own time is not known. This is what it takes for a byte of a heap of the smallest blocks, times that share.
 */
enum { MOST_NS_FOR_A_WALKED_BYTE = 25 };
/* A light watch spends at most this part of a core on reading heaps. */
enum { LIGHT_SHARE = 100 };
#define END_SLACK (VMS_SHORTEST_WATCH_INTERVAL / 2)

bool vms_watch_check_settings(const Vms__StartWatch *settings, struct vms_error *err)
{
    VMS_AUTO_FREE char *name = vms_format("%s%s", settings->name ? settings->name : "", GROWN_SUFFIX);
    if (!vms_check_name("watch", settings->name ? settings->name : "", err) ||
        (settings->when_grown && !vms_check_name("watch", name, err))) {
        err->code = VMS_ERR_INVALID;
        return false;
    }
    if (settings->has_every_ns && settings->every_ns < VMS_SHORTEST_WATCH_INTERVAL)
        return vms_fail(err, VMS_ERR_INVALID, "use --every 100ms or more", "an interval of %s is too short",
                        vms_duration_label(settings->every_ns).text);
    return vms_selector_check(settings->selector, err);
}

static bool pause_for(struct vms_watch *watch, uint64_t ns, struct vms_error *err)
{
    watch->host_failed = !watch->host->pause(watch->host, ns, err);
    return !watch->host_failed;
}

static bool check_on_host(void *watch, const Vms__Progress *progress, struct vms_error *err)
{
    (void)progress;
    return pause_for(watch, 0, err);
}

/* Only the wall clock lasts from one run of the agent to the next. */
static uint64_t saved_end_time(const Vms__WatchState *state)
{
    return state->has_end_time_ns ? state->end_time_ns
                                  : vms_add(state->watch->start_time_ns, state->watch->settings->duration_ns);
}

static uint64_t time_until(uint64_t then, uint64_t now)
{
    return then - VMS_MIN(now, then);
}

struct vms_watch *vms_watch_create(const char *state_folder, const Vms__WatchState *state)
{
    struct vms_watch *watch = vms_alloc(1, sizeof *watch);
    watch->state = vms_message_copy(&watch->arena, state);
    Vms__Watch *status = watch->state->watch;
    if (!status->settings->has_every_ns)
        VMS_SET(status->settings, every_ns, VMS_SECOND);
    watch->attempts = status->points;
    watch->due = vms_monotonic_ns();
    watch->interval = status->settings->every_ns;
    watch->end = status->settings->duration_ns
                     ? vms_add(watch->due, time_until(saved_end_time(state), vms_wall_clock_ns()))
                     : VMS_UNKNOWN;
    watch->grown_name = vms_arena_format(&watch->arena, "%s" GROWN_SUFFIX, status->settings->name);
    watch->points = (struct vms_points){.state_folder = state_folder,
                                        .owner = status->owner,
                                        .selector = status->settings->selector,
                                        .heartbeat = check_on_host,
                                        .context = watch};
    return watch;
}

void vms_watch_destroy(struct vms_watch *watch)
{
    if (!watch)
        return;
    vms_points_deinit(&watch->points);
    vms_arena_deinit(&watch->arena);
    free(watch);
}

static bool store(struct vms_watch *watch, struct vms_spooling *spooling, Vms__CaptureSelected job,
                  struct vms_error *err)
{
    if (!vms_points_take(&watch->points, spooling, job, err))
        return false;
    Vms__StoredSnapshot point = vms_spooling_result(spooling);
    watch->host_failed = watch->host->stored && !watch->host->stored(watch->host, &point, err);
    return !watch->host_failed;
}

/* Growth counts from the last full snapshot, or from the first point of this run of the program. */
static bool store_if_grown(struct vms_watch *watch, const Vms__Summary *summary, bool *is_news, struct vms_error *err)
{
    Vms__WatchState *state = watch->state;
    uint64_t step = state->watch->settings->when_grown;
    if (!step || summary->footprint == VMS_UNKNOWN)
        return true;
    if (state->has_grown_from) {
        if (summary->footprint < vms_add(state->grown_from, step))
            return true;
        VMS_SCOPED(vms_spooling_deinit)
        struct vms_spooling full = vms_spooling_init(watch->grown_name, state->watch->owner, VMS__ORIGIN__WATCH);
        if (!store(watch, &full, (Vms__CaptureSelected)VMS__CAPTURE_SELECTED__INIT, err))
            return false;
    }
    VMS_SET(state, grown_from, summary->footprint);
    *is_news = true;
    return true;
}

static bool was_seen_last(const Vms__WatchState *state, const Vms__Process *process)
{
    bool same_start = state->has_process_start_id && process->has_start_id
                          ? state->process_start_id == process->start_id
                          : state->process_start_time_ns == process->start_time_ns;
    return state->has_pid && state->pid == process->pid && same_start;
}

/* Returns whether it is the one of the point before. */
static bool note_process(Vms__WatchState *state, const Vms__Process *process, bool *is_news)
{
    bool is_same = was_seen_last(state, process);
    *is_news |= !is_same || state->has_process_start_id != process->has_start_id;
    state->has_grown_from &= is_same;
    VMS_SET(state, pid, process->pid);
    VMS_SET(state, process_start_time_ns, process->start_time_ns);
    state->has_process_start_id = process->has_start_id;
    state->process_start_id = process->start_id;
    return is_same;
}

/* Most of a small heap's point goes into storing it, which is nothing to the target. */
static uint64_t shortest_interval(const struct vms_spooling *point, uint64_t took)
{
    const Vms__Heap *heap = point->entry.summary->heap;
    if (point->paused_target)
        return took * BURDENED_SHARE;
    if (!point->walked_heap)
        return 0;
    uint64_t held = vms_add_known(heap->bytes, heap->extra_bytes);
    return VMS_MIN(took * BURDENED_SHARE / MOST_NS_FOR_A_WALKED_BYTE, held) * MOST_NS_FOR_A_WALKED_BYTE;
}

static void spare_the_target(struct vms_watch *watch, const struct vms_spooling *point, uint64_t took, bool *is_news)
{
    Vms__Watch *status = watch->state->watch;
    watch->interval = VMS_MAX(status->settings->every_ns, shortest_interval(point, took));
    bool is_slowed = watch->interval > status->settings->every_ns;
    *is_news |= is_slowed != status->has_slowed_to_ns;
    status->has_slowed_to_ns = is_slowed;
    status->slowed_to_ns = is_slowed ? watch->interval : 0;
}

static bool is_last_point(const struct vms_watch *watch, uint64_t now)
{
    uint64_t count = watch->state->watch->settings->count;
    return (count && watch->attempts + 1 >= count) ||
           (watch->end != VMS_UNKNOWN &&
            VMS_MAX(vms_add(watch->due, watch->interval), now) > vms_add(watch->end, END_SLACK));
}

/* The last point reads the heap anyway, so one shortly before it does not. */
static bool is_heap_due(const struct vms_watch *watch, uint64_t now)
{
    return now - watch->heap_read >= watch->heap_interval && time_until(watch->end, now) >= watch->heap_interval;
}

static bool take_point(struct vms_watch *watch, bool *is_news, struct vms_error *err)
{
    Vms__Watch *status = watch->state->watch;
    Vms__CaptureSelected job = VMS__CAPTURE_SELECTED__INIT;
    VMS_SET(&job, omit_blocks, !status->settings->blocks);
    VMS_SET(&job, with_pages, status->settings->pages);
    VMS_SCOPED(vms_spooling_deinit)
    struct vms_spooling point = vms_spooling_init(status->settings->name, status->owner, VMS__ORIGIN__WATCH);
    uint64_t began = vms_monotonic_ns();
    bool is_light = status->settings->light, is_last = is_last_point(watch, began);
    VMS_SET(&job, omit_heap, is_light && !is_last && !is_heap_due(watch, began));
    VMS_SET(&job, ends_watch, is_last);
    watch->lacks_last_heap = job.omit_heap || (is_light && !watch->attempts);
    watch->attempts++;
    if (!store(watch, &point, job, err))
        return false;
    if (!status->points)
        VMS_SET(watch->state, first_sequence, point.header.sequence);
    VMS_SET(status, points, status->points + 1);
    if (!note_process(watch->state, point.entry.processes.items[0], is_news))
        watch->heap_interval = 0;
    if (!job.omit_heap) {
        watch->heap_read = began;
        watch->heap_interval = VMS_MIN(point.heap_cost_ns, VMS_UNKNOWN / LIGHT_SHARE) * LIGHT_SHARE;
    }
    if (!is_light || job.omit_heap)
        spare_the_target(watch, &point, vms_monotonic_ns() - began, is_news);
    return store_if_grown(watch, point.entry.summary, is_news, err);
}

static bool follows_pid(const struct vms_watch *watch)
{
    return watch->points.selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_PID;
}

/* Another process may get the pid later, and must not be taken for this one. */
static void pin_pid(struct vms_watch *watch)
{
    const Vms__WatchState *state = watch->state;
    Vms__ProcessSelector *selector = state->watch->settings->selector;
    if (!follows_pid(watch) || !state->has_pid)
        return;
    VMS_SET_KNOWN(selector, start_time_ns, state->process_start_time_ns);
    selector->has_start_id = state->has_process_start_id;
    selector->start_id = state->process_start_id;
}

static void follow_clock_steps(struct vms_watch *watch, bool *is_news)
{
    if (watch->end == VMS_UNKNOWN)
        return;
    uint64_t saved = saved_end_time(watch->state);
    uint64_t end = vms_add(vms_wall_clock_ns(), time_until(watch->end, vms_monotonic_ns()));
    if (VMS_MAX(saved, end) - VMS_MIN(saved, end) < SMALLEST_CLOCK_STEP)
        return;
    VMS_SET(watch->state, end_time_ns, end);
    *is_news = true;
}

static bool announce(struct vms_watch *watch, const struct vms_error *failure, bool is_news, struct vms_error *err)
{
    Vms__Watch *status = watch->state->watch;
    /* By its code: a message with sizes in it may be new at every point. */
    is_news |= failure ? !status->last_error || failure->code != watch->failure.code : status->last_error != NULL;
    status->last_error = NULL;
    if (failure) {
        watch->failure = *failure;
        watch->last_error = vms_error_message(&watch->failure);
        status->last_error = &watch->last_error;
    }
    pin_pid(watch);
    follow_clock_steps(watch, &is_news);
    return watch->host->changed(watch->host, watch->state, is_news, err);
}

/* Points that fell due meanwhile are skipped, not made up for. */
static void schedule(struct vms_watch *watch)
{
    watch->due = VMS_MAX(vms_add(watch->due, watch->interval), vms_monotonic_ns());
}

static bool is_complete(const struct vms_watch *watch)
{
    uint64_t count = watch->state->watch->settings->count;
    uint64_t next = VMS_MAX(watch->due, vms_monotonic_ns());
    bool owes_heap = watch->lacks_last_heap && !watch->host->is_paused; /* that point overran the end */
    return (count && watch->attempts >= count) ||
           (watch->end != VMS_UNKNOWN && next > vms_add(watch->end, END_SLACK) && !owes_heap);
}

bool vms_watch_begin(struct vms_watch *watch, struct vms_error *err)
{
    bool is_news = true;
    if (!take_point(watch, &is_news, err))
        return false;
    schedule(watch);
    return announce(watch, NULL, true, err);
}

static bool wait_until_due(struct vms_watch *watch, struct vms_error *err)
{
    do {
        uint64_t now = vms_monotonic_ns();
        if (!pause_for(watch, watch->due > now ? VMS_MIN(watch->due - now, LONGEST_PAUSE) : 0, err))
            return false;
    } while (vms_monotonic_ns() < watch->due);
    return true;
}

bool vms_watch_run(struct vms_watch *watch, struct vms_error *err)
{
    for (bool has_exited = false; !has_exited && !is_complete(watch);) {
        struct vms_error failure = {0};
        bool is_news = false;
        if (!wait_until_due(watch, err))
            return false;
        if (watch->host->is_paused) {
            watch->due = vms_monotonic_ns() + LONGEST_PAUSE;
            continue;
        }
        bool taken = take_point(watch, &is_news, &failure);
        if (watch->host_failed) {
            *err = failure;
            return false;
        }
        has_exited = !taken && failure.code == VMS_ERR_NO_MATCH && follows_pid(watch);
        if (has_exited)
            vms_error_set(&failure, VMS_ERR_GONE, "a watch by name follows a program across its restarts",
                          "process %" PRIu64 " has exited, which ends the watch", watch->state->pid);
        schedule(watch);
        if (!announce(watch, taken ? NULL : &failure, is_news, err))
            return false;
    }
    return true;
}
