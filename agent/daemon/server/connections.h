/* Those connected to the daemon, a thread each: strangers in their handshake, and admitted clients. */
#pragma once

#include "agent/daemon/server/session.h"
#include "common/net/stream.h"

struct vms_connections;

/* Each client's session starts as a copy of `model`. It borrows the identity, and what the model points to. */
bool vms_connections_create(const struct vms_identity *identity, const struct vms_session *model,
                            struct vms_connections **out, struct vms_error *err);
/* Gives requests in progress a few seconds to finish, then ends every connection. */
void vms_connections_destroy(struct vms_connections *connections);
VMS_DEFINE_RELEASE(vms_connections)

/* Owns the TCP stream from now on. */
void vms_connections_receive(struct vms_connections *connections, struct vms_stream *transport);
