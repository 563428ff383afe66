#include "agent/daemon/server/connections.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "agent/daemon/config/settings.h"
#include "agent/daemon/server/dispatch.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/os.h"
#include "common/base/thread.h"
#include "common/net/tcp.h"

enum { MOST_STRANGERS = 64, REFUSALS_LOGGED_A_MINUTE = 20, LARGEST_LIST = 16 << 20 };
#define KEY_CHECK_INTERVAL (250 * VMS_MILLISECOND)
/* launchd kills what has not ended after 20 s. */
#define LONGEST_FAREWELL (15 * VMS_SECOND)

struct caller {
    struct vms_connections *connections;
    struct vms_stream *transport;
    char *address;
    struct vms_allowed_client client; /* as it was admitted */
    bool admitted, dismissed;
    atomic_bool is_busy;
    struct caller *newer;
};

struct vms_connections {
    const struct vms_identity *identity;
    struct vms_session model;
    pthread_t revoker;
    pthread_mutex_t lock; /* over what follows, and the plain flags of those in the list */
    pthread_cond_t changed;
    struct caller *oldest;
    bool closing;
    uint64_t refusals, refusals_since;
};

static size_t count(const struct vms_connections *connections, bool admitted)
{
    size_t total = 0;
    for (const struct caller *caller = connections->oldest; caller; caller = caller->newer)
        total += caller->admitted == admitted;
    return total;
}

static void dismiss(struct caller *caller)
{
    caller->dismissed = true;
    vms_tcp_interrupt(caller->transport);
}

/* The oldest handshake makes way for the newest, so that stalled ones cannot lock a real client out. */
static void add_caller(struct vms_connections *connections, struct caller *newest)
{
    pthread_mutex_lock(&connections->lock);
    while (count(connections, false) >= MOST_STRANGERS) {
        struct caller *stranger = connections->oldest;
        while (stranger && stranger->admitted)
            stranger = stranger->newer;
        if (stranger)
            dismiss(stranger);
        pthread_cond_wait(&connections->changed, &connections->lock);
    }
    struct caller **link = &connections->oldest;
    while (*link)
        link = &(*link)->newer;
    *link = newest;
    pthread_mutex_unlock(&connections->lock);
}

static void remove_caller(struct caller *caller)
{
    struct vms_connections *connections = caller->connections;
    pthread_mutex_lock(&connections->lock);
    struct caller **link = &connections->oldest;
    while (*link != caller)
        link = &(*link)->newer;
    *link = caller->newer;
    caller->transport->destroy(caller->transport);
    free(caller->address);
    free(caller);
    pthread_cond_broadcast(&connections->changed);
    pthread_mutex_unlock(&connections->lock);
}

/* Anyone on the network can cause these, and must not be able to fill the disk. Needs the lock. */
static void log_refusal(const struct caller *caller, const struct vms_error *refusal)
{
    struct vms_connections *connections = caller->connections;
    if (vms_monotonic_ns() - connections->refusals_since > 60 * VMS_SECOND) {
        connections->refusals_since = vms_monotonic_ns();
        connections->refusals = 0;
    }
    if (++connections->refusals <= REFUSALS_LOGGED_A_MINUTE)
        vms_log("refused %s: %s%s", caller->address, refusal->message,
                connections->refusals == REFUSALS_LOGGED_A_MINUTE ? "; further refusals in this minute are not logged"
                                                                  : "");
}

static bool admit(void *context, const struct vms_fingerprint *key, struct vms_error *refusal)
{
    struct caller *caller = context;
    struct vms_connections *connections = caller->connections;
    bool admitted = vms_clients_find(connections->model.state_folder, key, &caller->client, refusal);
    uint64_t most = vms_limits_in_force().clients;
    pthread_mutex_lock(&connections->lock);
    if (admitted && count(connections, true) >= most)
        admitted =
            vms_fail(refusal, VMS_ERR_BUSY, "try again shortly", "the agent already serves %" PRIu64 " clients", most);
    caller->admitted = admitted = admitted && !caller->dismissed;
    if (!admitted && refusal->code)
        log_refusal(caller, refusal);
    pthread_cond_broadcast(&connections->changed);
    pthread_mutex_unlock(&connections->lock);
    return admitted;
}

static void *serve_caller(void *argument)
{
    struct caller *caller = argument;
    struct vms_session session = caller->connections->model;
    session.peer = caller->address;
    session.is_busy = &caller->is_busy;
    struct vms_error err = {0};
    /* Failed handshakes are not logged: a port scan could fill the disk. */
    if (vms_connection_accept(caller->transport, caller->connections->identity, admit, caller, &session.connection,
                              &err)) {
        pthread_mutex_lock(&caller->connections->lock); /* the revoker updates its role */
        session.client = caller->client;
        pthread_mutex_unlock(&caller->connections->lock);
        vms_session_serve(&session);
        vms_connection_destroy(session.connection);
    }
    remove_caller(caller);
    return NULL;
}

void vms_connections_receive(struct vms_connections *connections, struct vms_stream *transport)
{
    struct caller *caller = vms_alloc(1, sizeof *caller);
    caller->connections = connections;
    caller->transport = transport;
    caller->address = vms_tcp_peer(transport);
    add_caller(connections, caller);
    struct vms_error ignored = {0};
    if (!vms_thread_detach(serve_caller, caller, &ignored))
        remove_caller(caller);
}

/* Needs the lock. False if the list could not be read for one of them. */
static bool dismiss_the_revoked(struct vms_connections *connections)
{
    bool all_checked = true;
    for (struct caller *caller = connections->oldest; caller; caller = caller->newer) {
        if (!caller->admitted || caller->dismissed)
            continue;
        struct vms_allowed_client now;
        struct vms_error err = {0};
        bool is_listed = vms_clients_find(connections->model.state_folder, &caller->client.fingerprint, &now, &err);
        if (is_listed ? now.role < caller->client.role || now.may_attach < caller->client.may_attach
                      : err.code == VMS_ERR_DENIED) {
            vms_log("ended a connection of %s (%s), whose key lost its rights", caller->client.name, caller->address);
            dismiss(caller);
        } else if (is_listed) {
            caller->client.role = now.role;
            caller->client.may_attach = now.may_attach;
        } else {
            all_checked = false;
        }
    }
    return all_checked;
}

static bool list_has_changed(const char *state_folder, struct vms_buffer *seen)
{
    VMS_AUTO_FREE char *path = vms_clients_path(state_folder);
    struct vms_buffer now = {0};
    struct vms_error ignored = {0};
    bool is_same = vms_read_file(path, LARGEST_LIST, &now, &ignored) && now.size && now.size == seen->size &&
                   !memcmp(now.data, seen->data, now.size);
    vms_buffer_deinit(seen);
    *seen = now;
    return !is_same;
}

/* Looks at the list of keys only while someone is connected, so that an idle daemon never wakes. */
static void *watch_allowed_keys(void *argument)
{
    struct vms_connections *connections = argument;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer seen = {0};
    pthread_mutex_lock(&connections->lock);
    for (uint64_t due = 0; !connections->closing;) {
        if (!count(connections, true)) {
            pthread_cond_wait(&connections->changed, &connections->lock);
        } else if (vms_monotonic_ns() < due) {
            vms_condition_wait(&connections->changed, &connections->lock, KEY_CHECK_INTERVAL);
        } else {
            due = vms_monotonic_ns() + KEY_CHECK_INTERVAL;
            if (list_has_changed(connections->model.state_folder, &seen) && !dismiss_the_revoked(connections))
                seen.size = 0;
        }
    }
    pthread_mutex_unlock(&connections->lock);
    return NULL;
}

bool vms_connections_create(const struct vms_identity *identity, const struct vms_session *model,
                            struct vms_connections **out, struct vms_error *err)
{
    struct vms_connections *connections = vms_alloc(1, sizeof *connections);
    connections->identity = identity;
    connections->model = *model;
    pthread_mutex_init(&connections->lock, NULL);
    vms_os_condition_init(&connections->changed);
    errno = pthread_create(&connections->revoker, NULL, watch_allowed_keys, connections);
    if (errno) {
        free(connections);
        return vms_fail_errno(err, "start", "a thread");
    }
    *out = connections;
    return true;
}

void vms_connections_destroy(struct vms_connections *connections)
{
    if (!connections)
        return;
    pthread_mutex_lock(&connections->lock);
    connections->closing = true;
    pthread_cond_broadcast(&connections->changed);
    for (uint64_t deadline = vms_deadline_after(LONGEST_FAREWELL); connections->oldest;) {
        for (struct caller *caller = connections->oldest; caller; caller = caller->newer)
            if (!caller->is_busy || vms_monotonic_ns() > deadline)
                dismiss(caller);
        vms_condition_wait(&connections->changed, &connections->lock, 10 * VMS_MILLISECOND);
    }
    pthread_mutex_unlock(&connections->lock);
    pthread_join(connections->revoker, NULL);
    pthread_cond_destroy(&connections->changed);
    pthread_mutex_destroy(&connections->lock);
    free(connections);
}
