/* The blocks that were live at one instant, copied out of a table while its program runs on. */
#pragma once

#include "agent/sources/recorder/view.h"
#include "common/base/vec.h"

/* Its stack and thread are 0, or lie within the view's stacks and the instant's threads. */
struct vms_live_block {
    uint64_t place; /* as in vms_table_block */
    uint32_t size_low, stack, tick;
    uint32_t thread : 30;
    bool moving : 1;
    bool is_earlier : 1; /* than the recording, so that only its place and size are known */
};

typedef VMS_VEC(struct vms_live_block) vms_live_blocks;

struct vms_live_thread {
    uint64_t id;
    bool inherited;
    char name[VMS_TABLE_NAME_SIZE + 1];
};

struct vms_table_copy {
    vms_live_blocks blocks;   /* by address */
    vms_live_blocks mappings; /* the same; none overlaps a block */
    VMS_VEC(struct vms_live_thread) threads;
    uint32_t tick;
    uint64_t peak_bytes; /* the highest before the instant, or a moment after */
};

/* Also measures the view, so that its areas cover all that the blocks refer to. */
bool vms_table_copy_read(struct vms_table_copy *table_copy, struct vms_table_view *view, struct vms_error *err);
void vms_table_copy_deinit(struct vms_table_copy *table_copy);

static inline uint64_t vms_live_address(const struct vms_live_block *block)
{
    return block->place & VMS_TABLE_ADDRESS_MASK;
}

static inline uint64_t vms_live_size(const struct vms_live_block *block)
{
    return vms_table_block_size(block->place, block->size_low);
}
