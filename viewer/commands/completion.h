#pragma once

#include "common/cli/complete.h"

/* Offers the names of processes, snapshots and agents. An agent that fails just adds none. */
void vms_client_complete(const struct vms_slot *slot, struct vms_completion *completion);
