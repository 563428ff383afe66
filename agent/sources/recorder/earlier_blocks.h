/* The blocks that an attached process had before its recording began.
 * agent/sources/linux and agent/sources/darwin implement it. */
#pragma once

#include "agent/capture/source.h"
#include "agent/sources/recorder/table_copy.h"

struct vms_earlier_blocks {
    struct vms_error why_lacking; /* has a code if some or all of them are left out */
    bool is_unsteady;             /* the heap changed while it was walked */
    bool may_have_freed_ones;
};

/* As vms_table_copy_read, and adds the blocks that only a walk of the heap finds. It drops the records of blocks that
 * the walk shows to have been freed past the hooks. */
bool vms_table_copy_read_joined(struct vms_table_copy *table_copy, struct vms_table_view *view,
                                struct vms_capture *capture, struct vms_earlier_blocks *earlier, struct vms_error *err);
