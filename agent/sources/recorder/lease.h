/* A reader's claim on a table. Taking it starts a new epoch, and while it lasts the program keeps every record that
 * was live at that instant. It lapses unless it is renewed, so a dead reader holds nothing for long. */
#pragma once

#include "agent/recorder/abi/table.h"
#include "common/base/error.h"

/* How the writer's ticks follow from our clock. Zeroed, they are the same. */
struct vms_table_clock {
    uint64_t lead_ns; /* it wraps if theirs is behind */
    uint32_t shift;
};

struct vms_lease {
    struct vms_table_clock clock; /* the caller's to set */
    struct vms_table *table;
    uint64_t word;
    uint32_t epoch, tick;                  /* of the instant */
    uint32_t unfinished[VMS_TABLE_SHARDS]; /* the sequences of changes that never ended, and otherwise 0 */
};

/* Waits for another reader to finish, then up to `patience_ns` for changes that began before the instant. One that
 * takes longer is in a thread that is stopped or dead, and does no harm as long as it stays so. */
bool vms_lease_take(struct vms_lease *lease, struct vms_table *table, uint64_t patience_ns, struct vms_error *err);
/* To be called many times a second. False once the lease is lost. */
bool vms_lease_renew(struct vms_lease *lease);
/* True if what was read under the lease is the state at its instant. */
bool vms_lease_release(struct vms_lease *lease);
