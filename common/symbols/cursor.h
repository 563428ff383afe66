/* Reads little-endian values from untrusted bytes. Past the end it gives zeros and stays failed, so that a caller
 * checks once, after a whole record. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

struct vms_cursor {
    const uint8_t *at, *end;
    bool failed;
};

struct vms_cursor vms_cursor_in(const struct vms_buffer *bytes, uint64_t offset);
size_t vms_cursor_left(const struct vms_cursor *cursor);
void vms_cursor_fail(struct vms_cursor *cursor);
/* Moves past `size` bytes, and returns a cursor over them. */
struct vms_cursor vms_cursor_take(struct vms_cursor *cursor, uint64_t size);
/* Of at most 8 bytes. */
uint64_t vms_cursor_number(struct vms_cursor *cursor, uint64_t size);
uint64_t vms_cursor_uleb(struct vms_cursor *cursor);
/* In two's complement, so that adding it cannot overflow. */
uint64_t vms_cursor_sleb(struct vms_cursor *cursor);
/* NULL if it has no end. */
const char *vms_cursor_text(struct vms_cursor *cursor);
