/* Explains a process's footprint, by sharing out each region's dirty and swapped bytes among what lies in it. */
#pragma once

#include "common/base/vec.h"
#include "common/snapshot/columns.h"

/* Zeroed is empty. Set its totals, and give it all regions, then the blocks. */
struct vms_footprint {
    VMS_VEC(struct vms_charged_region) regions;
    struct vms_charged_region *last;    /* that held a block */
    uint64_t total, proportional_total; /* the process's footprints, or VMS_UNKNOWN */
    uint64_t heap_bytes;
    bool unknowable;
};

void vms_footprint_add_region(struct vms_footprint *footprint, const Vms__Region *region);
void vms_footprint_add_block(struct vms_footprint *footprint, const struct vms_block *block);
/* False if the regions lack their sizes, or the blocks given are not the whole heap. */
bool vms_footprint_explain(const struct vms_footprint *footprint, const Vms__Heap *heap, Vms__FootprintParts *out);
/* The same for the proportional footprint. */
bool vms_footprint_explain_share(const struct vms_footprint *footprint, const Vms__Heap *heap,
                                 Vms__FootprintParts *out);
void vms_footprint_deinit(struct vms_footprint *footprint);
