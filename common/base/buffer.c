#include "common/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/vec.h"

void *vms_buffer_extend(struct vms_buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->capacity - buffer->size <= size)
        buffer->data = vms_vec_grow(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void vms_buffer_append(struct vms_buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(vms_buffer_extend(buffer, size), data, size);
}

void vms_buffer_puts(struct vms_buffer *buffer, const char *text)
{
    vms_buffer_append(buffer, text, strlen(text));
}

void vms_buffer_printf(struct vms_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length <= 0)
        return;
    va_start(args, format);
    vsnprintf(vms_buffer_extend(buffer, (size_t)length), (size_t)length + 1, format, args);
    va_end(args);
}

char *vms_buffer_text(struct vms_buffer *buffer)
{
    *(char *)vms_buffer_extend(buffer, 0) = '\0';
    return buffer->data;
}

void vms_buffer_deinit(struct vms_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct vms_buffer){0};
}
