#include "agent/service/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>

#include "agent/service/program_door.h"
#include "agent/service/session.h"
#include "agent/watch/detached.h"
#include "agent/watch/saved.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/base/version.h"
#include "common/net/tcp.h"

/* Together they stay under the 256 descriptors that launchd grants. */
enum { MOST_STRANGERS = 64, MOST_CLIENTS = 64 };
#define RUNNING_FILE "running"

struct visitor {
    struct daemon *daemon;
    struct vms_stream *transport;
    char *address;
    struct vms_client client;
    bool admitted, dismissed;
    struct visitor *newer;
};

struct daemon {
    const char *state_folder;
    struct vms_identity *identity;
    struct vms_listener *listener;
    struct vms_roster *watches;
    struct vms_error why_no_detaching; /* if it has a code */
    pthread_mutex_t lock;              /* over the list, and the flags of those in it */
    pthread_cond_t visitor_left;
    struct visitor *oldest;
};

static size_t count_visitors(const struct daemon *daemon, bool admitted)
{
    size_t count = 0;
    for (const struct visitor *visitor = daemon->oldest; visitor; visitor = visitor->newer)
        count += visitor->admitted == admitted;
    return count;
}

static void dismiss(struct visitor *visitor)
{
    visitor->dismissed = true;
    vms_tcp_interrupt(visitor->transport);
}

/* The oldest handshake makes way for the newest, so that stalled ones cannot lock a real client out. */
static void add_visitor(struct daemon *daemon, struct visitor *newest)
{
    pthread_mutex_lock(&daemon->lock);
    while (count_visitors(daemon, false) >= MOST_STRANGERS) {
        struct visitor *stranger = daemon->oldest;
        while (stranger && stranger->admitted)
            stranger = stranger->newer;
        if (stranger)
            dismiss(stranger);
        pthread_cond_wait(&daemon->visitor_left, &daemon->lock);
    }
    struct visitor **link = &daemon->oldest;
    while (*link)
        link = &(*link)->newer;
    *link = newest;
    pthread_mutex_unlock(&daemon->lock);
}

static void remove_visitor(struct visitor *visitor)
{
    struct daemon *daemon = visitor->daemon;
    pthread_mutex_lock(&daemon->lock);
    struct visitor **link = &daemon->oldest;
    while (*link != visitor)
        link = &(*link)->newer;
    *link = visitor->newer;
    visitor->transport->destroy(visitor->transport);
    free(visitor->address);
    free(visitor);
    pthread_cond_broadcast(&daemon->visitor_left);
    pthread_mutex_unlock(&daemon->lock);
}

static bool admit(void *context, const struct vms_fingerprint *key, struct vms_error *refusal)
{
    struct visitor *visitor = context;
    struct daemon *daemon = visitor->daemon;
    bool admitted = vms_clients_find(daemon->state_folder, key, &visitor->client, refusal);
    pthread_mutex_lock(&daemon->lock);
    if (admitted && count_visitors(daemon, true) >= MOST_CLIENTS)
        admitted =
            vms_fail(refusal, VMS_ERR_BUSY, "try again shortly", "the agent already serves %d clients", MOST_CLIENTS);
    visitor->admitted = admitted = admitted && !visitor->dismissed;
    pthread_mutex_unlock(&daemon->lock);
    if (!admitted && refusal->code)
        vms_log("refused %s: %s", visitor->address, refusal->message);
    return admitted;
}

static void *serve_visitor(void *argument)
{
    struct visitor *visitor = argument;
    const struct daemon *daemon = visitor->daemon;
    struct vms_session session = {.state_folder = daemon->state_folder,
                                  .peer = visitor->address,
                                  .watches = daemon->watches,
                                  .why_no_detaching = daemon->why_no_detaching.code ? &daemon->why_no_detaching : NULL,
                                  .store_recovered = true};
    struct vms_error err = {0};
    /* Failed handshakes are not logged: a port scan could fill the disk. */
    if (vms_connection_accept(visitor->transport, daemon->identity, admit, visitor, &session.connection, &err)) {
        session.client = visitor->client;
        vms_session_serve(&session);
        vms_connection_destroy(session.connection);
    }
    remove_visitor(visitor);
    return NULL;
}

static void *accept_visitors(void *argument)
{
    struct daemon *daemon = argument;
    for (struct vms_stream *transport; (transport = vms_listener_accept(daemon->listener));) {
        struct visitor *visitor = vms_alloc(1, sizeof *visitor);
        *visitor = (struct visitor){.daemon = daemon, .transport = transport, .address = vms_tcp_peer(transport)};
        add_visitor(daemon, visitor);
        struct vms_error ignored = {0};
        if (!vms_thread_detach(serve_visitor, visitor, &ignored))
            remove_visitor(visitor);
    }
    return NULL;
}

static void dismiss_everyone(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->lock);
    for (struct visitor *visitor = daemon->oldest; visitor; visitor = visitor->newer)
        dismiss(visitor);
    while (daemon->oldest)
        pthread_cond_wait(&daemon->visitor_left, &daemon->lock);
    pthread_mutex_unlock(&daemon->lock);
}

static int open_running_file(const char *state_folder, int flags)
{
    VMS_AUTO_FREE char *path = vms_format("%s/" RUNNING_FILE, state_folder);
    return open(path, flags | O_CLOEXEC, 0600);
}

bool vms_daemon_may_be_running(const char *state_folder)
{
    VMS_AUTO_CLOSE int fd = open_running_file(state_folder, O_RDONLY);
    return fd >= 0 ? flock(fd, LOCK_EX | LOCK_NB) != 0 : errno == EACCES;
}

static bool prepare_store(const char *state_folder, uint64_t quota, struct vms_error *err)
{
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    return vms_store_open(state_folder, &store, err) && vms_store_recover(store, true, err) &&
           vms_store_set_quota(store, quota, err);
}

static void announce(const struct daemon *daemon, const struct vms_address *address)
{
    VMS_AUTO_VEC vms_clients clients = {0};
    struct vms_error err = {0};
    vms_log("vmagent " VMS_VERSION " has the key %s and keeps its state in %s",
            vms_identity_fingerprint(daemon->identity)->text, daemon->state_folder);
    if (!vms_clients_load(daemon->state_folder, &clients, &err))
        vms_log("%s", err.message);
    else if (!clients.count)
        vms_log("no client is allowed yet: run `vmagent allow FINGERPRINT`, with what `vmclient key` prints");
    VMS_AUTO_FREE char *text = vms_address_format(address);
    vms_log("listening on %s", text);
}

bool vms_daemon_run(const char *state_folder, struct vms_address address, uint64_t quota, struct vms_error *err)
{
    /* Blocked before any thread starts, so that only sigwait sees them. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGHUP, SIG_IGN);

    VMS_SCOPED(vms_identity_release) struct vms_identity *identity = NULL;
    VMS_SCOPED(vms_listener_release) struct vms_listener *listener = NULL;
    if (!vms_identity_load(state_folder, VMS_AGENT_KEY_FILE, &identity, err) ||
        !vms_listener_open(&address, &listener, err) || !prepare_store(state_folder, quota, err))
        return false;
    VMS_AUTO_CLOSE int running = open_running_file(state_folder, O_RDWR | O_CREAT);
    if (running >= 0)
        flock(running, LOCK_SH);

    /* Static, since a leaving visitor's thread may still be unlocking it when we return. */
    static struct daemon daemon = {.lock = PTHREAD_MUTEX_INITIALIZER, .visitor_left = PTHREAD_COND_INITIALIZER};
    daemon.state_folder = state_folder;
    daemon.identity = identity;
    daemon.listener = listener;
    VMS_AUTO_CLOSE int watches_lock = -1;
    VMS_SCOPED(vms_roster_release) struct vms_roster *watches = daemon.watches = vms_roster_create();
    if (vms_saved_watches_claim(state_folder, &watches_lock, &daemon.why_no_detaching))
        vms_detached_resume_all(state_folder, watches);
    pthread_t acceptor;
    errno = pthread_create(&acceptor, NULL, accept_visitors, &daemon);
    if (errno)
        return vms_fail_errno(err, "start", "a thread");
    struct vms_program_door *programs = vms_program_door_open(state_folder);
    announce(&daemon, &address);

    int received;
    sigwait(&stop_signals, &received);
    vms_program_door_close(programs);
    vms_listener_close(listener);
    pthread_join(acceptor, NULL);
    dismiss_everyone(&daemon);
    vms_roster_close(watches);
    vms_log("stopped");
    return true;
}
