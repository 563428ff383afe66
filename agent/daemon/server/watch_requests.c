#include "agent/daemon/server/handlers.h"
#include "agent/daemon/watch/detached.h"
#include "common/base/log.h"
#include "common/net/selector.h"

#define KEEP_ALIVE_INTERVAL VMS_SECOND

/* A watch's first point, and all of an attached one, are taken for a waiting client. */
struct attached {
    struct vms_watch_host host;
    struct vms_session *session;
    struct vms_registry_entry *entry;
    uint64_t keep_alive_due;
    const Vms__StartWatch *settings;
    bool has_begun, was_stopped;
};

static void attached_deinit(struct attached *attached)
{
    vms_registry_leave(&attached->entry);
}

/* Listening is how we learn at once that the client has gone. */
static bool listen_for(struct vms_session *session, uint64_t ns, struct vms_error *err)
{
    struct vms_record record;
    if (!vms_connection_receive(session->connection, ns, &record, err))
        return err->code == VMS_ERR_TIMED_OUT;
    return vms_fail(err, VMS_ERR_PROTOCOL, "use another connection meanwhile", "a request came during a watch");
}

static bool pause_attached(struct vms_watch_host *host, uint64_t ns, struct vms_error *err)
{
    struct attached *attached = (struct attached *)host;
    if (ns && !listen_for(attached->session, ns, err))
        return false;
    enum vms_watch_order order = vms_registry_order(attached->entry);
    attached->was_stopped = order == VMS_WATCH_STOP;
    if (attached->was_stopped)
        return vms_fail(err, VMS_ERR_FAILED, "start it again if you still want it",
                        "the watch was stopped before it had a point");
    if (order == VMS_WATCH_SUSPEND)
        return vms_fail(err, VMS_ERR_BUSY, "with --detach, a watch outlives a restart of the agent",
                        "the agent is stopping, which ends the watch");
    if (vms_monotonic_ns() < attached->keep_alive_due)
        return true;
    attached->keep_alive_due = vms_monotonic_ns() + KEEP_ALIVE_INTERVAL;
    Vms__Progress nothing = VMS__PROGRESS__INIT;
    return vms_session_reply(attached->session, VMS__REPLY__KIND_PROGRESS, &nothing, err);
}

static void log_start(const struct vms_session *session, const Vms__StartWatch *settings)
{
    VMS_AUTO_FREE char *process = vms_selector_describe(settings->selector);
    if (session->peer)
        vms_log("%s (%s) started the %swatch %s of %s", session->client.name, session->peer,
                settings->detach ? "detached " : "", settings->name, process);
}

static bool send_point(struct vms_watch_host *host, const Vms__StoredSnapshot *point, struct vms_error *err)
{
    struct attached *attached = (struct attached *)host;
    /* Logged first, since the point is stored even if the client has gone. */
    if (!attached->has_begun)
        log_start(attached->session, attached->settings);
    attached->has_begun = true;
    return vms_session_reply(attached->session, VMS__REPLY__KIND_SNAPSHOT, point, err);
}

static bool send_change(struct vms_watch_host *host, const Vms__WatchState *state, bool is_news, struct vms_error *err)
{
    struct attached *attached = (struct attached *)host;
    const Vms__Watch *status = state->watch;
    vms_registry_update(attached->entry, status);
    if (is_news && status->last_error && attached->session->peer)
        vms_log("watch %s/%s missed a point: %s", status->owner, status->settings->name, status->last_error->message);
    return !is_news || vms_session_reply(attached->session, VMS__REPLY__KIND_WATCH, status, err);
}

static bool check_detachable(const struct vms_session *session, struct vms_error *err)
{
    if (!session->peer)
        return vms_fail(err, VMS_ERR_UNSUPPORTED,
                        "run `vmagent` here and add it with `vmclient agents add`, or leave out --detach",
                        "only a daemon runs detached watches, and the embedded agent ends with this command");
    if (session->why_no_detaching)
        *err = *session->why_no_detaching;
    return !session->why_no_detaching;
}

bool vms_handle_start_watch(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    Vms__Watch status = VMS__WATCH__INIT;
    status.settings = request->start_watch;
    status.owner = session->client.name;
    Vms__WatchState state = VMS__WATCH_STATE__INIT;
    state.watch = &status;
    state.owner_key = session->client.fingerprint.text;

    VMS_SCOPED(attached_deinit)
    struct attached attached = {{.pause = pause_attached, .stored = send_point, .changed = send_change},
                                .session = session,
                                .settings = status.settings};
    VMS_SCOPED(vms_store_release) struct vms_store *recovered = NULL;
    if (!vms_watch_check_settings(status.settings, err) ||
        (status.settings->detach && !check_detachable(session, err)) ||
        !vms_session_open_store(session, &recovered, err) ||
        !vms_registry_enter(session->watches, &state, &attached.entry, err))
        return false;
    VMS_SCOPED(vms_watch_release) struct vms_watch *watch = vms_watch_create(session->state_folder, &state);
    watch->host = &attached.host;
    if (!vms_watch_begin(watch, err))
        return false;
    if (status.settings->detach)
        return vms_detached_start(&watch, &attached.entry, err);
    return vms_watch_run(watch, err) || attached.was_stopped;
}

bool vms_handle_list_watches(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    (void)request;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_watch_list watches = {0};
    vms_registry_list(session->watches, &arena, &watches);
    VMS_EACH(watch, &watches) {
        if (!vms_session_reply(session, VMS__REPLY__KIND_WATCH, *watch, err))
            return false;
    }
    return true;
}

bool vms_handle_stop_watch(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const char *name = request->stop_watch->name ? request->stop_watch->name : "";
    if (!vms_registry_stop(session->watches, &session->client, name, err))
        return false;
    if (session->peer)
        vms_log("%s (%s) stopped the watch %s", session->client.name, session->peer, name);
    return true;
}
