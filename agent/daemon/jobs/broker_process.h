/* The daemon's side of a broker: the child process that, with its workers, does everything that touches a target, so
 * that no target can crash or hang the daemon. Messages call the two together the agent's worker. */
#pragma once

#include <sys/types.h>

#include "common/net/connection.h"
#include "worker.pb-c.h"

/* Called about once a second while a job runs. If it fails, the job is abandoned with that error. */
typedef bool vms_heartbeat(void *context, const Vms__Progress *progress, struct vms_error *err);

struct vms_broker_process {
    vms_heartbeat *heartbeat;
    void *context;
    pid_t pid;
    struct vms_connection *connection;
    bool has_slot, idle;
    uint64_t progress_due, bytes_received;
};

/* For one request. It waits its turn if too many are at work, and in the end fails with VMS_ERR_BUSY. Stop it even if
 * this fails. */
bool vms_broker_process_start(struct vms_broker_process *broker, vms_heartbeat *heartbeat, void *context,
                              struct vms_error *err);
/* For one that stays, as a watch's does. It waits no turn: the caller limits their number. */
bool vms_broker_process_start_resident(struct vms_broker_process *broker, vms_heartbeat *heartbeat, void *context,
                                       struct vms_error *err);
/* Runs a job to its end. After a failure the broker can only be stopped. */
bool vms_broker_process_run(struct vms_broker_process *broker, Vms__Job__KindCase kind, const void *job,
                            const struct vms_reply_handler *handler, struct vms_error *err);
/* For an idle one that is to stay, so that others need not wait for it. */
void vms_broker_process_free_slot(struct vms_broker_process *broker);
void vms_broker_process_stop(struct vms_broker_process *broker);
