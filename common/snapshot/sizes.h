/* Sums a heap's blocks by size, into a bounded number of rows. */
#pragma once

#include "common/base/map.h"
#include "common/snapshot/columns.h"

/* The heap blocks of one size. */
struct vms_size_total {
    uint64_t size; /* unknown for the rest, if there are too many sizes to keep */
    uint64_t bytes, count;
    double variance; /* of `bytes`; 0 if they are exact */
};

/* The sizes that hold most are kept, and beside them those that were kept before and have not shrunk. */
enum { VMS_LARGEST_SIZES = 2048, VMS_MOST_SIZES = 4096 };

/* Zeroed is empty. */
struct vms_size_sums {
    VMS_VEC(struct vms_size_total) rows;
    struct vms_map row_of_size; /* plus 1 */
    size_t latest;              /* the same; neighbours often have one size */
};

void vms_size_sums_add(struct vms_size_sums *sums, uint64_t size, const struct vms_total *blocks);
/* Empties the sums into an element whose columns live in the arena. What the rows leave of the heap becomes the rest.
 * `kept` goes from the sizes of the element before to their bytes, and is replaced. */
void vms_size_sums_encode(struct vms_size_sums *sums, const Vms__Heap *heap, struct vms_map *kept,
                          struct vms_arena *arena, Vms__SizeTotals *out);
void vms_size_sums_deinit(struct vms_size_sums *sums);

/* A row of a checked element. */
struct vms_size_total vms_size_total_at(const Vms__SizeTotals *totals, size_t row);
