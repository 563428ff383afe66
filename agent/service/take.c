/* A live snapshot is spooled whole, then stored, then sent: a slow client never holds up the target. */
#include "agent/service/handlers.h"
#include "agent/service/workers.h"
#include "agent/store/spool.h"
#include "agent/worker/select.h"
#include "common/base/os.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/snapshot/summary.h"

struct taking {
    struct vms_arena arena;
    struct vms_store *store;
    struct vms_spool spool;
    struct vms_store_entry entry;
};

static void taking_deinit(struct taking *taking)
{
    vms_spool_deinit(&taking->spool);
    vms_store_destroy(taking->store);
    vms_vec_deinit(&taking->entry.processes);
    vms_arena_deinit(&taking->arena);
}

static bool add_to_entry(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    struct taking *taking = context;
    if (reply->kind_case == VMS__REPLY__KIND_PROCESS)
        vms_vec_push(&taking->entry.processes, vms_message_copy(&taking->arena, reply->process));
    else if (reply->kind_case == VMS__REPLY__KIND_SNAPSHOT)
        taking->entry.summary = vms_message_copy(&taking->arena, reply->snapshot->summary);
    return true;
}

static bool check_request(const struct vms_session *session, const Vms__TakeLiveSnapshot *take, struct vms_error *err)
{
    if (take->find_leaks)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "update vmagent on that machine",
                        "vmagent " VMS_VERSION " cannot look for leaks");
    if (take->name && !vms_check_name("snapshot", take->name, err)) {
        err->code = VMS_ERR_INVALID;
        return false;
    }
    return vms_selector_check(take->selector, err) &&
           (!take->with_contents || vms_session_require(session, VMS_ROLE_CONTENTS, "read block contents", err));
}

static Vms__Header *make_header(const struct vms_session *session, const Vms__TakeLiveSnapshot *take, uint64_t id,
                                struct vms_arena *arena)
{
    VMS_AUTO_FREE char *host = vms_host_name();
    Vms__Header header = VMS__HEADER__INIT;
    header.host = host;
    header.os = vms_borrow(vms_os_name);
    header.producer = vms_borrow("vmagent " VMS_VERSION);
    header.name = take->name;
    header.owner = vms_borrow(session->client.name);
    VMS_SET_KNOWN(&header, id, id);
    VMS_SET(&header, time_ns, vms_wall_clock_ns());
    VMS_SET(&header, origin, VMS__ORIGIN__PERSON);
    VMS_SET(&header, with_contents, take->with_contents);
    return vms_message_copy(arena, &header);
}

static bool spool_capture(struct vms_session *session, const Vms__TakeLiveSnapshot *take, struct taking *taking,
                          struct vms_error *err)
{
    VMS_SCOPED(vms_worker_stop) struct vms_worker worker = {0};
    struct vms_reply_handler handler = {add_to_entry, taking, NULL};
    uint64_t id = VMS_UNKNOWN;
    /* Selecting comes first, so that a mistyped name uses up no id. */
    if (!vms_worker_start(&worker, session, err) ||
        !vms_worker_run(&worker, VMS__JOB__KIND_SELECT, take->selector, &handler, err) ||
        !vms_session_open_store(session, &taking->store, err) ||
        (!take->no_store && !vms_store_new_id(taking->store, &id, err)) ||
        !vms_spool_open(&taking->spool, taking->store, !take->no_store, err))
        return false;

    Vms__CaptureSelected capture = VMS__CAPTURE_SELECTED__INIT;
    capture.header = make_header(session, take, id, &taking->arena);
    handler.batches = &taking->spool.sink;
    if (!vms_worker_run(&worker, VMS__JOB__KIND_CAPTURE, &capture, &handler, err))
        return false;
    if (!taking->entry.summary)
        return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "restart vmagent", "the agent's worker sent no summary");
    /* The worker ran as the target's user, so it has no say in the id or the owner. */
    taking->entry.summary->header = capture.header;
    vms_summary_complete(taking->entry.summary, &taking->arena);
    return vms_spool_finish(&taking->spool, err);
}

bool vms_handle_take(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__TakeLiveSnapshot *take = request->take;
    VMS_SCOPED(taking_deinit) struct taking taking = {.spool = VMS_SPOOL_INIT};
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    if (!check_request(session, take, err) || !spool_capture(session, take, &taking, err) ||
        !vms_file_open_fd(&file, taking.spool.fd, "the new snapshot", err) ||
        (!take->no_store && !vms_store_commit(taking.store, &taking.spool, &taking.entry, err)))
        return false;

    Vms__StoredSnapshot snapshot = VMS__STORED_SNAPSHOT__INIT;
    snapshot.summary = taking.entry.summary;
    VMS_SET(&snapshot, size, file.size);
    vms_session_log(session, "took", &snapshot);
    return vms_session_send_snapshot(session, &snapshot, &file, (struct vms_batch_choice){.parts = ~take->omit_parts},
                                     err);
}
