#include "viewer/export/output.h"

#include "common/base/file.h"

enum { WORTH_A_WRITE = 65536 };

bool vms_export_drain(struct vms_export_output *out, struct vms_error *err)
{
    return out->pending->size < WORTH_A_WRITE || vms_export_flush(out, err);
}

bool vms_export_flush(struct vms_export_output *out, struct vms_error *err)
{
    if (out->fd < 0)
        return true;
    size_t size = out->pending->size;
    out->pending->size = 0;
    return vms_write_all(out->fd, out->pending->data, size, out->name, err);
}
