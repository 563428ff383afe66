/* One request and the run of replies to it. */
#include "common/base/version.h"
#include "common/net/connection.h"

bool vms_connection_send_reply(struct vms_connection *connection, Vms__Reply__KindCase kind, const void *message,
                               struct vms_error *err)
{
    Vms__Reply reply = VMS__REPLY__INIT;
    reply.kind_case = kind;
    reply.hello = (Vms__Hello *)message; /* every member of the union is a pointer to a message */
    return vms_connection_send(connection, &reply, err);
}

Vms__Error vms_error_message(const struct vms_error *failure)
{
    Vms__Error error = VMS__ERROR__INIT;
    VMS_SET(&error, code, (Vms__ErrorCode)failure->code);
    error.message = vms_borrow(failure->message);
    error.hint = vms_borrow(failure->hint);
    return error;
}

bool vms_connection_send_error(struct vms_connection *connection, const struct vms_error *failure,
                               struct vms_error *err)
{
    Vms__Error error = vms_error_message(failure);
    return vms_connection_send_reply(connection, VMS__REPLY__KIND_ERROR, &error, err);
}

static bool adopt_error(const Vms__Error *error, struct vms_error *err)
{
    /* A peer has no say in our exit status, and a newer one may have codes that we lack. */
    bool usable = error->code >= VMS__ERROR_CODE__FAILED && error->code < VMS__ERROR_CODE__USAGE;
    return vms_fail(err, usable ? (enum vms_code)error->code : VMS_ERR_FAILED, error->hint ? error->hint : "", "%s",
                    error->message && *error->message ? error->message : "the request failed");
}

bool vms_reply_dispatch(const struct vms_record *record, const struct vms_reply_handler *handler, bool *done,
                        struct vms_error *err)
{
    if (record->kind == VMS_RECORD_BATCH && handler->batches)
        return handler->batches->put(handler->batches, record, err);
    if (record->kind != VMS_RECORD_MESSAGE)
        return true;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    const Vms__Reply *reply;
    if (!vms_record_message(record, &vms__reply__descriptor, &arena, &reply, err))
        return false;
    if (reply->kind_case == VMS__REPLY__KIND_ERROR)
        return adopt_error(reply->error, err);
    *done = reply->kind_case == VMS__REPLY__KIND_DONE;
    return reply->kind_case == VMS__REPLY__KIND__NOT_SET || !handler->reply ||
           handler->reply(handler->context, reply, err);
}

bool vms_connection_call(struct vms_connection *connection, const Vms__Request *request,
                         const struct vms_reply_handler *handler, struct vms_error *err)
{
    if (!vms_connection_send(connection, request, err))
        return false;
    for (bool done = false; !done;) {
        struct vms_record record;
        if (!vms_connection_receive(connection, vms_connection_patience(connection), &record, err) ||
            !vms_reply_dispatch(&record, handler, &done, err))
            return false;
    }
    return true;
}

struct greeting {
    struct vms_arena *arena;
    Vms__Hello *agent;
};

static bool keep_hello(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    struct greeting *greeting = context;
    if (reply->kind_case == VMS__REPLY__KIND_HELLO && !greeting->agent)
        greeting->agent = vms_message_copy(greeting->arena, reply->hello);
    return true;
}

bool vms_connection_greet(struct vms_connection *connection, struct vms_arena *arena, Vms__Hello **agent,
                          struct vms_error *err)
{
    Vms__Hello hello = VMS__HELLO__INIT;
    VMS_SET(&hello, protocol_version, VMS_PROTOCOL_VERSION);
    hello.software_version = vms_borrow(VMS_VERSION);
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_HELLO;
    request.hello = &hello;
    struct greeting greeting = {arena, NULL};
    if (!vms_connection_call(connection, &request, &(struct vms_reply_handler){keep_hello, &greeting, NULL}, err))
        return false;
    *agent = greeting.agent;
    return *agent || vms_fail(err, VMS_ERR_PROTOCOL, "check that it is vmagent that listens there",
                              "the other side did not answer the greeting");
}
