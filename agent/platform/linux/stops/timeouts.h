/* The calls whose timeout is an argument, and would begin again or stand still during a stop. */
#pragma once

#include <time.h>

#include "agent/platform/linux/stops/call.h"
#include "agent/platform/platform.h"

enum vms_timeout_form {
    VMS_NO_TIMEOUT_ARGUMENT,
    VMS_TIMEOUT_IN_REGISTER,
    VMS_TIMEOUT_IN_MEMORY,
    VMS_TIMEOUT_COUNTED_DOWN, /* in memory, where the kernel leaves the time that remains */
};

/* What a call with a shortened timeout needs in the thread's memory. */
struct vms_timeout_storage {
    struct timespec remaining;
    uint64_t ring_arguments[3];
    uint64_t deadline_ns; /* for the next stop, so that no error adds up */
};

enum vms_timeout_form vms_timeout_form(struct vms_target *target, const struct vms_call *call);
/* The deadline of a call that an earlier stop shortened with its storage at `address`. Otherwise VMS_UNKNOWN. */
uint64_t vms_timeout_stored_deadline(struct vms_target *target, const struct vms_call *call, uint64_t address);
/* VMS_UNKNOWN if it cannot be read. */
uint64_t vms_timeout_length(struct vms_target *target, const struct vms_call *call);
/* Changes `arguments`, which are for a call like `call`, so that it ends at the deadline. `storage` must then be
 * written to `address`. A timeout that is counted down is changed where it is. */
void vms_timeout_shorten(struct vms_target *target, pid_t thread, const struct vms_call *call, uint64_t deadline_ns,
                         uint64_t *arguments, struct vms_timeout_storage *storage, uint64_t address);
