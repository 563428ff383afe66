/* A live snapshot is spooled whole, then stored, then sent: a slow client never holds up the target. */
#include "agent/daemon/jobs/snapshot_job.h"
#include "agent/daemon/server/handlers.h"
#include "common/base/text.h"
#include "common/net/selector.h"

static bool check_request(const struct vms_session *session, const Vms__TakeLiveSnapshot *take, struct vms_error *err)
{
    if (take->name && !vms_check_name("snapshot", take->name, err)) {
        err->code = VMS_ERR_INVALID;
        return false;
    }
    if (take->core_path && session->peer)
        return vms_fail(err, VMS_ERR_DENIED, "run `vmclient take --core FILE` on the machine that has the file",
                        "an agent reads no file for a client on the network");
    if (take->core_path && *take->core_path != '/')
        return vms_fail(err, VMS_ERR_INVALID, "give its absolute path", "the core's path is relative");
    return (take->core_path || vms_selector_check(take->selector, err)) &&
           (!take->with_contents || vms_session_require(session, VMS_ROLE_CONTENTS, "read block contents", err));
}

static bool spool_capture(struct vms_session *session, const Vms__TakeLiveSnapshot *take, struct vms_spooling *spooling,
                          struct vms_error *err)
{
    VMS_SCOPED(vms_broker_process_stop) struct vms_broker_process broker = {0};
    Vms__CaptureSelected job = VMS__CAPTURE_SELECTED__INIT;
    VMS_SET(&job, find_leaks, take->find_leaks);
    VMS_SET(&job, omit_heap, take->omit_heap);
    job.core_path = take->core_path;
    VMS_SET(&spooling->header, with_contents, take->with_contents);
    return vms_session_start_broker(session, &broker, err) &&
           (take->core_path || vms_spooling_select(spooling, &broker, take->selector, err)) &&
           vms_session_open_store(session, &spooling->store, err) &&
           vms_spooling_capture(spooling, &broker, job, !take->no_store, err);
}

bool vms_handle_take(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__TakeLiveSnapshot *take = request->take;
    VMS_SCOPED(vms_spooling_deinit)
    struct vms_spooling spooling = vms_spooling_init(take->name, session->client.name, VMS__ORIGIN__PERSON);
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    if (!check_request(session, take, err) || !spool_capture(session, take, &spooling, err) ||
        !vms_file_open_fd(&file, spooling.spool.fd, "the new snapshot", err) ||
        (!take->no_store && !vms_spooling_commit(&spooling, err)))
        return false;

    Vms__StoredSnapshot snapshot = vms_spooling_result(&spooling);
    vms_session_log(session, "took", &snapshot);
    return vms_session_send_snapshot(session, &snapshot, &file, (struct vms_batch_choice){.parts = ~take->omit_parts},
                                     err);
}
