#pragma once

#include "common/net/connection.h"

/* Connects over TCP to an agent that proves that it holds the expected key. */
bool vms_connection_dial(const struct vms_address *address, const struct vms_identity *identity,
                         const struct vms_fingerprint *expected, struct vms_connection **out, struct vms_error *err);
