/* Framing. pairing.c makes connections over TLS, and call.c holds requests and replies. */
#include "common/net/connection.h"

#include "common/net/stream.h"

/* Long, since a client may be piping rows into a pager. */
#define SEND_TIMEOUT (3600 * VMS_SECOND)

struct vms_connection {
    struct vms_stream *stream, *transport;
    struct vms_buffer incoming, outgoing;
    uint64_t patience_ns;
    bool delivered; /* `incoming` holds a whole record that the caller has seen */
};

struct vms_connection *vms_connection_over_stream(struct vms_stream *stream, struct vms_stream *transport)
{
    struct vms_connection *connection = vms_alloc(1, sizeof *connection);
    connection->stream = stream;
    connection->transport = transport;
    connection->patience_ns = VMS_PEER_TIMEOUT;
    return connection;
}

struct vms_connection *vms_connection_over_socket(int fd)
{
    return vms_connection_over_stream(vms_socket_stream_create(fd), NULL);
}

void vms_connection_destroy(struct vms_connection *connection)
{
    if (!connection)
        return;
    connection->stream->destroy(connection->stream);
    if (connection->transport)
        connection->transport->destroy(connection->transport);
    vms_buffer_deinit(&connection->incoming);
    vms_buffer_deinit(&connection->outgoing);
    free(connection);
}

void vms_connection_set_patience(struct vms_connection *connection, uint64_t ns)
{
    connection->patience_ns = ns;
}

uint64_t vms_connection_patience(const struct vms_connection *connection)
{
    return connection->patience_ns;
}

bool vms_connection_send_record(struct vms_connection *connection, const struct vms_record *record,
                                struct vms_error *err)
{
    if (record->size > VMS_RECORD_LIMIT)
        return vms_fail(err, VMS_ERR_INVALID, "a name or path in it is absurdly long",
                        "a message of %s is over the limit", vms_size_label(record->size).text);
    struct vms_buffer *bytes = &connection->outgoing;
    bytes->size = 0;
    vms_record_write_header(record, vms_buffer_extend(bytes, VMS_RECORD_HEADER_SIZE));
    vms_buffer_append(bytes, record->data, record->size);
    uint64_t deadline = vms_deadline_after(SEND_TIMEOUT);
    for (size_t done = 0, moved = 0; done < bytes->size; done += moved)
        if (!connection->stream->write(connection->stream, bytes->data + done, bytes->size - done, deadline, &moved,
                                       err))
            return false;
    return true;
}

bool vms_connection_send(struct vms_connection *connection, const void *message, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer packed = {0};
    vms_message_pack(message, &packed);
    struct vms_record record = {.kind = VMS_RECORD_MESSAGE, .data = packed.data, .size = packed.size};
    return vms_connection_send_record(connection, &record, err);
}

/* The timeout is for silence, so that a slow link that makes progress is not cut off. */
static bool fill(struct vms_connection *connection, size_t size, uint64_t timeout_ns, struct vms_error *err)
{
    struct vms_buffer *bytes = &connection->incoming;
    while (bytes->size < size) {
        size_t wanted = size - bytes->size, moved = 0;
        bool read = connection->stream->read(connection->stream, vms_buffer_extend(bytes, wanted), wanted,
                                             vms_deadline_after(timeout_ns), &moved, err);
        bytes->size -= read ? wanted - moved : wanted;
        if (!read)
            return false;
    }
    return true;
}

static bool fail_nonsense(struct vms_error *err, const char *what)
{
    return vms_fail(err, VMS_ERR_PROTOCOL, "check that both sides are vmsnap, and update the older one",
                    "the other side sent %s", what);
}

bool vms_connection_receive(struct vms_connection *connection, uint64_t timeout_ns, struct vms_record *record,
                            struct vms_error *err)
{
    struct vms_buffer *bytes = &connection->incoming;
    if (connection->delivered)
        bytes->size = 0;
    connection->delivered = false;
    if (!fill(connection, VMS_RECORD_HEADER_SIZE, timeout_ns, err))
        return false;
    if (!vms_record_read_header((const uint8_t *)bytes->data, record))
        return fail_nonsense(err, "a frame of over 1 MiB");
    if (!fill(connection, VMS_RECORD_HEADER_SIZE + record->size, timeout_ns, err))
        return false;
    record->data = bytes->data + VMS_RECORD_HEADER_SIZE;
    connection->delivered = true;
    return vms_record_checksum_matches((const uint8_t *)bytes->data, record) ||
           fail_nonsense(err, "a frame with a wrong checksum");
}

bool vms_record_message(const struct vms_record *record, const ProtobufCMessageDescriptor *type,
                        struct vms_arena *arena, void *message_out, struct vms_error *err)
{
    void *message =
        record->kind == VMS_RECORD_MESSAGE ? vms_message_unpack(arena, type, record->data, record->size) : NULL;
    *(void **)message_out = message;
    return message || fail_nonsense(err, "a message that cannot be decoded");
}
