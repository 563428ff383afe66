/* The agent's side of a worker: the child process that does everything that touches a target, so that no target can
 * crash or hang the agent. */
#pragma once

#include "agent/service/session.h"
#include "worker.pb-c.h"

struct vms_worker {
    struct vms_session *session;
    pid_t pid;
    struct vms_connection *connection;
    bool has_slot, idle;
    uint64_t progress_due, bytes_received;
};

/* Waits its turn if too many are at work, and in the end fails with VMS_ERR_BUSY. Stop it even if this fails. */
bool vms_worker_start(struct vms_worker *worker, struct vms_session *session, struct vms_error *err);
/* Runs a job to its end, sending the session's client progress meanwhile. */
bool vms_worker_run(struct vms_worker *worker, Vms__Job__KindCase kind, const void *job,
                    const struct vms_reply_handler *handler, struct vms_error *err);
void vms_worker_stop(struct vms_worker *worker);
