#include "viewer/analysis/growth/clock.h"

#include <math.h>
#include <string.h>

#include "viewer/analysis/growth/diff.h"

static bool has_own_clock(const Vms__Header *header)
{
    return header->has_elapsed && header->elapsed_unit && isfinite(header->elapsed);
}

const char *vms_time_unit(const Vms__Header *header)
{
    if (has_own_clock(header))
        return strcmp(header->elapsed_unit, "ms") != 0 ? header->elapsed_unit : "s";
    return header->time_ns != VMS_UNKNOWN ? "s" : "snapshot";
}

double vms_time_since(const Vms__Header *first, const Vms__Header *header, size_t earlier_points, double span_so_far)
{
    if (has_own_clock(first) && has_own_clock(header))
        return (header->elapsed - first->elapsed) / (strcmp(first->elapsed_unit, "ms") != 0 ? 1 : 1000);
    if (first->has_monotonic_ns && header->has_monotonic_ns)
        return (double)vms_difference(first->monotonic_ns, header->monotonic_ns) / (double)VMS_SECOND;
    if (first->time_ns == VMS_UNKNOWN)
        return (double)earlier_points;
    if (header->time_ns == VMS_UNKNOWN)
        return span_so_far;
    return (double)vms_difference(first->time_ns, header->time_ns) / (double)VMS_SECOND;
}
