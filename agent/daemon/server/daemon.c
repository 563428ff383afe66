/* The daemon's life: starting, reloading and stopping. */
#include "agent/daemon/server/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/daemon/server/connections.h"
#include "agent/daemon/server/local_socket.h"
#include "agent/daemon/watch/detached.h"
#include "agent/daemon/watch/saved.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/net/tcp.h"

#define RUNNING_FILE "running"

/* A listener and the thread that accepts from it. */
struct entrance {
    struct vms_address asked, bound;
    struct vms_listener *listener;
    struct vms_connections *connections; /* set once the thread runs */
    pthread_t acceptor;
};

struct daemon {
    const char *state_folder;
    vms_settings_reader *read_settings;
    const void *context;
    struct vms_identity *identity;
    struct entrance entrance;
    int running, watches_lock, first_stderr;
    struct vms_registry *watches;
    struct vms_error why_no_detaching;
    struct vms_connections *connections;
    struct vms_local_socket *programs;
};

static bool bind_entrance(struct entrance *entrance, struct vms_address address, struct vms_error *err)
{
    *entrance = (struct entrance){.asked = address, .bound = address};
    return vms_listener_open(&entrance->bound, &entrance->listener, err);
}

static void *accept_connections(void *argument)
{
    const struct entrance *entrance = argument;
    for (struct vms_stream *transport; (transport = vms_listener_accept(entrance->listener));)
        vms_connections_receive(entrance->connections, transport);
    return NULL;
}

static bool open_entrance(struct entrance *entrance, struct vms_connections *connections, struct vms_error *err)
{
    entrance->connections = connections;
    errno = pthread_create(&entrance->acceptor, NULL, accept_connections, entrance);
    if (errno) {
        entrance->connections = NULL;
        return vms_fail_errno(err, "start", "a thread");
    }
    VMS_AUTO_FREE char *text = vms_address_format(&entrance->bound);
    vms_log("listening on %s", text);
    return true;
}

static void close_entrance(struct entrance *entrance)
{
    if (entrance->connections) {
        vms_listener_close(entrance->listener);
        pthread_join(entrance->acceptor, NULL);
    }
    vms_listener_destroy(entrance->listener);
    entrance->listener = NULL;
    entrance->connections = NULL;
}

/* The old address goes first, since the new one may overlap it. False if neither can be had. */
static bool move_entrance(struct daemon *daemon, struct vms_address address, struct vms_error *err)
{
    struct entrance *entrance = &daemon->entrance;
    struct vms_address asked = entrance->asked, bound = entrance->bound;
    if (address.port == asked.port && vms_text_equal(address.host, asked.host))
        return true;
    close_entrance(entrance);
    if (!bind_entrance(entrance, address, err)) {
        vms_log("%s; keeping the old address", err->message);
        if (!bind_entrance(entrance, bound, err))
            return false;
        entrance->asked = asked;
    }
    return open_entrance(entrance, daemon->connections, err);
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

static bool apply(const struct daemon *daemon, const struct vms_settings *settings, bool recover, struct vms_error *err)
{
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    if ((settings->log_file && !vms_log_to_file(settings->log_file, err)) ||
        !vms_store_open(daemon->state_folder, &store, err) || (recover && !vms_store_recover(store, true, err)) ||
        !vms_store_set_quota(store, settings->quota, err))
        return false;
    if (!settings->log_file)
        dup2(daemon->first_stderr, STDERR_FILENO);
    vms_settings_enforce(settings);
    return true;
}

static void announce(const struct daemon *daemon)
{
    VMS_AUTO_VEC vms_clients clients = {0};
    struct vms_error err = {0};
    vms_log("vmagent " VMS_VERSION " has the key %s and keeps its state in %s",
            vms_identity_fingerprint(daemon->identity)->text, daemon->state_folder);
    if (!vms_clients_load(daemon->state_folder, &clients, &err))
        vms_log("%s", err.message);
    else if (!clients.count)
        vms_log("no client is allowed yet: run `vmagent allow FINGERPRINT`, with what `vmclient key` prints");
}

static bool start(struct daemon *daemon, struct vms_error *err)
{
    VMS_SCOPED(vms_settings_deinit) struct vms_settings settings = {0};
    if (!daemon->read_settings(daemon->context, &settings, err) ||
        !vms_identity_load(daemon->state_folder, VMS_AGENT_KEY_FILE, &daemon->identity, err) ||
        !bind_entrance(&daemon->entrance, settings.listen, err) || !apply(daemon, &settings, true, err))
        return false;
    daemon->running = open_running_file(daemon->state_folder, O_RDWR | O_CREAT);
    if (daemon->running >= 0)
        flock(daemon->running, LOCK_SH);
    vms_remove_abandoned_files(daemon->state_folder);
    announce(daemon);

    daemon->programs = vms_local_socket_open(daemon->state_folder);
    daemon->watches = vms_registry_create();
    struct vms_session model = {
        .state_folder = daemon->state_folder, .watches = daemon->watches, .store_recovered = true};
    if (vms_saved_watches_claim(daemon->state_folder, &daemon->watches_lock, &daemon->why_no_detaching))
        vms_detached_resume_all(daemon->state_folder, daemon->watches);
    else
        model.why_no_detaching = &daemon->why_no_detaching;
    return vms_connections_create(daemon->identity, &model, &daemon->connections, err) &&
           open_entrance(&daemon->entrance, daemon->connections, err);
}

/* False only if the daemon can no longer serve. */
static bool reload(struct daemon *daemon, struct vms_error *err)
{
    VMS_SCOPED(vms_settings_deinit) struct vms_settings settings = {0};
    if (!daemon->read_settings(daemon->context, &settings, err) || !apply(daemon, &settings, false, err)) {
        vms_log("keeping the old configuration: %s; %s", err->message, err->hint);
        return true;
    }
    if (!move_entrance(daemon, settings.listen, err))
        return false;
    vms_log("reloaded the configuration");
    return true;
}

static void stop(struct daemon *daemon)
{
    close_entrance(&daemon->entrance);
    vms_local_socket_close(daemon->programs);
    if (daemon->watches)
        vms_registry_close(daemon->watches);
    vms_connections_destroy(daemon->connections);
    vms_registry_destroy(daemon->watches);
    vms_identity_destroy(daemon->identity);
    vms_close(&daemon->watches_lock);
    vms_close(&daemon->running);
    vms_close(&daemon->first_stderr);
}

bool vms_daemon_run(const char *state_folder, vms_settings_reader *read_settings, const void *context,
                    struct vms_error *err)
{
    /* Blocked before any thread starts, so that only sigwait sees them. */
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    signal(SIGHUP, SIG_DFL); /* macOS discards one that nohup had us ignore */

    struct daemon daemon = {state_folder, read_settings, context, .running = -1, .watches_lock = -1};
    daemon.first_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    bool serving = start(&daemon, err);
    for (int received; serving && sigwait(&awaited, &received) == 0 && received == SIGHUP;)
        serving = reload(&daemon, err);
    stop(&daemon);
    if (serving)
        vms_log("stopped");
    return serving;
}
