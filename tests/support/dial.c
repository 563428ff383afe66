#include "tests/support/dial.h"

#include "common/net/tcp.h"

bool vms_connection_dial(const struct vms_address *address, const struct vms_identity *identity,
                         const struct vms_fingerprint *expected, struct vms_connection **out, struct vms_error *err)
{
    struct vms_stream *tcp;
    struct vms_fingerprint key = *expected;
    uint64_t deadline = vms_deadline_after(VMS_CONNECT_TIMEOUT);
    return vms_tcp_dial(address, VMS_CONNECT_TIMEOUT, &tcp, err) &&
           vms_connection_secure(tcp, address, identity, deadline, &key, out, err);
}
