/* Which processes of two snapshots a budget compares. */
#pragma once

#include "viewer/model/measure.h"

struct vms_scope_pair {
    struct vms_scope before, after;
};
typedef VMS_VEC(struct vms_scope_pair) vms_scope_pairs;

/* All with all, unless either snapshot shows each process at its own end. Then those of one name are paired in order
 * of size, and after that the rest likewise. Each process of `after` is in one pair, with an empty scope if none is
 * left for it. */
void vms_pair_scopes(const struct vms_model *before, const struct vms_model *after, enum vms_metric metric,
                     vms_scope_pairs *pairs);
