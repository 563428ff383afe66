/* A small service over nng's HTTP server, for GET requests whose answers may take a while. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/net/address.h"

struct vms_http_exchange {
    const char *path, *query;  /* the query is "" if there is none */
    const char *host;          /* as the client calls us, or NULL */
    const char *authorization; /* the header, or NULL */

    uint16_t status; /* starts as 200; 401 asks for basic authentication */
    const char *type;
    struct vms_buffer body;
};

/* Runs on a thread of its own, beside others. */
typedef void vms_http_responder(const void *context, struct vms_http_exchange *exchange);

struct vms_http_server;

/* Replaces port 0 with the one it bound. NULL on failure. */
struct vms_http_server *vms_http_server_create(struct vms_address *address, vms_http_responder *respond,
                                               const void *context, struct vms_error *err);
/* Waits for the answers that are being made. */
void vms_http_server_destroy(struct vms_http_server *server);
VMS_DEFINE_RELEASE(vms_http_server)

/* The decoded value, which the caller frees; NULL if it is absent or empty. */
char *vms_http_parameter(const char *query, const char *name);
