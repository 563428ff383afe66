/* A TCP connection made by an SSH jump host, through the user's own ssh and its configuration. */
#pragma once

#include "common/net/address.h"
#include "common/net/stream.h"

/* "host", "user@host", an alias or "ssh://user@host:port". Failure is a usage error. */
bool vms_ssh_check_destination(const char *destination, struct vms_error *err);
/* Returns at once. If ssh fails, so does the first read, with what ssh said. */
bool vms_ssh_dial(const char *destination, const struct vms_address *address, struct vms_stream **out,
                  struct vms_error *err);
