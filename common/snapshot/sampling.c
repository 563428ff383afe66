#include "common/snapshot/sampling.h"

/* Well within a worker's deadline. */
#define LONGEST_DURATION (300 * VMS_SECOND)
#define SHORTEST_INTERVAL VMS_MILLISECOND

bool vms_sampling_check(const struct vms_sampling *plan, enum vms_code code, struct vms_error *err)
{
    if (!plan->duration_ns || plan->duration_ns > LONGEST_DURATION)
        return vms_fail(err, code, "choose another --duration", "sampling lasts for more than 0s and at most %s",
                        vms_duration_label(LONGEST_DURATION).text);
    if (plan->every_ns < SHORTEST_INTERVAL || plan->every_ns > plan->duration_ns)
        return vms_fail(err, code, "choose another --every", "the time between samples is from %s to the duration, %s",
                        vms_duration_label(SHORTEST_INTERVAL).text, vms_duration_label(plan->duration_ns).text);
    return true;
}
