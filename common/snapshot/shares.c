#include "common/snapshot/shares.h"

struct vms_region_use vms_region_proportional_use(const Vms__Region *region)
{
    return (struct vms_region_use){
        region->has_proportional_resident ? region->proportional_resident : region->resident,
        region->has_proportional_dirty ? region->proportional_dirty : region->dirty,
        region->has_proportional_swapped ? region->proportional_swapped : region->swapped,
    };
}

uint64_t vms_scale(uint64_t bytes, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((__uint128_t)bytes * part / whole) : 0;
}
