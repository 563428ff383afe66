/* The heap blocks of one process by address, so that what any range holds takes two searches, and beside them its raw
 * mappings. Zeroed is empty. */
#pragma once

#include "viewer/model/model.h"

struct vms_indexed_block {
    uint64_t address;
    uint64_t bytes_through; /* the sizes of this block and of all before it */
    uint32_t stack;
};

struct vms_indexed_mapping {
    uint64_t address, size;
    uint32_t stack;
};

struct vms_block_index {
    struct vms_block_visitor visitor;
    size_t process_index;
    VMS_VEC(struct vms_indexed_block) blocks;
    VMS_VEC(struct vms_indexed_mapping) mappings;
};

/* Give the visitor to a model, read the snapshot, then finish. */
struct vms_block_visitor *vms_block_index_init(struct vms_block_index *index, size_t process_index);
void vms_block_index_finish(struct vms_block_index *index);
void vms_block_index_deinit(struct vms_block_index *index);

/* Starts `out` with the blocks of `index` for which `other` has none of the same address and size. */
void vms_block_index_subtract(const struct vms_block_index *index, const struct vms_block_index *other,
                              struct vms_block_index *out);

uint64_t vms_block_index_size(const struct vms_block_index *index, size_t block);
/* How many bytes of the range are in blocks. */
uint64_t vms_block_index_covered(const struct vms_block_index *index, uint64_t address, uint64_t size);
/* The block at the address, else the nearest; SIZE_MAX if there are none. */
size_t vms_block_index_nearest(const struct vms_block_index *index, uint64_t address);

/* What explains an address. */
struct vms_allocation {
    enum { VMS_NO_ALLOCATION, VMS_IN_BLOCK, VMS_IN_MAPPING, VMS_NEAR_BLOCK } relation;
    uint64_t address, size;
    uint32_t stack;
};

/* The block that holds it, else the raw mapping that does, else the nearest block in its region, which may be NULL. */
struct vms_allocation vms_block_index_explain(const struct vms_block_index *index, uint64_t address,
                                              const struct vms_model_region *region);
