/* What /proc tells anyone about a thread. */
#pragma once

#include "agent/platform/linux/procfs.h"
#include "common/base/map.h"

struct vms_thread_status {
    char state; /* 'X' once it has gone */
    pid_t tracer;
    uint64_t sleeps; /* how often it has given up its CPU, which a stop does too */
    uint64_t caught_signals;
    bool has_signal_to_handle, has_seccomp, has_shadow_stack;
};

struct vms_thread_status vms_thread_status(const struct vms_proc *proc, pid_t thread);

/* When a thread last ran, by the scheduler's clock. Each CPU has its own, which leaves out the time that a hypervisor
 * or interrupts took, and so lags the monotonic clock by an amount of its own. */
struct vms_last_run {
    uint64_t time_ns; /* or VMS_UNKNOWN */
    unsigned cpu;
};

/* Zeroed is empty. */
struct vms_clock_lags {
    struct vms_map of_cpu;
    uint64_t measured_at;
};

struct vms_last_run vms_thread_last_run(const struct vms_proc *proc, pid_t thread);
/* As a time of vms_monotonic_ns, and rather too late than too early. It is now if it cannot be told. */
uint64_t vms_last_run_time(struct vms_last_run run, struct vms_clock_lags *lags);
