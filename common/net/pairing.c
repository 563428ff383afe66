/* Connections over the network. Each function checks the peer's key before anything else is read or written. */
#include <string.h>

#include "common/net/connection.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"

#define CONNECT_TIMEOUT (10 * VMS_SECOND)
#define HANDSHAKE_TIMEOUT (10 * VMS_SECOND)

static struct vms_connection *dial_anyone(const struct vms_address *address, const struct vms_identity *identity,
                                          struct vms_fingerprint *peer, struct vms_error *err)
{
    struct vms_stream *tcp, *tls;
    if (!vms_tcp_dial(address, CONNECT_TIMEOUT, &tcp, err))
        return NULL;
    if (vms_tls_handshake(tcp, VMS_TLS_CLIENT, vms_identity_pem(identity), vms_deadline_after(HANDSHAKE_TIMEOUT), &tls,
                          peer, err))
        return vms_connection_over_stream(tls, tcp);
    tcp->destroy(tcp);
    VMS_AUTO_FREE char *text = vms_address_format(address);
    vms_fail(err, VMS_ERR_UNREACHABLE, "check that it is vmagent that listens on that port, and look in its log",
             "cannot reach an agent at %s: %s", text, err->message);
    return NULL;
}

bool vms_connection_dial(const struct vms_address *address, const struct vms_identity *identity,
                         const struct vms_fingerprint *expected, struct vms_connection **out, struct vms_error *err)
{
    struct vms_fingerprint peer;
    struct vms_connection *connection = dial_anyone(address, identity, &peer, err);
    if (!connection)
        return false;
    if (*peer.text && !strcmp(peer.text, expected->text)) {
        *out = connection;
        return true;
    }
    vms_connection_destroy(connection);
    VMS_AUTO_FREE char *text = vms_address_format(address);
    return vms_fail(err, VMS_ERR_KEY_MISMATCH,
                    "someone may be impersonating it; compare with what `vmagent key` prints on that machine",
                    "THE AGENT'S KEY HAS CHANGED: %s has the key %s, not %s", text, peer.text, expected->text);
}

bool vms_connection_probe(const struct vms_address *address, const struct vms_identity *identity,
                          struct vms_fingerprint *out, struct vms_error *err)
{
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = dial_anyone(address, identity, out, err);
    return connection != NULL;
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
