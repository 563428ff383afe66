/* Finds the innermost of nested address ranges; zeroed is empty. Add all, sort, then find. */
#pragma once

#include <stdint.h>

#include "common/base/vec.h"

struct vms_range {
    uint64_t start, end;
    uint64_t value;   /* of two equal ranges, the one with the higher value is inside */
    size_t enclosing; /* the index of an earlier range that reaches further, plus 1 */
};
typedef VMS_VEC(struct vms_range) vms_ranges;

/* Ignores an empty range, and one at address 0, where linkers leave the functions that they discard. */
void vms_ranges_add(vms_ranges *ranges, uint64_t start, uint64_t end, uint64_t value);
void vms_ranges_sort(vms_ranges *ranges);
/* NULL if none holds the address. */
const struct vms_range *vms_ranges_find(const vms_ranges *ranges, uint64_t address);
/* The last that starts before the address, wherever it ends; or NULL. */
const struct vms_range *vms_ranges_find_before(const vms_ranges *ranges, uint64_t address);
