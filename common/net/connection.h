/* Records over a byte stream: TLS on the network, or a plain socket between our own processes. One thread at a time. */
#pragma once

#include "collector.pb-c.h"
#include "common/base/message.h"
#include "common/net/address.h"
#include "common/net/identity.h"
#include "common/snapshot/record.h"

enum { VMS_PROTOCOL_VERSION = 1 };

/* A peer that is busy sends progress, so this much silence means that it is gone. */
#define VMS_PEER_TIMEOUT (30 * VMS_SECOND)
#define VMS_CONNECT_TIMEOUT (10 * VMS_SECOND)
#define VMS_NO_TIMEOUT UINT64_MAX

struct vms_connection;
struct vms_stream;

/* Learns an agent's fingerprint, and sends it nothing else. */
bool vms_connection_probe(const struct vms_address *address, const struct vms_identity *identity,
                          struct vms_fingerprint *out, struct vms_error *err);
/* Takes over a transport to `address`, even if it fails. With `out`, it returns a connection only to an agent that
 * proves that it holds *key, and otherwise fails with VMS_ERR_KEY_MISMATCH, whose hint the caller may improve. Without
 * `out`, it sets *key. */
bool vms_connection_secure(struct vms_stream *transport, const struct vms_address *address,
                           const struct vms_identity *identity, uint64_t deadline, struct vms_fingerprint *key,
                           struct vms_connection **out, struct vms_error *err);
/* Decides on a client's key, which is empty if it presented none. The reason for a refusal is sent to the client. */
typedef bool vms_admit(void *context, const struct vms_fingerprint *client, struct vms_error *refusal);
/* Returns a connection only to a client that `admit` accepts. Borrows `transport`, which must outlive it. */
bool vms_connection_accept(struct vms_stream *transport, const struct vms_identity *identity, vms_admit *admit,
                           void *context, struct vms_connection **out, struct vms_error *err);
/* Owns the socket from now on. */
struct vms_connection *vms_connection_over_socket(int fd);
/* Owns both from now on. `transport` is what `stream` runs over, or NULL. */
struct vms_connection *vms_connection_over_stream(struct vms_stream *stream, struct vms_stream *transport);
void vms_connection_destroy(struct vms_connection *connection);
VMS_DEFINE_RELEASE(vms_connection)

/* How long a call waits for a silent peer, which starts as VMS_PEER_TIMEOUT. */
void vms_connection_set_patience(struct vms_connection *connection, uint64_t ns);
uint64_t vms_connection_patience(const struct vms_connection *connection);

/* A lost peer is VMS_ERR_UNREACHABLE, a silent one VMS_ERR_TIMED_OUT, and one that talks nonsense VMS_ERR_PROTOCOL. */
bool vms_connection_send(struct vms_connection *connection, const void *message, struct vms_error *err);
bool vms_connection_send_record(struct vms_connection *connection, const struct vms_record *record,
                                struct vms_error *err);
/* The record lasts until the next receive. After a timeout, another call carries on where this one stopped. */
bool vms_connection_receive(struct vms_connection *connection, uint64_t timeout_ns, struct vms_record *record,
                            struct vms_error *err);
/* Decodes a message record into the arena. */
bool vms_record_message(const struct vms_record *record, const ProtobufCMessageDescriptor *type,
                        struct vms_arena *arena, void *message_out, struct vms_error *err);

/* `message` is the member of Reply that `kind` names. */
bool vms_connection_send_reply(struct vms_connection *connection, Vms__Reply__KindCase kind, const void *message,
                               struct vms_error *err);
/* Borrows the texts. */
Vms__Error vms_error_message(const struct vms_error *failure);
/* Sends the Error reply that closes a failed request. */
bool vms_connection_send_error(struct vms_connection *connection, const struct vms_error *failure,
                               struct vms_error *err);

/* What a caller does with the replies to one request. */
struct vms_reply_handler {
    /* Optional. Gets every reply but Error, Done included, which lasts only for the call. */
    bool (*reply)(void *context, const Vms__Reply *reply, struct vms_error *err);
    void *context;
    struct vms_record_sink *batches; /* optional */
};

/* Sends the request and passes on what comes, up to Done; replies and records from a newer version are skipped. The
 * peer's Error becomes ours, and only after that kind of failure can the connection be used again. */
bool vms_connection_call(struct vms_connection *connection, const Vms__Request *request,
                         const struct vms_reply_handler *handler, struct vms_error *err);
/* One step of that, for a caller that receives for itself. Sets *done at Done. */
bool vms_reply_dispatch(const struct vms_record *record, const struct vms_reply_handler *handler, bool *done,
                        struct vms_error *err);
/* The first call on a connection to an agent. A refusal is VMS_ERR_DENIED. *agent lives in the arena. */
bool vms_connection_greet(struct vms_connection *connection, struct vms_arena *arena, Vms__Hello **agent,
                          struct vms_error *err);
