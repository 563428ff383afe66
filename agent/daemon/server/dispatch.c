#include "agent/daemon/server/dispatch.h"

#include "agent/daemon/server/handlers.h"
#include "common/base/host.h"
#include "common/base/log.h"
#include "common/base/os.h"
#include "common/base/version.h"

#define IDLE_TIMEOUT (3600 * VMS_SECOND)

static vms_handler handle_hello;

static const struct {
    Vms__Request__KindCase kind;
    enum vms_role role;
    const char *feature, *action;
    vms_handler *handle;
} handlers[] = {
    {VMS__REQUEST__KIND_HELLO, VMS_ROLE_READ_ONLY, "hello", "connect", handle_hello},
    {VMS__REQUEST__KIND_STATUS, VMS_ROLE_READ_ONLY, "status", "see the status", vms_handle_status},
    {VMS__REQUEST__KIND_LIST, VMS_ROLE_READ_ONLY, "list", "list snapshots", vms_handle_list},
    {VMS__REQUEST__KIND_DOWNLOAD, VMS_ROLE_READ_ONLY, "download", "download snapshots", vms_handle_download},
    {VMS__REQUEST__KIND_REMOVE, VMS_ROLE_STANDARD, "remove", "delete snapshots", vms_handle_remove},
    {VMS__REQUEST__KIND_TAKE, VMS_ROLE_STANDARD, "take", "take snapshots", vms_handle_take},
    {VMS__REQUEST__KIND_SAMPLE, VMS_ROLE_STANDARD, "sample", "sample processes", vms_handle_sample},
    {VMS__REQUEST__KIND_START_WATCH, VMS_ROLE_STANDARD, "start_watch", "watch processes", vms_handle_start_watch},
    {VMS__REQUEST__KIND_LIST_WATCHES, VMS_ROLE_READ_ONLY, "list_watches", "list watches", vms_handle_list_watches},
    {VMS__REQUEST__KIND_STOP_WATCH, VMS_ROLE_STANDARD, "stop_watch", "stop watches", vms_handle_stop_watch},
    {VMS__REQUEST__KIND_LIST_PROCESSES, VMS_ROLE_STANDARD, "list_processes", "list processes",
     vms_handle_list_processes},
    {VMS__REQUEST__KIND_PROCESS_INFO, VMS_ROLE_STANDARD, "process_info", "look at processes", vms_handle_process_info},
    {VMS__REQUEST__KIND_ATTACH, VMS_ROLE_READ_ONLY, "attach", "attach", vms_handle_attach}, /* a right of its own */
    {VMS__REQUEST__KIND_DETACH, VMS_ROLE_READ_ONLY, "detach", "detach", vms_handle_detach},
};

static bool handle_hello(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    (void)request; /* every version so far can be served */
    char *features[VMS_COUNT(handlers)];
    for (size_t i = 0; i < VMS_COUNT(handlers); i++)
        features[i] = vms_borrow(handlers[i].feature);
    VMS_AUTO_FREE char *host = vms_host_name();
    Vms__Hello hello = VMS__HELLO__INIT;
    VMS_SET(&hello, protocol_version, VMS_PROTOCOL_VERSION);
    hello.software_version = vms_borrow(VMS_VERSION);
    hello.n_features = VMS_COUNT(features);
    hello.features = features;
    hello.host = host;
    hello.os = vms_borrow(vms_os_name);
    hello.client_name = session->client.name;
    return vms_session_reply(session, VMS__REPLY__KIND_HELLO, &hello, err);
}

static bool handle(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    for (size_t i = 0; i < VMS_COUNT(handlers); i++)
        if (handlers[i].kind == request->kind_case)
            return vms_session_require(session, handlers[i].role, handlers[i].action, err) &&
                   handlers[i].handle(session, request, err);
    return vms_fail(err, VMS_ERR_UNSUPPORTED, "update vmagent on that machine",
                    "vmagent " VMS_VERSION " does not know this request");
}

static bool is_still_allowed(struct vms_session *session, struct vms_error *err)
{
    struct vms_fingerprint key = session->client.fingerprint;
    return !session->peer || vms_clients_find(session->state_folder, &key, &session->client, err);
}

static bool report(struct vms_session *session, const struct vms_error *failure)
{
    if (session->peer)
        vms_log("%s (%s) got %s: %s", session->client.name, session->peer, vms_code_name(failure->code),
                failure->message);
    struct vms_error ignored = {0};
    return vms_connection_send_error(session->connection, failure, &ignored);
}

/* False when the session is over. */
static bool serve_request(struct vms_session *session)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    struct vms_error err = {0};
    struct vms_record record;
    const Vms__Request *request;
    if (!vms_connection_receive(session->connection, session->peer ? IDLE_TIMEOUT : VMS_NO_TIMEOUT, &record, &err) ||
        !vms_record_message(&record, &vms__request__descriptor, &arena, &request, &err) ||
        !is_still_allowed(session, &err)) {
        if (err.code != VMS_ERR_UNREACHABLE && err.code != VMS_ERR_TIMED_OUT)
            report(session, &err);
        return false;
    }
    if (session->is_busy)
        *session->is_busy = true;
    vms__done__init(&session->done);
    if (handle(session, request, &err))
        return vms_session_reply(session, VMS__REPLY__KIND_DONE, &session->done, &err);
    return err.code != VMS_ERR_UNREACHABLE && report(session, &err);
}

void vms_session_serve(struct vms_session *session)
{
    while (serve_request(session))
        if (session->is_busy)
            *session->is_busy = false;
    VMS_EACH(broker, &session->attachers)
        vms_broker_process_stop(broker);
    vms_vec_deinit(&session->attachers);
}
