#include "agent/daemon/jobs/snapshot_job.h"

#include "common/base/host.h"
#include "common/base/os.h"
#include "common/base/version.h"
#include "common/snapshot/summary.h"

struct vms_spooling vms_spooling_init(const char *name, const char *owner, Vms__Origin origin)
{
    struct vms_spooling spooling = {.spool = VMS_SPOOL_INIT, .header = VMS__HEADER__INIT};
    VMS_AUTO_FREE char *host = vms_host_name();
    Vms__Header *header = &spooling.header;
    header->host = vms_arena_strdup(&spooling.arena, host);
    header->os = vms_borrow(vms_os_name);
    header->producer = vms_borrow("vmagent " VMS_VERSION);
    header->name = vms_borrow(name);
    header->owner = vms_borrow(owner);
    VMS_SET(header, origin, origin);
    return spooling;
}

void vms_spooling_deinit(struct vms_spooling *spooling)
{
    vms_spool_deinit(&spooling->spool);
    vms_store_destroy(spooling->store);
    vms_vec_deinit(&spooling->entry.processes);
    vms_arena_deinit(&spooling->arena);
}

static bool add_to_entry(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    struct vms_spooling *spooling = context;
    if (reply->kind_case == VMS__REPLY__KIND_PROCESS)
        vms_vec_push(&spooling->entry.processes, vms_message_copy(&spooling->arena, reply->process));
    if (reply->kind_case != VMS__REPLY__KIND_SNAPSHOT)
        return true;
    spooling->entry.summary = vms_message_copy(&spooling->arena, reply->snapshot->summary);
    spooling->paused_target = reply->snapshot->paused_target;
    spooling->walked_heap = reply->snapshot->walked_heap;
    spooling->heap_cost_ns = reply->snapshot->heap_cost_ns;
    return true;
}

bool vms_spooling_select(struct vms_spooling *spooling, struct vms_broker_process *broker,
                         const Vms__ProcessSelector *selector, struct vms_error *err)
{
    struct vms_reply_handler handler = {add_to_entry, spooling, NULL};
    return vms_broker_process_run(broker, VMS__JOB__KIND_SELECT, selector, &handler, err);
}

bool vms_spooling_capture(struct vms_spooling *spooling, struct vms_broker_process *broker, Vms__CaptureSelected job,
                          bool will_be_stored, struct vms_error *err)
{
    uint64_t id = VMS_UNKNOWN;
    if ((will_be_stored && !vms_store_new_id(spooling->store, &id, err)) ||
        !vms_spool_open(&spooling->spool, spooling->store, will_be_stored, err))
        return false;
    spooling->spool.from_program = spooling->header.origin == VMS__ORIGIN__PROGRAM;
    VMS_SET_KNOWN(&spooling->header, id, id);
    VMS_SET(&spooling->header, time_ns, vms_wall_clock_ns());
    VMS_SET(&spooling->header, monotonic_ns, vms_monotonic_ns());
    job.header = &spooling->header;
    struct vms_reply_handler handler = {add_to_entry, spooling, &spooling->spool.sink};
    if (!vms_broker_process_run(broker, VMS__JOB__KIND_CAPTURE, &job, &handler, err))
        return false;
    Vms__Summary *summary = spooling->entry.summary;
    if (!summary)
        return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "restart vmagent", "the agent's worker sent no summary");
    /* A worker is not trusted, so it has no say in the id or the owner. Only our own user can have it read a file. */
    if (!job.core_path)
        summary->header = &spooling->header;
    vms_summary_complete(summary, &spooling->arena);
    return vms_spool_finish(&spooling->spool, err);
}

bool vms_spooling_commit(struct vms_spooling *spooling, struct vms_error *err)
{
    return vms_store_commit(spooling->store, &spooling->spool, &spooling->entry, err);
}

Vms__StoredSnapshot vms_spooling_result(const struct vms_spooling *spooling)
{
    Vms__StoredSnapshot snapshot = VMS__STORED_SNAPSHOT__INIT;
    snapshot.summary = spooling->entry.summary;
    VMS_SET(&snapshot, size, spooling->spool.writer.size);
    return snapshot;
}
