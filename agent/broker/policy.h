/* Which processes the daemon's configuration lets it inspect. A NULL policy allows all. */
#pragma once

#include "agent/broker/select.h"
#include "common/snapshot/sink.h"
#include "worker.pb-c.h"

bool vms_policy_allows(const Vms__Policy *policy, const Vms__Process *process);
/* Fails with VMS_ERR_DENIED if any of them is not allowed. */
bool vms_policy_check(const Vms__Policy *policy, const vms_processes *processes, struct vms_error *err);
/* As vms_select among those allowed. If only others match, it fails with VMS_ERR_DENIED. */
bool vms_policy_select(const Vms__Policy *policy, const vms_processes *running, const Vms__ProcessSelector *selector,
                       struct vms_selection *selection, struct vms_error *err);

/* For a process that has ended. It has no path, but its executable is among its images, so this passes its snapshot on
 * until an image is one that the rules deny. */
struct vms_policy_guard {
    struct vms_sink sink;
    const Vms__Policy *policy;
    struct vms_sink *out;
};
struct vms_sink *vms_policy_guard_init(struct vms_policy_guard *guard, const Vms__Policy *policy, struct vms_sink *out);
