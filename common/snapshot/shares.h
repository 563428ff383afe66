/* Proportional figures, in which a page that n processes map counts as 1/n in each. */
#pragma once

#include "snapshot.pb-c.h"

/* Each may be VMS_UNKNOWN. */
struct vms_region_use {
    uint64_t resident, dirty, swapped;
};

/* The whole sizes stand for those that the region does not divide. */
struct vms_region_use vms_region_proportional_use(const Vms__Region *region);
/* bytes * part / whole, without overflow while `part` is at most `whole`. 0 if `whole` is. */
uint64_t vms_scale(uint64_t bytes, uint64_t part, uint64_t whole);
