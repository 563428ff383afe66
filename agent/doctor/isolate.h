/* Keeps what the doctor examines from crashing or hanging it. */
#pragma once

#include "agent/doctor/finding.h"

/* Runs the check in a child. This forks, so it must come before any use of the network. */
struct vms_finding vms_isolate(struct vms_finding (*check)(const void *context), const void *context,
                               uint64_t timeout_ns);
