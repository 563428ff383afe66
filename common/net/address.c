#include "common/net/address.h"

#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%"

static bool split(const char *text, struct vms_address *out)
{
    const char *host = text, *rest;
    size_t length;
    if (*text == '[') {
        length = strcspn(++host, "]");
        if (!host[length])
            return false;
        rest = host + length + 1;
    } else {
        bool bare_ipv6 = strchr(text, ':') != strrchr(text, ':');
        length = bare_ipv6 ? strlen(text) : strcspn(text, ":");
        rest = text + length;
    }
    uint64_t port = VMS_DEFAULT_PORT;
    if (*rest && (*rest != ':' || !vms_parse_u64(rest + 1, &port) || port > UINT16_MAX))
        return false;
    if (length == 1 && *host == '*')
        length = 0;
    if (!*text || length >= sizeof out->host || strspn(host, HOST_CHARACTERS) < length)
        return false;
    snprintf(out->host, sizeof out->host, "%.*s", (int)length, host);
    out->port = (uint16_t)port;
    return true;
}

bool vms_address_parse(const char *text, struct vms_address *out, struct vms_error *err)
{
    return split(text, out) ||
           vms_fail(err, VMS_ERR_USAGE, "write HOST, HOST:PORT or [IPV6]:PORT, with a port up to 65535",
                    "\"%s\" is not an address", text);
}

bool vms_listen_address_parse(const char *text, struct vms_address *out, struct vms_error *err)
{
    uint64_t port;
    if (vms_parse_u64(text, &port))
        return vms_fail(err, VMS_ERR_USAGE, "write HOST:PORT, or :PORT for every interface",
                        "the address %s names no host", text);
    return vms_address_parse(text, out, err);
}

char *vms_address_format(const struct vms_address *address)
{
    if (strchr(address->host, ':'))
        return vms_format("[%s]:%u", address->host, address->port);
    return vms_format("%s:%u", address->host, address->port);
}
