#include "common/symbols/cursor.h"

#include <string.h>

#include "common/base/little_endian.h"

struct vms_cursor vms_cursor_in(const struct vms_buffer *bytes, uint64_t offset)
{
    if (offset >= bytes->size)
        return (struct vms_cursor){.failed = true};
    const uint8_t *start = (const uint8_t *)bytes->data;
    return (struct vms_cursor){start + offset, start + bytes->size, false};
}

size_t vms_cursor_left(const struct vms_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

void vms_cursor_fail(struct vms_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

struct vms_cursor vms_cursor_take(struct vms_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > vms_cursor_left(cursor)) {
        vms_cursor_fail(cursor);
        return *cursor;
    }
    cursor->at += size;
    return (struct vms_cursor){cursor->at - size, cursor->at, false};
}

uint64_t vms_cursor_number(struct vms_cursor *cursor, uint64_t size)
{
    struct vms_cursor bytes = vms_cursor_take(cursor, size > 8 ? UINT64_MAX : size);
    return bytes.failed ? 0 : vms_load_le(bytes.at, (size_t)size);
}

static uint64_t take_leb(struct vms_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at != cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift + 7 < 64 ? value | UINT64_MAX << (shift + 7) : value;
    }
    vms_cursor_fail(cursor);
    return 0;
}

uint64_t vms_cursor_uleb(struct vms_cursor *cursor)
{
    return take_leb(cursor, false);
}

uint64_t vms_cursor_sleb(struct vms_cursor *cursor)
{
    return take_leb(cursor, true);
}

const char *vms_cursor_text(struct vms_cursor *cursor)
{
    size_t length = cursor->at ? strnlen((const char *)cursor->at, vms_cursor_left(cursor)) : 0;
    struct vms_cursor text = vms_cursor_take(cursor, length + 1);
    return text.failed ? NULL : (const char *)text.at;
}
