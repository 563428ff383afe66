/* Keeps what the doctor examines from crashing or hanging it. */
#pragma once

#include "agent/doctor/finding.h"
#include "agent/worker/process.h"

/* Runs the check in a child. This forks, so it must come before any use of the network. */
struct vms_finding vms_isolate(struct vms_finding (*check)(const void *context), const void *context,
                               uint64_t timeout_ns);

/* The same for a check that reads a process. It runs in a worker's sandbox, where the system has one. */
typedef struct vms_finding vms_capture_check(const void *context, Vms__ProcessInfo *description);
struct vms_finding vms_isolate_capture(vms_capture_check *check, const void *context, pid_t pid, uint64_t timeout_ns);
/* For such a check: a whole snapshot, by the same code as any other. */
bool vms_doctor_take(Vms__ProcessInfo *description, struct vms_capture_options options, struct vms_sink *sink,
                     struct vms_error *err);
