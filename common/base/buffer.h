/* Growable bytes or text; zeroed is empty. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"

struct vms_buffer {
    char *data;
    size_t size, capacity;
};

/* Adds `size` bytes for the caller to fill, and returns them. */
void *vms_buffer_extend(struct vms_buffer *buffer, size_t size) __attribute__((returns_nonnull));
void vms_buffer_append(struct vms_buffer *buffer, const void *data, size_t size);
void vms_buffer_puts(struct vms_buffer *buffer, const char *text);
void vms_buffer_printf(struct vms_buffer *buffer, const char *format, ...) VMS_PRINTF(2);
/* The contents with a NUL after them, valid until the buffer changes. */
char *vms_buffer_text(struct vms_buffer *buffer) __attribute__((returns_nonnull));
void vms_buffer_deinit(struct vms_buffer *buffer);
