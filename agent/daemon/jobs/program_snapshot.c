#include "agent/daemon/jobs/program_snapshot.h"

#include "agent/daemon/config/clients.h"
#include "agent/daemon/jobs/snapshot_job.h"
#include "common/base/text.h"
#include "common/base/user.h"

#define REQUEST_INTERVAL VMS_SECOND

static bool carry_on(void *context, const Vms__Progress *progress, struct vms_error *err)
{
    (void)context;
    (void)progress;
    (void)err;
    return true;
}

static char *owner_for(const char *user_name, uid_t user)
{
    struct vms_error unusable = {0};
    char *owner = vms_format(VMS_PROGRAM_OWNER_PREFIX "%s", user_name);
    if (vms_check_name("owner", owner, &unusable))
        return owner;
    free(owner);
    return vms_format(VMS_PROGRAM_OWNER_PREFIX "%u", user);
}

/* The caller may have gone since it called, and its pid passed to a process that is not its user's. */
static bool select_caller(struct vms_spooling *spooling, struct vms_broker_process *broker,
                          const struct vms_program_request *request, const char *user_name, struct vms_error *err)
{
    Vms__ProcessSelector selector = VMS__PROCESS_SELECTOR__INIT;
    selector.kind_case = VMS__PROCESS_SELECTOR__KIND_BY_PID;
    selector.by_pid = (uint64_t)request->pid;
    if (!vms_spooling_select(spooling, broker, &selector, err))
        return false;
    VMS_EACH(process, &spooling->entry.processes) {
        if (request->user && !vms_text_equal((*process)->user, user_name))
            return vms_fail(err, VMS_ERR_DENIED, "do not change the user while another thread asks for a snapshot",
                            "process %d no longer belongs to %s", request->pid, user_name);
    }
    return true;
}

bool vms_program_snapshot_store(const char *state_folder, const struct vms_program_request *request,
                                vms_heartbeat *heartbeat, void *context, uint64_t *id, struct vms_error *err)
{
    struct vms_user user = vms_user_of(request->user);
    VMS_AUTO_FREE char *owner = owner_for(user.name, request->user);
    VMS_SCOPED(vms_spooling_deinit)
    struct vms_spooling spooling = vms_spooling_init(request->name, owner, VMS__ORIGIN__PROGRAM);
    VMS_SCOPED(vms_broker_process_stop) struct vms_broker_process broker = {0};
    Vms__EndedProcess ended = VMS__ENDED_PROCESS__INIT;
    VMS_SET(&ended, keeper, request->keeper);
    VMS_SET(&ended, pid, (uint32_t)request->pid);
    VMS_SET(&ended, user, request->user);
    Vms__CaptureSelected job = VMS__CAPTURE_SELECTED__INIT;
    job.ended = request->keeper ? &ended : NULL;

    if (!vms_broker_process_start_resident(&broker, heartbeat ? heartbeat : carry_on, context, err) ||
        (!job.ended && !select_caller(&spooling, &broker, request, user.name, err)) ||
        !vms_store_open(state_folder, &spooling.store, err) ||
        !vms_spooling_capture(&spooling, &broker, job, true, err) || !vms_spooling_commit(&spooling, err))
        return false;
    *id = spooling.header.id;
    return true;
}

enum vmsnap_result vms_program_request_check(const char *name, struct vms_rate_limit *rate_limit, uint64_t now_ns)
{
    struct vms_error ignored = {0};
    if (!vms_check_name("snapshot", name, &ignored))
        return VMSNAP_BAD_NAME;
    uint64_t full_at_ns = VMS_MAX(rate_limit->full_at_ns, now_ns) + REQUEST_INTERVAL;
    if (full_at_ns - now_ns > VMS_REQUESTS_IN_A_ROW * REQUEST_INTERVAL)
        return VMSNAP_TOO_OFTEN;
    rate_limit->full_at_ns = full_at_ns;
    return VMSNAP_STORED;
}

void vms_program_request_answer(int connection, enum vmsnap_result result, const char *reason)
{
    struct vms_recorder_message reply = {.verb = VMS_VERB_RESULT, .value = result};
    vms_recorder_message_set_text(&reply, reason);
    vms_recorder_socket_send(connection, reply, -1);
}
