/* Time within one run of a program, by the best clock that its snapshots have. */
#pragma once

#include "snapshot.pb-c.h"

/* "s", massif's "i" or "B", or "snapshot". */
const char *vms_time_unit(const Vms__Header *header);
/* In that unit. The last two stand in for a time that is unknown. */
double vms_time_since(const Vms__Header *first, const Vms__Header *header, size_t earlier_points, double span_so_far);
