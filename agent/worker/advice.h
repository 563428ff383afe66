/* The hint for a process that the system's limits on tracing keep closed: the commands that do work. */
#pragma once

#include "agent/worker/process.h"

void vms_capture_advise(struct vms_target *target, const Vms__Process *process,
                        const struct vms_capture_options *options);
