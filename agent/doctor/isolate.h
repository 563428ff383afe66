/* Keeps what the doctor examines from crashing or hanging it. */
#pragma once

#include "agent/doctor/finding.h"

/* False if the peer closes the socket first, or is still silent after `timeout_ns`, which *timed_out tells apart. */
bool vms_receive_within(int fd, void *data, size_t size, uint64_t timeout_ns, bool *timed_out);

/* Runs the check in a child. This forks, so it must come before any use of the network. */
struct vms_finding vms_isolate(struct vms_finding (*check)(const void *context), const void *context,
                               uint64_t timeout_ns);
