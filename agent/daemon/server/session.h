/* One admitted client, as the handlers of its requests see it. */
#pragma once

#include <stdatomic.h>

#include "agent/daemon/config/clients.h"
#include "agent/daemon/jobs/broker_process.h"
#include "agent/daemon/store/store.h"
#include "common/net/connection.h"

struct vms_session {
    struct vms_connection *connection;
    const char *state_folder;
    struct vms_allowed_client client; /* over the network, looked up again for each request */
    const char *peer;                 /* its address; NULL for the user of an embedded agent, of whom no log is kept */
    struct vms_registry *watches;
    const struct vms_error *why_no_detaching;     /* or NULL */
    atomic_bool *is_busy;                         /* optional; set while a request is in progress */
    VMS_VEC(struct vms_broker_process) attachers; /* a recording ends with each of these, and so with the session */
    bool store_recovered;
    Vms__Done done; /* closes the request in progress */
};

bool vms_session_reply(struct vms_session *session, Vms__Reply__KindCase kind, const void *message,
                       struct vms_error *err);
bool vms_session_require(const struct vms_session *session, enum vms_role role, const char *action,
                         struct vms_error *err);
bool vms_session_require_attach(const struct vms_session *session, struct vms_error *err);
bool vms_session_open_store(struct vms_session *session, struct vms_store **store, struct vms_error *err);
/* Logs "WHO (ADDRESS) ACTION snapshot ID...". */
void vms_session_log(const struct vms_session *session, const char *action, const Vms__StoredSnapshot *snapshot);
/* Sends the `snapshot` reply and the chosen batches. */
bool vms_session_send_snapshot(struct vms_session *session, const Vms__StoredSnapshot *snapshot, struct vms_file *file,
                               struct vms_batch_choice choice, struct vms_error *err);

/* As vms_broker_process_start. The client gets the progress. */
bool vms_session_start_broker(struct vms_session *session, struct vms_broker_process *broker, struct vms_error *err);
