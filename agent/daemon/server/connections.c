#include "agent/daemon/server/connections.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "agent/daemon/config/settings.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/os.h"
#include "common/base/thread.h"
#include "common/net/tcp.h"

enum { MOST_STRANGERS = 64, REFUSALS_LOGGED_A_MINUTE = 20, LARGEST_LIST = 16 << 20 };
#define KEY_CHECK_INTERVAL (250 * VMS_MILLISECOND)
/* launchd kills what has not ended after 20 s. */
#define LONGEST_FAREWELL (15 * VMS_SECOND)

struct visitor {
    struct vms_visitors *visitors;
    struct vms_stream *transport;
    char *address;
    struct vms_client client; /* as it was admitted */
    bool admitted, dismissed;
    atomic_bool is_busy;
    struct visitor *newer;
};

struct vms_visitors {
    const struct vms_identity *identity;
    struct vms_session model;
    pthread_t warden;
    pthread_mutex_t lock; /* over what follows, and the plain flags of those in the list */
    pthread_cond_t changed;
    struct visitor *oldest;
    bool closing;
    uint64_t refusals, refusals_since;
};

static size_t count(const struct vms_visitors *visitors, bool admitted)
{
    size_t total = 0;
    for (const struct visitor *visitor = visitors->oldest; visitor; visitor = visitor->newer)
        total += visitor->admitted == admitted;
    return total;
}

static void dismiss(struct visitor *visitor)
{
    visitor->dismissed = true;
    vms_tcp_interrupt(visitor->transport);
}

/* The oldest handshake makes way for the newest, so that stalled ones cannot lock a real client out. */
static void add_visitor(struct vms_visitors *visitors, struct visitor *newest)
{
    pthread_mutex_lock(&visitors->lock);
    while (count(visitors, false) >= MOST_STRANGERS) {
        struct visitor *stranger = visitors->oldest;
        while (stranger && stranger->admitted)
            stranger = stranger->newer;
        if (stranger)
            dismiss(stranger);
        pthread_cond_wait(&visitors->changed, &visitors->lock);
    }
    struct visitor **link = &visitors->oldest;
    while (*link)
        link = &(*link)->newer;
    *link = newest;
    pthread_mutex_unlock(&visitors->lock);
}

static void remove_visitor(struct visitor *visitor)
{
    struct vms_visitors *visitors = visitor->visitors;
    pthread_mutex_lock(&visitors->lock);
    struct visitor **link = &visitors->oldest;
    while (*link != visitor)
        link = &(*link)->newer;
    *link = visitor->newer;
    visitor->transport->destroy(visitor->transport);
    free(visitor->address);
    free(visitor);
    pthread_cond_broadcast(&visitors->changed);
    pthread_mutex_unlock(&visitors->lock);
}

/* Anyone on the network can cause these, and must not be able to fill the disk. Needs the lock. */
static void log_refusal(const struct visitor *visitor, const struct vms_error *refusal)
{
    struct vms_visitors *visitors = visitor->visitors;
    if (vms_monotonic_ns() - visitors->refusals_since > 60 * VMS_SECOND) {
        visitors->refusals_since = vms_monotonic_ns();
        visitors->refusals = 0;
    }
    if (++visitors->refusals <= REFUSALS_LOGGED_A_MINUTE)
        vms_log("refused %s: %s%s", visitor->address, refusal->message,
                visitors->refusals == REFUSALS_LOGGED_A_MINUTE ? "; further refusals in this minute are not logged"
                                                               : "");
}

static bool admit(void *context, const struct vms_fingerprint *key, struct vms_error *refusal)
{
    struct visitor *visitor = context;
    struct vms_visitors *visitors = visitor->visitors;
    bool admitted = vms_clients_find(visitors->model.state_folder, key, &visitor->client, refusal);
    uint64_t most = vms_limits_in_force().clients;
    pthread_mutex_lock(&visitors->lock);
    if (admitted && count(visitors, true) >= most)
        admitted =
            vms_fail(refusal, VMS_ERR_BUSY, "try again shortly", "the agent already serves %" PRIu64 " clients", most);
    visitor->admitted = admitted = admitted && !visitor->dismissed;
    if (!admitted && refusal->code)
        log_refusal(visitor, refusal);
    pthread_cond_broadcast(&visitors->changed);
    pthread_mutex_unlock(&visitors->lock);
    return admitted;
}

static void *serve_visitor(void *argument)
{
    struct visitor *visitor = argument;
    struct vms_session session = visitor->visitors->model;
    session.peer = visitor->address;
    session.is_busy = &visitor->is_busy;
    struct vms_error err = {0};
    /* Failed handshakes are not logged: a port scan could fill the disk. */
    if (vms_connection_accept(visitor->transport, visitor->visitors->identity, admit, visitor, &session.connection,
                              &err)) {
        pthread_mutex_lock(&visitor->visitors->lock); /* the warden updates its role */
        session.client = visitor->client;
        pthread_mutex_unlock(&visitor->visitors->lock);
        vms_session_serve(&session);
        vms_connection_destroy(session.connection);
    }
    remove_visitor(visitor);
    return NULL;
}

void vms_visitors_receive(struct vms_visitors *visitors, struct vms_stream *transport)
{
    struct visitor *visitor = vms_alloc(1, sizeof *visitor);
    visitor->visitors = visitors;
    visitor->transport = transport;
    visitor->address = vms_tcp_peer(transport);
    add_visitor(visitors, visitor);
    struct vms_error ignored = {0};
    if (!vms_thread_detach(serve_visitor, visitor, &ignored))
        remove_visitor(visitor);
}

/* Needs the lock. False if the list could not be read for one of them. */
static bool dismiss_the_revoked(struct vms_visitors *visitors)
{
    bool all_checked = true;
    for (struct visitor *visitor = visitors->oldest; visitor; visitor = visitor->newer) {
        if (!visitor->admitted || visitor->dismissed)
            continue;
        struct vms_client now;
        struct vms_error err = {0};
        bool is_listed = vms_clients_find(visitors->model.state_folder, &visitor->client.fingerprint, &now, &err);
        if (is_listed ? now.role < visitor->client.role : err.code == VMS_ERR_DENIED) {
            vms_log("ended a connection of %s (%s), whose key lost its rights", visitor->client.name, visitor->address);
            dismiss(visitor);
        } else if (is_listed) {
            visitor->client.role = now.role;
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
static void *guard(void *argument)
{
    struct vms_visitors *visitors = argument;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer seen = {0};
    pthread_mutex_lock(&visitors->lock);
    for (uint64_t due = 0; !visitors->closing;) {
        if (!count(visitors, true)) {
            pthread_cond_wait(&visitors->changed, &visitors->lock);
        } else if (vms_monotonic_ns() < due) {
            vms_condition_wait(&visitors->changed, &visitors->lock, KEY_CHECK_INTERVAL);
        } else {
            due = vms_monotonic_ns() + KEY_CHECK_INTERVAL;
            if (list_has_changed(visitors->model.state_folder, &seen) && !dismiss_the_revoked(visitors))
                seen.size = 0;
        }
    }
    pthread_mutex_unlock(&visitors->lock);
    return NULL;
}

bool vms_visitors_create(const struct vms_identity *identity, const struct vms_session *model,
                         struct vms_visitors **out, struct vms_error *err)
{
    struct vms_visitors *visitors = vms_alloc(1, sizeof *visitors);
    visitors->identity = identity;
    visitors->model = *model;
    pthread_mutex_init(&visitors->lock, NULL);
    vms_os_condition_init(&visitors->changed);
    errno = pthread_create(&visitors->warden, NULL, guard, visitors);
    if (errno) {
        free(visitors);
        return vms_fail_errno(err, "start", "a thread");
    }
    *out = visitors;
    return true;
}

void vms_visitors_destroy(struct vms_visitors *visitors)
{
    if (!visitors)
        return;
    pthread_mutex_lock(&visitors->lock);
    visitors->closing = true;
    pthread_cond_broadcast(&visitors->changed);
    for (uint64_t deadline = vms_deadline_after(LONGEST_FAREWELL); visitors->oldest;) {
        for (struct visitor *visitor = visitors->oldest; visitor; visitor = visitor->newer)
            if (!visitor->is_busy || vms_monotonic_ns() > deadline)
                dismiss(visitor);
        vms_condition_wait(&visitors->changed, &visitors->lock, 10 * VMS_MILLISECOND);
    }
    pthread_mutex_unlock(&visitors->lock);
    pthread_join(visitors->warden, NULL);
    pthread_cond_destroy(&visitors->changed);
    pthread_mutex_destroy(&visitors->lock);
    free(visitors);
}
