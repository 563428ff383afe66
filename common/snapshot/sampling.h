/* The plan for a snapshot of CPU samples, which clients and agents hold to the same limits. */
#pragma once

#include "common/base/units.h"

struct vms_sampling {
    uint64_t duration_ns, every_ns;
};
#define VMS_USUAL_SAMPLING ((struct vms_sampling){5 * VMS_SECOND, 10 * VMS_MILLISECOND})

/* `code` is that of the failure. */
bool vms_sampling_check(const struct vms_sampling *plan, enum vms_code code, struct vms_error *err);
