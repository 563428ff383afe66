/* The workers of a selection, one for each process. A watch keeps them between its points, and with them their symbols.
 */
#pragma once

#include "agent/broker/broker.h"
#include "agent/platform/platform.h"

/* Zeroed is empty. */
struct vms_workers {
    VMS_VEC(struct vms_kept_worker *) kept;
    struct vms_broker passing; /* serves a process whose worker is not kept */
};

/* The broker of the process's worker, which may not have started. It lasts until the next call of any of these. */
struct vms_broker *vms_workers_get(struct vms_workers *workers, const Vms__Process *process, bool keep);
/* Ends the workers of all other processes. */
void vms_workers_retain(struct vms_workers *workers, const vms_processes *processes);
void vms_workers_deinit(struct vms_workers *workers);
