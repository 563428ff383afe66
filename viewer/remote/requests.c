#include "viewer/remote/requests.h"

#include <inttypes.h>

#include "common/snapshot/summary.h"
#include "viewer/output/terminal.h"

/* How many times the timeout a transfer waits for its agent to come back. */
enum { RESUME_PATIENCE = 4 };
#define RECONNECT_INTERVAL (VMS_SECOND / 2)

static bool fail_nonsense(const char *what, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_PROTOCOL, "check that both sides run the same version of vmsnap", "the agent sent %s",
                    what);
}

struct receiver {
    struct vms_record_sink sink;
    struct vms_transfer *transfer;
    uint64_t batches;
    bool ended;
};

static bool receive_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    struct receiver *receiver = (struct receiver *)sink;
    struct vms_transfer *transfer = receiver->transfer;
    if (receiver->ended)
        return fail_nonsense("more than the one snapshot", err);
    receiver->ended = record->last;
    receiver->batches++;
    transfer->done += VMS_RECORD_HEADER_SIZE + record->size;
    vms_progress_show("receiving", transfer->done, transfer->total);
    return transfer->out->put(transfer->out, record, err);
}

static bool receive_announcement(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    struct vms_transfer *transfer = context;
    if (reply->kind_case != VMS__REPLY__KIND_SNAPSHOT)
        return true;
    transfer->size = reply->snapshot->has_size ? reply->snapshot->size : VMS_UNKNOWN;
    if (!transfer->total)
        transfer->total = reply->snapshot->transfer_size;
    if (transfer->id == VMS_UNKNOWN && reply->snapshot->summary && reply->snapshot->summary->header)
        transfer->id = reply->snapshot->summary->header->id;
    return true;
}

static bool call_for_batches(struct vms_remote *remote, const Vms__Request *request, struct receiver *receiver,
                             struct vms_error *err)
{
    struct vms_reply_handler handler = {receive_announcement, receiver->transfer, &receiver->sink};
    if (!vms_remote_call(remote, request, &handler, err))
        return false;
    return receiver->ended || fail_nonsense("a snapshot without its end", err) || vms_blame_agent(remote->name, err);
}

static bool download_rest(struct vms_remote *remote, struct receiver *receiver, struct vms_error *err)
{
    Vms__DownloadStoredSnapshot download = VMS__DOWNLOAD_STORED_SNAPSHOT__INIT;
    VMS_SET(&download, id, receiver->transfer->id);
    VMS_SET(&download, omit_parts, ~receiver->transfer->parts);
    VMS_SET(&download, skip_batches, receiver->batches);
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_DOWNLOAD;
    request.download = &download;
    return call_for_batches(remote, &request, receiver, err);
}

static bool is_lost(const struct vms_remote *remote, const struct vms_error *err)
{
    return !remote->embedded_pid && (err->code == VMS_ERR_UNREACHABLE || err->code == VMS_ERR_TIMED_OUT);
}

/* `err` holds why the transfer broke off. An id is never used twice, so the rest comes from the same file. */
static bool resume(struct vms_remote *remote, struct receiver *receiver, struct vms_error *err)
{
    uint64_t patience = vms_connection_patience(remote->connection), deadline = 0, batches = VMS_UNKNOWN;
    while (is_lost(remote, err) && receiver->transfer->id != VMS_UNKNOWN) {
        if (receiver->ended)
            return true;
        if (batches != receiver->batches)
            deadline = vms_add(vms_monotonic_ns(), VMS_MIN(patience, VMS_UNKNOWN / RESUME_PATIENCE) * RESUME_PATIENCE);
        else if (vms_monotonic_ns() > deadline)
            return vms_context(err, "the transfer broke off and could not be resumed");
        else
            vms_sleep_ns(RECONNECT_INTERVAL);
        batches = receiver->batches;
        vms_progress_show("reconnecting", receiver->transfer->done, receiver->transfer->total);
        if (vms_remote_reconnect(remote, err) && download_rest(remote, receiver, err))
            return true;
    }
    return false;
}

/* The take itself is never repeated: the first may have been stored. */
bool vms_remote_take(struct vms_remote *remote, Vms__TakeLiveSnapshot take, struct vms_transfer *transfer,
                     struct vms_error *err)
{
    VMS_SET(&take, omit_parts, ~transfer->parts);
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_TAKE;
    request.take = &take;
    struct receiver receiver = {{receive_batch}, .transfer = transfer};
    transfer->id = VMS_UNKNOWN;
    if (call_for_batches(remote, &request, &receiver, err) || resume(remote, &receiver, err))
        return true;
    if (is_lost(remote, err) && transfer->id == VMS_UNKNOWN && !take.no_store)
        vms_hint(err, "the snapshot may have been stored all the same, which `vmclient list` shows");
    return false;
}

bool vms_remote_sample(struct vms_remote *remote, Vms__SampleProcess sample, struct vms_transfer *transfer,
                       struct vms_error *err)
{
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_SAMPLE;
    request.sample = &sample;
    struct receiver receiver = {{receive_batch}, .transfer = transfer};
    transfer->id = VMS_UNKNOWN;
    return call_for_batches(remote, &request, &receiver, err);
}

bool vms_remote_download(struct vms_remote *remote, uint64_t id, struct vms_transfer *transfer, struct vms_error *err)
{
    struct receiver receiver = {{receive_batch}, .transfer = transfer};
    transfer->id = id;
    return download_rest(remote, &receiver, err) || resume(remote, &receiver, err);
}

bool vms_remote_delete(struct vms_remote *remote, uint64_t id, struct vms_error *err)
{
    Vms__DeleteStoredSnapshot remove = VMS__DELETE_STORED_SNAPSHOT__INIT;
    VMS_SET(&remove, id, id);
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_REMOVE;
    request.remove = &remove;
    return vms_remote_call(remote, &request, &(struct vms_reply_handler){0}, err);
}

struct listing {
    Vms__ListStoredSnapshots query;
    vms_stored_visitor *visit;
    void *context;
    bool has_next_page;
};

static bool receive_entry(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    struct listing *listing = context;
    if (reply->kind_case == VMS__REPLY__KIND_DONE && reply->done->has_next_after_id) {
        if (reply->done->next_after_id <= listing->query.after_id)
            return fail_nonsense("a listing that goes round in circles", err);
        VMS_SET(&listing->query, after_id, reply->done->next_after_id);
        listing->has_next_page = true;
    }
    if (reply->kind_case != VMS__REPLY__KIND_SNAPSHOT)
        return true;
    Vms__StoredSnapshot snapshot = *reply->snapshot;
    if (!snapshot.summary || !snapshot.summary->header || snapshot.summary->header->id == VMS_UNKNOWN)
        return fail_nonsense("a stored snapshot without an id", err);
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    vms_summary_complete(snapshot.summary, &arena);
    listing->visit(listing->context, &snapshot);
    return true;
}

bool vms_remote_list(struct vms_remote *remote, Vms__ListStoredSnapshots query, vms_stored_visitor *visit,
                     void *context, struct vms_error *err)
{
    struct listing listing = {query, visit, context, true};
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_LIST;
    request.list = &listing.query;
    while (listing.has_next_page) {
        listing.has_next_page = false;
        if (!vms_remote_call(remote, &request, &(struct vms_reply_handler){receive_entry, &listing, NULL}, err))
            return false;
    }
    return true;
}

char *vms_remote_ref(const struct vms_remote *remote, uint64_t id)
{
    return vms_format("%s:%" PRIu64, remote->name, id);
}
