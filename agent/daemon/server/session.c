#include "agent/daemon/server/session.h"

#include <inttypes.h>

#include "common/base/log.h"

bool vms_session_reply(struct vms_session *session, Vms__Reply__KindCase kind, const void *message,
                       struct vms_error *err)
{
    return vms_connection_send_reply(session->connection, kind, message, err);
}

bool vms_session_require(const struct vms_session *session, enum vms_role role, const char *action,
                         struct vms_error *err)
{
    const struct vms_allowed_client *client = &session->client;
    if (client->role >= role)
        return true;
    vms_fail(err, VMS_ERR_DENIED, "", "%s may not %s: %s", client->name, action,
             role == VMS_ROLE_CONTENTS ? "its key was allowed without --contents" : "its key is read-only");
    return vms_hint(err, "on the agent's machine, run: vmagent allow %s --name %s%s%s", client->fingerprint.text,
                    client->name, role == VMS_ROLE_CONTENTS ? " --contents" : "",
                    client->may_attach ? " --attach" : "");
}

bool vms_session_require_attach(const struct vms_session *session, struct vms_error *err)
{
    const struct vms_allowed_client *client = &session->client;
    if (client->may_attach || client->role == VMS_ROLE_LOCAL)
        return true;
    vms_fail(err, VMS_ERR_DENIED, "", "%s may not attach or detach: its key was allowed without --attach",
             client->name);
    return vms_hint(err, "on the agent's machine, run: vmagent allow %s --name %s%s --attach", client->fingerprint.text,
                    client->name, client->role == VMS_ROLE_CONTENTS ? " --contents" : "");
}

bool vms_session_open_store(struct vms_session *session, struct vms_store **store, struct vms_error *err)
{
    if (!vms_store_open(session->state_folder, store, err))
        return false;
    session->store_recovered = session->store_recovered || vms_store_recover(*store, false, err);
    return session->store_recovered;
}

void vms_session_log(const struct vms_session *session, const char *action, const Vms__StoredSnapshot *snapshot)
{
    if (!session->peer)
        return;
    const Vms__Summary *summary = snapshot->summary;
    const Vms__Header *header = summary->header;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer what = {0};
    if (header->has_id)
        vms_buffer_printf(&what, "snapshot %" PRIu64, header->id);
    else
        vms_buffer_puts(&what, "an unstored snapshot");
    if (header->name)
        vms_buffer_printf(&what, " (%s)", header->name);
    vms_buffer_printf(&what, " of %s[%" PRIu64 "]", summary->process->name ? summary->process->name : "?",
                      summary->process->pid);
    if (summary->process_count > 1)
        vms_buffer_printf(&what, " and %" PRIu64 " more", summary->process_count - 1);
    vms_log("%s (%s) %s %s, %s%s", session->client.name, session->peer, action, vms_buffer_text(&what),
            vms_size_label(snapshot->size).text, header->with_contents ? ", which has contents" : "");
}

struct batch_sender {
    struct vms_record_sink sink;
    struct vms_session *session;
};

static bool send_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    struct vms_session *session = ((struct batch_sender *)sink)->session;
    VMS_SET(&session->done, batches, session->done.batches + 1);
    return vms_connection_send_record(session->connection, record, err);
}

bool vms_session_send_snapshot(struct vms_session *session, const Vms__StoredSnapshot *snapshot, struct vms_file *file,
                               struct vms_batch_choice choice, struct vms_error *err)
{
    Vms__StoredSnapshot announced = *snapshot;
    VMS_SET(&announced, transfer_size, vms_file_measure(file, choice));
    struct batch_sender sender = {{send_batch}, session};
    return vms_session_reply(session, VMS__REPLY__KIND_SNAPSHOT, &announced, err) &&
           vms_file_copy(file, choice, &sender.sink, err);
}

/* A failure to send is also how we learn that the client has gone. */
static bool tell_client(void *session, const Vms__Progress *progress, struct vms_error *err)
{
    return vms_session_reply(session, VMS__REPLY__KIND_PROGRESS, progress, err);
}

bool vms_session_start_broker(struct vms_session *session, struct vms_broker_process *broker, struct vms_error *err)
{
    return vms_broker_process_start(broker, tell_client, session, err);
}
