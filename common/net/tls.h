/* TLS over any byte stream. It proves which key the peer holds; connection.c decides whether that key will do. */
#pragma once

#include "common/net/identity.h"
#include "common/net/stream.h"

enum vms_tls_role { VMS_TLS_CLIENT, VMS_TLS_SERVER };

/* Borrows `transport`, which must outlive *out. `pem` is our key and certificate, or NULL to present none. *peer is
 * empty if the peer presented none. */
bool vms_tls_handshake(struct vms_stream *transport, enum vms_tls_role role, const char *pem, uint64_t deadline,
                       struct vms_stream **out, struct vms_fingerprint *peer, struct vms_error *err);
