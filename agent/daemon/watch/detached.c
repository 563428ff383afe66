#include "agent/daemon/watch/detached.h"

#include "agent/daemon/watch/owners.h"
#include "agent/daemon/watch/saved.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/thread.h"
#include "common/net/connection.h"

#define OWNER_CHECK_INTERVAL VMS_SECOND

struct detached {
    struct vms_watch_host host;
    struct vms_watch *watch;
    struct vms_registry_entry *entry;
    uint64_t owner_check_due;
    struct vms_error why_paused;
};

static void log_about(const Vms__WatchState *state, const char *event, const char *detail)
{
    vms_log("watch %s/%s %s%s%s", state->watch->owner, state->watch->settings->name, event, detail ? ": " : "",
            detail ? detail : "");
}

static void forget(const char *state_folder, const Vms__WatchState *state, const char *reason)
{
    vms_saved_watch_remove(state_folder, state);
    log_about(state, "ended", reason);
}

static bool check_not_revoked(const char *state_folder, const Vms__WatchState *state, struct vms_error *err)
{
    return !vms_saved_watch_is_revoked(state_folder, state) ||
           vms_fail(err, VMS_ERR_DENIED, "", "its owner's key was revoked");
}

/* A pause is no part of the watch's state, so it is neither saved nor left behind when the watch resumes. */
static void publish(const struct detached *detached)
{
    Vms__Watch status = *detached->watch->state->watch;
    Vms__Error reason = vms_error_message(&detached->why_paused);
    if (detached->host.is_paused) {
        VMS_SET(&status, paused, true);
        status.last_error = &reason;
    }
    vms_registry_update(detached->entry, &status);
}

static void pause_or_resume(struct detached *detached)
{
    const struct vms_watch *watch = detached->watch;
    struct vms_error why = {0};
    bool is_paused = !vms_watch_check_owner(watch->points.state_folder, watch->state, &why);
    if (vms_text_equal(why.message, detached->why_paused.message))
        return;
    detached->host.is_paused = is_paused;
    detached->why_paused = why;
    publish(detached);
    VMS_AUTO_FREE char *detail = vms_format("%s; %s", why.message, why.hint);
    log_about(watch->state, is_paused ? "is paused" : "goes on", is_paused ? detail : NULL);
}

static bool pause_detached(struct vms_watch_host *host, uint64_t ns, struct vms_error *err)
{
    struct detached *detached = (struct detached *)host;
    vms_sleep_ns(ns);
    if (vms_registry_order(detached->entry) != VMS_WATCH_GO_ON)
        return vms_fail(err, VMS_ERR_FAILED, "", "its owner stopped it");
    if (vms_monotonic_ns() < detached->owner_check_due)
        return true;
    if (!check_not_revoked(detached->watch->points.state_folder, detached->watch->state, err))
        return false;
    pause_or_resume(detached);
    detached->owner_check_due = vms_monotonic_ns() + OWNER_CHECK_INTERVAL;
    return true;
}

static bool note_change(struct vms_watch_host *host, const Vms__WatchState *state, bool is_news, struct vms_error *err)
{
    struct detached *detached = (struct detached *)host;
    publish(detached);
    if (is_news && state->watch->last_error)
        log_about(state, "missed a point", state->watch->last_error->message);
    if (is_news && !vms_saved_watch_write(detached->watch->points.state_folder, state, err))
        log_about(state, "was not saved", err->message);
    return true;
}

static void *run_detached(void *argument)
{
    VMS_AUTO_FREE struct detached *detached = argument;
    struct vms_watch *watch = detached->watch;
    struct vms_error err = {0};
    bool finished = vms_watch_run(watch, &err);
    if (finished || vms_registry_order(detached->entry) != VMS_WATCH_SUSPEND)
        forget(watch->points.state_folder, watch->state, finished ? NULL : err.message);
    vms_watch_destroy(watch);
    vms_registry_leave(&detached->entry);
    return NULL;
}

static bool start_thread(struct vms_watch **watch, struct vms_registry_entry **entry, struct vms_error *err)
{
    struct detached *detached = vms_alloc(1, sizeof *detached);
    *detached =
        (struct detached){.host = {.pause = pause_detached, .changed = note_change}, .watch = *watch, .entry = *entry};
    (*watch)->host = &detached->host;
    if (!vms_thread_detach(run_detached, detached, err)) {
        free(detached);
        return false;
    }
    *watch = NULL;
    *entry = NULL;
    return true;
}

static bool check_still_allowed(const struct vms_watch *watch, struct vms_error *err)
{
    if (vms_watch_check_owner(watch->points.state_folder, watch->state, err))
        return true;
    vms_context(err, "the watch ended after its first point");
    return vms_hint(err, "start it again once `vmagent allowed` lists your key");
}

bool vms_detached_start(struct vms_watch **watch, struct vms_registry_entry **entry, struct vms_error *err)
{
    const char *state_folder = (*watch)->points.state_folder;
    if (!vms_saved_watch_write(state_folder, (*watch)->state, err))
        return false;
    /* A revocation during the first point found no file to mark. */
    if (check_still_allowed(*watch, err) && start_thread(watch, entry, err))
        return true;
    vms_saved_watch_remove(state_folder, (*watch)->state);
    return false;
}

/* The file is not written for each point, so the store has the count. */
static bool count_points(const char *state_folder, const Vms__WatchState *state, struct vms_error *err)
{
    Vms__Watch *status = state->watch;
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    uint64_t last;
    if (!vms_store_open(state_folder, &store, err) ||
        !vms_store_last_sequence(store, status->owner, status->settings->name, &last, err))
        return false;
    if (last >= state->first_sequence)
        VMS_SET(status, points, VMS_MAX(status->points, last - state->first_sequence + 1));
    return true;
}

static bool resume(const char *state_folder, struct vms_registry *registry, const Vms__WatchState *state,
                   struct vms_error *err)
{
    VMS_SCOPED(vms_registry_leave) struct vms_registry_entry *entry = NULL;
    if (!count_points(state_folder, state, err) || !vms_registry_enter(registry, state, &entry, err))
        return false;
    VMS_SCOPED(vms_watch_release) struct vms_watch *watch = vms_watch_create(state_folder, state);
    log_about(state, "resumes", NULL);
    return start_thread(&watch, &entry, err);
}

void vms_detached_resume_all(const char *state_folder, struct vms_registry *registry)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_watch_states states = {0};
    vms_saved_watches_load(state_folder, &arena, &states);
    VMS_EACH(state, &states) {
        struct vms_error err = {0};
        if (!check_not_revoked(state_folder, *state, &err))
            forget(state_folder, *state, err.message);
        else if (!resume(state_folder, registry, *state, &err))
            log_about(*state, "cannot resume", err.message);
    }
}
