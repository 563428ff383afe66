/* The calls that return the count of what they have moved so far when they are interrupted, and what remains of them.
 */
#pragma once

#include "agent/platform/linux/stops/queries.h"
#include "agent/platform/linux/stops/trampoline.h"

struct vms_caller {
    struct vms_target *target;
    pid_t thread;
    bool was_asleep; /* in this call, when it was interrupted */
};

/* The descriptor for which a call waits. */
struct vms_awaited {
    int fd; /* -1 if it is not to be polled */
    bool sends;
    struct vms_descriptor descriptor;
    uint64_t timeout_ns; /* that the descriptor gives the call, or 0 */
    bool timeout_renews; /* whenever something has moved */
};

/* False if the call is no transfer, and no `accept` or `connect`. */
bool vms_transfer_awaited(const struct vms_caller *caller, const struct vms_call *call, struct vms_awaited *awaited);
/* False for the few calls whose rest no other call can do. */
bool vms_transfer_can_be_finished(const struct vms_caller *caller, const struct vms_call *call);
/* For a continuation whose call has a result of 0 or more. If the call would have gone on, this fills in `done`, the
 * steps, and `awaited`, whose descriptor is of unknown kind if there is none. */
bool vms_transfer_plan_rest(const struct vms_caller *caller, struct vms_continuation *rest,
                            struct vms_awaited *awaited);
