/* TCP through nng's byte streams. Once any of this has run, the process may spawn but not fork. */
#pragma once

#include "common/base/memory.h"
#include "common/net/address.h"
#include "common/net/stream.h"

/* Tries each of the host's addresses. */
bool vms_tcp_dial(const struct vms_address *address, uint64_t timeout_ns, struct vms_stream **out,
                  struct vms_error *err);
/* Makes the stream's reads and writes fail, now and later. Any thread may call it. */
void vms_tcp_interrupt(struct vms_stream *stream);
/* The caller frees it. */
char *vms_tcp_peer(struct vms_stream *stream);

struct vms_listener;

/* Replaces an empty host and port 0 with what it bound. */
bool vms_listener_open(struct vms_address *address, struct vms_listener **out, struct vms_error *err);
void vms_listener_destroy(struct vms_listener *listener);
VMS_DEFINE_RELEASE(vms_listener)
/* Waits for a connection; NULL once the listener is closed. */
struct vms_stream *vms_listener_accept(struct vms_listener *listener);
/* Any thread may call it. */
void vms_listener_close(struct vms_listener *listener);
