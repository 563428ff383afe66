/* Which processes the daemon's configuration lets it inspect. A NULL policy allows all. */
#pragma once

#include "agent/worker/select.h"
#include "worker.pb-c.h"

bool vms_policy_allows(const Vms__Policy *policy, const Vms__Process *process);
/* Fails with VMS_ERR_DENIED if any of them is not allowed. */
bool vms_policy_check(const Vms__Policy *policy, const vms_processes *processes, struct vms_error *err);
/* As vms_select among those allowed. If only others match, it fails with VMS_ERR_DENIED. */
bool vms_policy_select(const Vms__Policy *policy, const vms_processes *running, const Vms__ProcessSelector *selector,
                       struct vms_selection *selection, struct vms_error *err);
