/* Connections over the network. Each function checks the peer's key before anything else is read or written. */
#include <string.h>

#include "common/net/connection.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"

#define HANDSHAKE_TIMEOUT (10 * VMS_SECOND)

bool vms_connection_secure(struct vms_stream *transport, const struct vms_address *address,
                           const struct vms_identity *identity, uint64_t deadline, struct vms_fingerprint *key,
                           struct vms_connection **out, struct vms_error *err)
{
    VMS_AUTO_FREE char *text = vms_address_format(address);
    struct vms_fingerprint peer;
    struct vms_stream *tls;
    if (!vms_tls_handshake(transport, VMS_TLS_CLIENT, vms_identity_pem(identity), deadline, &tls, &peer, err)) {
        transport->destroy(transport);
        return vms_fail(err, VMS_ERR_UNREACHABLE,
                        "check that it is vmagent that listens on that port, and look in its log",
                        "cannot reach an agent at %s: %s", text, err->message);
    }
    struct vms_connection *connection = vms_connection_over_stream(tls, transport);
    if (*peer.text && (!out || !strcmp(peer.text, key->text))) {
        *key = peer;
        if (out)
            *out = connection;
        else
            vms_connection_destroy(connection);
        return true;
    }
    vms_connection_destroy(connection);
    return vms_fail(err, VMS_ERR_KEY_MISMATCH,
                    "someone may be impersonating it; compare with what `vmagent key` prints on that machine",
                    "THE AGENT'S KEY HAS CHANGED: %s has the key %s, not %s", text, peer.text, out ? key->text : "one");
}

bool vms_connection_probe(const struct vms_address *address, const struct vms_identity *identity,
                          struct vms_fingerprint *out, struct vms_error *err)
{
    struct vms_stream *tcp;
    uint64_t deadline = vms_deadline_after(VMS_CONNECT_TIMEOUT);
    return vms_tcp_dial(address, VMS_CONNECT_TIMEOUT, &tcp, err) &&
           vms_connection_secure(tcp, address, identity, deadline, out, NULL, err);
}

static void send_refusal(struct vms_connection *connection, struct vms_stream *transport, uint64_t deadline,
                         const struct vms_error *refusal)
{
    struct vms_error ignored = {0};
    if (!vms_connection_send_error(connection, refusal, &ignored))
        return;
    /* Closing with the client's greeting unread would reset the connection, and lose the refusal. */
    char unread[512];
    size_t moved;
    while (vms_monotonic_ns() < deadline &&
           transport->read(transport, unread, sizeof unread, deadline, &moved, &ignored)) {
    }
}

bool vms_connection_accept(struct vms_stream *transport, const struct vms_identity *identity, vms_admit *admit,
                           void *context, struct vms_connection **out, struct vms_error *err)
{
    uint64_t deadline = vms_deadline_after(HANDSHAKE_TIMEOUT);
    struct vms_stream *tls;
    struct vms_fingerprint peer;
    if (!vms_tls_handshake(transport, VMS_TLS_SERVER, vms_identity_pem(identity), deadline, &tls, &peer, err))
        return false;
    struct vms_connection *connection = vms_connection_over_stream(tls, NULL);
    if (admit(context, &peer, err)) {
        *out = connection;
        return true;
    }
    send_refusal(connection, transport, deadline, err);
    vms_connection_destroy(connection);
    return false;
}
