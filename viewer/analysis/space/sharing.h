/* Where the processes of a snapshot share memory in a way that its sums do not show. */
#pragma once

#include "viewer/model/model.h"

/* Whether the heaps are known to overlap, as a forked process's includes what it inherited. */
bool vms_heaps_overlap(const Vms__Summary *summary);
/* Whether the overlap is unknown, and a process with a heap was forked from another. */
bool vms_heaps_may_overlap(const struct vms_model *model);
/* The largest footprint of one process, if that exceeds the sum because processes outside the snapshot share its pages.
 * Otherwise 0. */
uint64_t vms_footprint_shared_outside(const struct vms_model *model);
