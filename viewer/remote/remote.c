#include "viewer/remote/remote.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/text.h"
#include "common/net/tcp.h"
#include "viewer/output/terminal.h"
#include "viewer/remote/ssh.h"

/* A busy agent speaks at least every 1.5 s. */
#define SHORTEST_TIMEOUT (2 * VMS_SECOND)

void vms_remotes_init(struct vms_remotes *remotes, const char *chosen)
{
    const char *from_environment = getenv("VMSNAP_AGENT");
    if (!chosen && from_environment && *from_environment)
        chosen = from_environment;
    *remotes =
        (struct vms_remotes){.folder = vms_default_state_folder(), .chosen = chosen, .known = VMS_KNOWN_AGENTS_INIT};
}

void vms_remote_destroy(struct vms_remote *remote)
{
    if (!remote)
        return;
    vms_connection_destroy(remote->connection);
    if (remote->embedded_pid && remote->is_stuck)
        kill(remote->embedded_pid, SIGKILL);
    if (remote->embedded_pid)
        (void)vms_wait(remote->embedded_pid);
    vms_arena_deinit(&remote->arena);
    free(remote);
}

void vms_remotes_deinit(struct vms_remotes *remotes)
{
    VMS_EACH(remote, &remotes->open) {
        vms_remote_destroy(*remote);
    }
    vms_vec_deinit(&remotes->open);
    vms_identity_destroy(remotes->identity);
    vms_known_agents_deinit(&remotes->known);
    free(remotes->folder);
}

bool vms_blame_agent(const char *name, struct vms_error *err)
{
    snprintf(err->agent, sizeof err->agent, "%s", name);
    return false;
}

/* Threads share the list once it is loaded, so from then on nothing is written. */
static bool load_known(struct vms_remotes *remotes, struct vms_error *err)
{
    if (!remotes->has_known)
        remotes->has_known = vms_known_agents_load(&remotes->known, remotes->folder, err);
    return remotes->has_known;
}

bool vms_remotes_current_name(struct vms_remotes *remotes, const char **name, struct vms_error *err)
{
    *name = remotes->chosen;
    if (*name)
        return true;
    if (!load_known(remotes, err))
        return false;
    *name = remotes->known.default_name ? remotes->known.default_name : VMS_LOCAL_AGENT;
    return true;
}

const struct vms_identity *vms_remotes_identity(struct vms_remotes *remotes, struct vms_error *err)
{
    if (!remotes->identity && !vms_identity_load(remotes->folder, VMS_CLIENT_KEY_FILE, &remotes->identity, err))
        return NULL;
    return remotes->identity;
}

static bool start_embedded(const struct vms_remotes *remotes, struct vms_remote *remote, struct vms_error *err)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(err, "create", "a socket pair");
    VMS_AUTO_CLOSE int theirs = ends[1];
    remote->connection = vms_connection_over_socket(ends[0]);
    VMS_AUTO_FREE char *beside_us = vms_installed_path("vmagent");
    const char *argv[] = {"vmagent", "embedded", "--state", remotes->folder, NULL};
    struct vms_spawn spawn = {.path = beside_us ? beside_us : "vmagent",
                              .argv = argv,
                              .fds = {theirs, VMS_SPAWN_NULL, STDERR_FILENO, VMS_SPAWN_NULL}};
    pid_t pid;
    if (!vms_spawn(&spawn, &pid, err))
        return vms_hint(err, "install vmagent beside vmclient or on the PATH, or choose another agent with --agent");
    remote->embedded_pid = pid;
    return true;
}

/* Leaves *ns alone unless the user gave one. */
static bool read_timeout(const struct vms_remotes *remotes, uint64_t *ns, struct vms_error *err)
{
    return !remotes->timeout || (vms_parse_duration(remotes->timeout, ns, err) &&
                                 (*ns >= SHORTEST_TIMEOUT || vms_fail(err, VMS_ERR_USAGE, "use --timeout 2s or more",
                                                                      "--timeout %s is too short", remotes->timeout)));
}

bool vms_remotes_prepare(struct vms_remotes *remotes, struct vms_error *err)
{
    uint64_t unused;
    return read_timeout(remotes, &unused, err) && load_known(remotes, err) && vms_remotes_identity(remotes, err);
}

/* With `out` the agent must have its known key; without, its key is learnt. */
static bool reach(struct vms_remotes *remotes, struct vms_known_agent *agent, struct vms_connection **out,
                  struct vms_error *err)
{
    /* ssh may ask for a passphrase. */
    uint64_t timeout = agent->via ? VMS_PEER_TIMEOUT : VMS_CONNECT_TIMEOUT;
    if (!read_timeout(remotes, &timeout, err) || !vms_remotes_identity(remotes, err))
        return false;
    uint64_t deadline = vms_deadline_after(timeout);
    struct vms_stream *transport;
    if (!(agent->via ? vms_ssh_dial(agent->via, &agent->address, &transport, err)
                     : vms_tcp_dial(&agent->address, timeout, &transport, err)))
        return false;
    if (vms_connection_secure(transport, &agent->address, remotes->identity, deadline, &agent->fingerprint, out, err))
        return true;
    if (agent->via && err->code == VMS_ERR_UNREACHABLE)
        vms_hint(err,
                 "check that `ssh %s` works and allows forwarding, and that vmagent listens at that address as seen "
                 "from there",
                 agent->via);
    return false;
}

bool vms_remotes_probe(struct vms_remotes *remotes, struct vms_known_agent *agent, struct vms_error *err)
{
    return reach(remotes, agent, NULL, err);
}

static bool dial(struct vms_remotes *remotes, struct vms_remote *remote, struct vms_error *err)
{
    const struct vms_known_agent *known =
        load_known(remotes, err) ? vms_known_agents_find(&remotes->known, remote->name, err) : NULL;
    if (!known)
        return false;
    struct vms_known_agent agent = *known;
    if (reach(remotes, &agent, &remote->connection, err))
        return true;
    if (err->code != VMS_ERR_KEY_MISMATCH)
        return false;
    VMS_AUTO_FREE char *address = vms_address_format(&agent.address);
    return vms_hint(err,
                    "someone may be posing as it, so nothing was sent; only if `vmagent key` on that machine prints "
                    "the new key, run "
                    "`vmclient agents add %s %s%s%s --fingerprint NEW_KEY --replace`",
                    agent.name, address, agent.via ? " --via " : "", agent.via ? agent.via : "");
}

static bool connect_and_greet(struct vms_remotes *remotes, struct vms_remote *remote, struct vms_error *err)
{
    bool is_local = !strcmp(remote->name, VMS_LOCAL_AGENT);
    uint64_t patience = VMS_PEER_TIMEOUT;
    Vms__Hello *hello = NULL;
    if (!read_timeout(remotes, &patience, err) ||
        !(is_local ? start_embedded(remotes, remote, err) : dial(remotes, remote, err)))
        return false;
    vms_connection_set_patience(remote->connection, patience);
    bool greeted = vms_connection_greet(remote->connection, &remote->arena, &hello, err);
    remote->hello = hello;
    remote->is_stuck = !greeted && err->code == VMS_ERR_TIMED_OUT;
    return greeted;
}

bool vms_remote_open(struct vms_remotes *remotes, const char *name, struct vms_remote **out, struct vms_error *err)
{
    struct vms_remote *remote = vms_alloc(1, sizeof *remote);
    remote->name = vms_arena_strdup(&remote->arena, name);
    remote->remotes = remotes;
    if (!connect_and_greet(remotes, remote, err)) {
        vms_remote_destroy(remote);
        return err->code != VMS_ERR_USAGE && vms_blame_agent(name, err);
    }
    *out = remote;
    return true;
}

bool vms_remote_reconnect(struct vms_remote *remote, struct vms_error *err)
{
    VMS_SCOPED(vms_remote_release) struct vms_remote *fresh = NULL;
    if (!vms_remote_open(remote->remotes, remote->name, &fresh, err))
        return false;
    struct vms_connection *lost = remote->connection;
    remote->connection = fresh->connection;
    fresh->connection = lost;
    return true;
}

bool vms_remotes_connect(struct vms_remotes *remotes, const char *name, struct vms_remote **out, struct vms_error *err)
{
    if (!name && !vms_remotes_current_name(remotes, &name, err))
        return false;
    if (vms_means_many_agents(name))
        return vms_fail(err, VMS_ERR_USAGE, "name one of those that `vmclient agents` lists",
                        "\"%s\" means several agents, and this takes one", name);
    VMS_EACH(remote, &remotes->open) {
        *out = *remote;
        if (!strcmp((*remote)->name, name))
            return true;
    }
    if (!vms_remote_open(remotes, name, out, err))
        return false;
    vms_vec_push(&remotes->open, *out);
    return true;
}

static bool relay_reply(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    const struct vms_reply_handler *handler = context;
    if (reply->kind_case == VMS__REPLY__KIND_PROGRESS && reply->progress->stage)
        vms_progress_show(reply->progress->stage, reply->progress->bytes, 0);
    return !handler->reply || handler->reply(handler->context, reply, err);
}

bool vms_remote_call(struct vms_remote *remote, const Vms__Request *request, const struct vms_reply_handler *handler,
                     struct vms_error *err)
{
    struct vms_reply_handler inner = *handler, outer = {relay_reply, &inner, handler->batches};
    bool done = vms_connection_call(remote->connection, request, &outer, err);
    if (!done || !handler->batches)
        vms_progress_clear();
    remote->is_stuck |= !done && err->code == VMS_ERR_TIMED_OUT;
    return done || vms_blame_agent(remote->name, err);
}
