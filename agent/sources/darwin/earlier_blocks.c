#include "agent/sources/recorder/earlier_blocks.h"

bool vms_table_copy_read_joined(struct vms_table_copy *table_copy, struct vms_table_view *view,
                                struct vms_capture *capture, struct vms_earlier_blocks *earlier, struct vms_error *err)
{
    (void)capture;
    vms_fail(&earlier->why_lacking, VMS_ERR_UNSUPPORTED, "", "they cannot be joined in on macOS");
    return vms_table_copy_read(table_copy, view, err);
}
