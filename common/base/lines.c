#include "common/base/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum { READ_SIZE = 65536 };
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void vms_lines_init(struct vms_lines *lines, int fd, const char *name)
{
    *lines = (struct vms_lines){.name = name, .fd = fd};
}

void vms_lines_deinit(struct vms_lines *lines)
{
    vms_buffer_deinit(&lines->buffer);
}

bool vms_lines_locate(const struct vms_lines *lines, struct vms_error *err)
{
    return vms_context(err, "%s:%" PRIu64, lines->name, lines->number);
}

static bool refill(struct vms_lines *lines, struct vms_error *err)
{
    struct vms_buffer *buffer = &lines->buffer;
    buffer->size -= lines->position;
    if (lines->position)
        memmove(buffer->data, buffer->data + lines->position, buffer->size);
    lines->position = 0;

    ssize_t got = read(lines->fd, vms_buffer_extend(buffer, READ_SIZE), READ_SIZE);
    buffer->size -= READ_SIZE - (size_t)VMS_MAX(got, 0);
    lines->at_end = got == 0;
    return got >= 0 || errno == EINTR || vms_fail_errno(err, "read", lines->name);
}

bool vms_lines_next(struct vms_lines *lines, char **line, struct vms_error *err)
{
    *line = NULL;
    char *start, *end;
    for (;;) {
        start = vms_buffer_text(&lines->buffer) + lines->position;
        size_t available = lines->buffer.size - lines->position;
        end = memchr(start, '\n', available);
        if (end) {
            lines->position += (size_t)(end - start) + 1;
            break;
        }
        if (lines->at_end && !available)
            return true;
        if (lines->at_end || available > VMS_LONGEST_LINE) {
            end = start + available;
            lines->position += available;
            break;
        }
        if (!refill(lines, err))
            return false;
    }
    lines->number++;
    if (end - start > VMS_LONGEST_LINE) {
        vms_fail(err, VMS_ERR_INVALID, "check that this is the right file", "the line is longer than 1 MiB");
        return vms_lines_locate(lines, err);
    }
    while (end > start && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    *line = lines->number == 1 && vms_starts_with(start, BYTE_ORDER_MARK) ? start + strlen(BYTE_ORDER_MARK) : start;
    return true;
}
