/* Valgrind's --xtree-memory writes a massif file whose snapshots are not moments, but metrics: bytes or blocks that are
 * live, were allocated or were freed. */
#pragma once

#include "viewer/import/series.h"

/* The metric of the series' chosen point, such as "curB : currently allocated Bytes". NULL for any other series. */
const char *vms_xtree_metric(const struct vms_series *series);
/* For views that draw bytes over time: narrows an xtree file to its chosen metric, and fails if that is not in bytes.
 * It leaves any other series as it is. */
bool vms_xtree_keep_one_metric(struct vms_series *series, struct vms_error *err);
