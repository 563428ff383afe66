/* Requests that the store answers. */
#include <inttypes.h>

#include "agent/daemon/server/handlers.h"
#include "common/base/text.h"
#include "common/net/selector.h"

bool vms_handle_status(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    (void)request;
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    Vms__Status status = VMS__STATUS__INIT;
    return vms_session_open_store(session, &store, err) && vms_store_status(store, &status, err) &&
           vms_session_reply(session, VMS__REPLY__KIND_STATUS, &status, err);
}

bool vms_handle_list(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__ListStoredSnapshots *query = request->list;
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    VMS_SCOPED(vms_store_page_deinit) struct vms_store_page page = {0};
    if ((query->selector && !vms_selector_check(query->selector, err)) ||
        !vms_session_open_store(session, &store, err) || !vms_store_list(store, query, &page, err))
        return false;
    VMS_EACH(snapshot, &page.snapshots) {
        if (!vms_session_reply(session, VMS__REPLY__KIND_SNAPSHOT, *snapshot, err))
            return false;
        if (page.more)
            VMS_SET(&session->done, next_after_id, (*snapshot)->summary->header->id);
    }
    return true;
}

static bool includes_contents(const struct vms_file *file, uint32_t parts)
{
    VMS_EACH(batch, &file->batches) {
        if (batch->part == VMS_PART_CONTENTS)
            return vms_parts_include(parts, VMS_PART_CONTENTS);
    }
    return false;
}

static bool blame_stored_file(uint64_t id, struct vms_error *err)
{
    if (err->code == VMS_ERR_INVALID)
        vms_hint(err, "its file on the agent is damaged; remove it with `vmclient delete %" PRIu64 "`", id);
    return false;
}

bool vms_handle_download(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    const Vms__DownloadStoredSnapshot *download = request->download;
    struct vms_batch_choice choice = {.parts = ~download->omit_parts, .skip = download->skip_batches};
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    VMS_SCOPED(vms_store_page_deinit) struct vms_store_page found = {0};
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    if (!vms_session_open_store(session, &store, err) || !vms_store_find(store, download->id, &found, err))
        return false;
    if (!vms_store_open_file(store, download->id, &file, err))
        return blame_stored_file(download->id, err);
    bool with_contents = includes_contents(&file, choice.parts);
    if (with_contents && !vms_session_require(session, VMS_ROLE_CONTENTS, "download a snapshot's block contents", err))
        return false;
    /* Logged first, since a download that breaks off has still shown something. */
    vms_session_log(session, with_contents ? "downloaded, with its contents," : "downloaded", found.snapshots.items[0]);
    return vms_session_send_snapshot(session, found.snapshots.items[0], &file, choice, err) ||
           blame_stored_file(download->id, err);
}

bool vms_handle_remove(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    uint64_t id = request->remove->id;
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    VMS_SCOPED(vms_store_page_deinit) struct vms_store_page found = {0};
    if (!vms_session_open_store(session, &store, err) || !vms_store_find(store, id, &found, err))
        return false;
    const char *owner = found.snapshots.items[0]->summary->header->owner;
    if (session->client.role != VMS_ROLE_LOCAL && !vms_text_equal(owner, session->client.name))
        return vms_fail(err, VMS_ERR_DENIED,
                        "ask its owner, or run `vmclient --agent local delete` on that machine as the agent's user",
                        "snapshot %" PRIu64 " belongs to %s, and %s may delete only its own", id,
                        owner ? owner : "nobody", session->client.name);
    if (!vms_store_delete(store, id, err))
        return false;
    vms_session_log(session, "deleted", found.snapshots.items[0]);
    return true;
}
