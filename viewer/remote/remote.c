#include "viewer/remote/remote.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/text.h"
#include "viewer/output/progress.h"

void vms_remotes_init(struct vms_remotes *remotes, const char *chosen)
{
    const char *from_environment = getenv("VMSNAP_AGENT");
    if (!chosen && from_environment && *from_environment)
        chosen = from_environment;
    *remotes =
        (struct vms_remotes){.folder = vms_default_state_folder(), .chosen = chosen, .known = VMS_KNOWN_AGENTS_INIT};
}

static void destroy_remote(struct vms_remote *remote)
{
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
        destroy_remote(*remote);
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

static bool load_known(struct vms_remotes *remotes, struct vms_error *err)
{
    remotes->has_known = remotes->has_known || vms_known_agents_load(&remotes->known, remotes->folder, err);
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

static bool dial(struct vms_remotes *remotes, struct vms_remote *remote, struct vms_error *err)
{
    if (!load_known(remotes, err))
        return false;
    const struct vms_known_agent *agent = vms_known_agents_find(&remotes->known, remote->name, err);
    const struct vms_identity *identity = agent ? vms_remotes_identity(remotes, err) : NULL;
    if (!identity)
        return false;
    if (vms_connection_dial(&agent->address, identity, &agent->fingerprint, &remote->connection, err))
        return true;
    if (err->code != VMS_ERR_KEY_MISMATCH)
        return false;
    VMS_AUTO_FREE char *address = vms_address_format(&agent->address);
    return vms_hint(err,
                    "nothing was sent; only if `vmagent key` on that machine prints the new key, run "
                    "`vmclient agents add %s %s --fingerprint NEW_KEY --replace`",
                    agent->name, address);
}

static bool open_remote(struct vms_remotes *remotes, struct vms_remote *remote, struct vms_error *err)
{
    bool is_local = !strcmp(remote->name, VMS_LOCAL_AGENT);
    Vms__Hello *hello = NULL;
    if (!(is_local ? start_embedded(remotes, remote, err) : dial(remotes, remote, err)))
        return false;
    bool greeted = vms_connection_greet(remote->connection, &remote->arena, &hello, err);
    remote->hello = hello;
    remote->is_stuck = !greeted && err->code == VMS_ERR_TIMED_OUT;
    return greeted;
}

bool vms_remotes_connect(struct vms_remotes *remotes, const char *name, struct vms_remote **out, struct vms_error *err)
{
    if (!name && !vms_remotes_current_name(remotes, &name, err))
        return false;
    if (!strcmp(name, "all") || strpbrk(name, ",*?["))
        return vms_fail(err, VMS_ERR_USAGE, "name one of those that `vmclient agents` lists",
                        "\"%s\" means several agents, and this command takes one", name);
    VMS_EACH(remote, &remotes->open) {
        *out = *remote;
        if (!strcmp((*remote)->name, name))
            return true;
    }
    struct vms_remote *remote = vms_alloc(1, sizeof *remote);
    remote->name = vms_arena_strdup(&remote->arena, name);
    if (!open_remote(remotes, remote, err)) {
        destroy_remote(remote);
        vms_blame_agent(name, err);
        return false;
    }
    vms_vec_push(&remotes->open, remote);
    *out = remote;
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
