/* Requests about running processes, which a broker answers. */
#include "agent/daemon/jobs/broker_process.h"
#include "agent/daemon/server/handlers.h"
#include "common/base/log.h"
#include "common/net/selector.h"

static bool relay(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    struct vms_session *session = context;
    return reply->kind_case == VMS__REPLY__KIND_DONE || vms_connection_send(session->connection, reply, err);
}

static bool delegate(struct vms_session *session, Vms__Job__KindCase kind, const void *job, struct vms_error *err)
{
    VMS_SCOPED(vms_broker_process_stop) struct vms_broker_process broker = {0};
    return vms_session_start_broker(session, &broker, err) &&
           vms_broker_process_run(&broker, kind, job, &(struct vms_reply_handler){relay, session, NULL}, err);
}

bool vms_handle_list_processes(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    return delegate(session, VMS__JOB__KIND_LIST_PROCESSES, request->list_processes, err);
}

bool vms_handle_process_info(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__GetProcessInfo *info = request->process_info;
    if (!vms_selector_check(info->selector, err) ||
        (info->with_environment && !vms_session_require(session, VMS_ROLE_CONTENTS, "read environments", err)))
        return false;
    if (info->with_environment && session->peer) {
        VMS_AUTO_FREE char *whose = vms_selector_describe(info->selector);
        vms_log("%s (%s) asked for the environment of %s", session->client.name, session->peer, whose);
    }
    return delegate(session, VMS__JOB__KIND_PROCESS_INFO, info, err);
}
