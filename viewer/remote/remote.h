/* Connections to agents, each made when it is first needed. Every failure here names its agent. */
#pragma once

#include <sys/types.h>

#include "common/net/connection.h"
#include "viewer/remote/known_agents.h"

struct vms_remote {
    const char *name;
    const Vms__Hello *hello; /* its client_name is the owner of what we store there */

    struct vms_remotes *remotes;
    struct vms_connection *connection;
    pid_t embedded_pid; /* or 0 */
    bool is_stuck;
    struct vms_arena arena;
};

struct vms_remotes {
    char *folder;        /* of keys, known agents and the local store */
    const char *chosen;  /* by the user, for this command; or NULL */
    const char *timeout; /* as the user wrote it, or NULL */

    struct vms_known_agents known;
    bool has_known;
    struct vms_identity *identity;
    VMS_VEC(struct vms_remote *) open;
};

/* `chosen` is the value of --agent, or NULL. Nothing is read or started yet. */
void vms_remotes_init(struct vms_remotes *remotes, const char *chosen);
/* Closes every connection, and waits for the embedded agent to end. */
void vms_remotes_deinit(struct vms_remotes *remotes);

/* The agent that a command means unless it names one: --agent, $VMSNAP_AGENT, the default, or the local one. */
bool vms_remotes_current_name(struct vms_remotes *remotes, const char **name, struct vms_error *err);
/* The named agent, or the current one for NULL. It lasts as long as `remotes`. */
bool vms_remotes_connect(struct vms_remotes *remotes, const char *name, struct vms_remote **out, struct vms_error *err);
/* Loads the key and the known agents, after which any thread may open a remote. */
bool vms_remotes_prepare(struct vms_remotes *remotes, struct vms_error *err);
/* A connection of the caller's own. */
bool vms_remote_open(struct vms_remotes *remotes, const char *name, struct vms_remote **out, struct vms_error *err);
void vms_remote_destroy(struct vms_remote *remote);
VMS_DEFINE_RELEASE(vms_remote)
/* Replaces a connection over the network that was lost. If it fails, the old one stays. */
bool vms_remote_reconnect(struct vms_remote *remote, struct vms_error *err);
/* Learns the agent's fingerprint, and sends it nothing else. */
bool vms_remotes_probe(struct vms_remotes *remotes, struct vms_known_agent *agent, struct vms_error *err);
/* This client's key, created on first use. NULL on failure. */
const struct vms_identity *vms_remotes_identity(struct vms_remotes *remotes, struct vms_error *err);

/* As vms_connection_call, and shows the agent's progress. */
bool vms_remote_call(struct vms_remote *remote, const Vms__Request *request, const struct vms_reply_handler *handler,
                     struct vms_error *err);
/* Names the agent in the error, and returns false. */
bool vms_blame_agent(const char *name, struct vms_error *err);
