#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum { VMS_DEFAULT_PORT = 7464 };

struct vms_address {
    char host[256]; /* without brackets; empty for every interface */
    uint16_t port;
};

/* HOST, HOST:PORT, :PORT, [IPV6]:PORT or a bare IPv6 address. Failure is a usage error. */
bool vms_address_parse(const char *text, struct vms_address *out, struct vms_error *err);
/* The same for an address to listen on, where a bare number is a mistake. */
bool vms_listen_address_parse(const char *text, struct vms_address *out, struct vms_error *err);
/* HOST:PORT, with brackets where they are needed. The caller frees it. */
char *vms_address_format(const struct vms_address *address);
