/* Where an export goes. A writer appends to `pending`, and drains it from time to time. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

struct vms_export_output {
    struct vms_buffer *pending; /* borrowed */
    int fd;                     /* -1 leaves everything in `pending` */
    const char *name;           /* for messages */
};

/* Writes what is pending, once there is enough of it. */
bool vms_export_drain(struct vms_export_output *out, struct vms_error *err);
bool vms_export_flush(struct vms_export_output *out, struct vms_error *err);
