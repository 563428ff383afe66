/* Attaching changes a process, so it takes a right of its own, and is logged. */
#include <inttypes.h>

#include "agent/daemon/server/handlers.h"
#include "agent/recorder/abi/table.h"
#include "common/base/log.h"
#include "common/net/selector.h"

enum { MOST_HELD_ATTACHMENTS = 64 };

struct exchange {
    struct vms_session *session;
    const char *action;
    bool changed;
};

static bool relay(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    struct exchange *exchange = context;
    const struct vms_session *session = exchange->session;
    if (reply->kind_case != VMS__REPLY__KIND_ATTACHMENT)
        return true;
    const Vms__Process *process = reply->attachment->process;
    exchange->changed = reply->attachment->changed;
    if (session->peer && exchange->changed)
        vms_log("%s (%s) %s %s[%" PRIu64 "]", session->client.name, session->peer, exchange->action,
                process->name ? process->name : "?", process->pid);
    return vms_connection_send(session->connection, reply, err);
}

static bool check(const struct vms_session *session, const Vms__ProcessSelector *selector, struct vms_error *err)
{
    if (!vms_session_require_attach(session, err) || !vms_selector_check(selector, err))
        return false;
    return !(selector->all || selector->tree) ||
           vms_fail(err, VMS_ERR_SELECTOR_UNSUPPORTED, "name each by its pid",
                    "only one process can be attached to or detached from at a time");
}

/* An attach can outlast a client that has gone meanwhile, so the request is logged before it is carried out. */
static bool run(struct exchange *exchange, struct vms_broker_process *broker, Vms__Job__KindCase kind, const void *job,
                const Vms__ProcessSelector *selector, struct vms_error *err)
{
    struct vms_session *session = exchange->session;
    VMS_AUTO_FREE char *whom = vms_selector_describe(selector);
    if (session->peer)
        vms_log("%s (%s) asked to %s %s", session->client.name, session->peer,
                kind == VMS__JOB__KIND_ATTACH ? "attach to" : "detach from", whom);
    return vms_session_start_broker(session, broker, err) &&
           vms_broker_process_run(broker, kind, job, &(struct vms_reply_handler){relay, exchange, NULL}, err);
}

bool vms_handle_attach(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__AttachProcess *attach = request->attach;
    if (!check(session, attach->selector, err))
        return false;
    if (attach->sample_interval > VMS_TABLE_LONGEST_INTERVAL)
        return vms_fail(err, VMS_ERR_INVALID, "give a size from 1 byte to 1G", "the sample's interval is too long");
    if (attach->while_connected && session->attachers.count == MOST_HELD_ATTACHMENTS)
        return vms_fail(err, VMS_ERR_BUSY, "use another connection", "a connection can hold only %d attachments",
                        MOST_HELD_ATTACHMENTS);
    struct exchange exchange = {session, "attached to", false};
    VMS_SCOPED(vms_broker_process_stop) struct vms_broker_process broker = {0};
    if (!run(&exchange, &broker, VMS__JOB__KIND_ATTACH, attach, attach->selector, err))
        return false;
    if (attach->while_connected && exchange.changed) {
        vms_broker_process_free_slot(&broker);
        vms_vec_push(&session->attachers, broker);
        broker = (struct vms_broker_process){0};
    }
    return true;
}

bool vms_handle_detach(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__DetachProcess *detach = request->detach;
    VMS_SCOPED(vms_broker_process_stop) struct vms_broker_process broker = {0};
    return check(session, detach->selector, err) && run(&(struct exchange){session, "detached from", false}, &broker,
                                                        VMS__JOB__KIND_DETACH, detach, detach->selector, err);
}
