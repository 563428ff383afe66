/* One snapshot, from a broker into a spool and from there into the store. */
#pragma once

#include "agent/daemon/jobs/broker_process.h"
#include "agent/daemon/store/spool.h"

/* Made by vms_spooling_init. Whatever was not committed is removed when it is released. */
struct vms_spooling {
    struct vms_arena arena;
    struct vms_store *store; /* the caller opens it */
    struct vms_spool spool;
    struct vms_store_entry entry;
    Vms__Header header; /* the caller may add to it before the capture */
    bool paused_target, walked_heap;
    uint64_t heap_cost_ns;
};

/* Borrows the name, which may be NULL, and the owner. */
struct vms_spooling vms_spooling_init(const char *name, const char *owner, Vms__Origin origin);
void vms_spooling_deinit(struct vms_spooling *spooling);

/* Has the broker select, and notes the processes in the entry. It comes first, so that a mistyped name uses no id. */
bool vms_spooling_select(struct vms_spooling *spooling, struct vms_broker_process *broker,
                         const Vms__ProcessSelector *selector, struct vms_error *err);
/* Completes the header, puts it in the job, and runs that. The spool is then whole, and the entry has its summary. */
bool vms_spooling_capture(struct vms_spooling *spooling, struct vms_broker_process *broker, Vms__CaptureSelected job,
                          bool will_be_stored, struct vms_error *err);
bool vms_spooling_commit(struct vms_spooling *spooling, struct vms_error *err);
/* Borrows from the spooling. */
Vms__StoredSnapshot vms_spooling_result(const struct vms_spooling *spooling);
