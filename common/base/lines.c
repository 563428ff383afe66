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

const char *vms_utf16_encoding(const char *start, size_t size)
{
    if (size >= 2 && !memcmp(start, "\xff\xfe", 2))
        return "UTF-16LE";
    return size >= 2 && !memcmp(start, "\xfe\xff", 2) ? "UTF-16BE" : NULL;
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
    if (got < 0)
        return errno == EINTR || vms_fail_errno(err, "read", lines->name);
    lines->at_end = got == 0;
    return true;
}

static char *find_line_end(struct vms_lines *lines, char *start, size_t available)
{
    if (!lines->splits_at_cr) {
        char *end = memchr(start, '\n', available);
        if (end || lines->number || (!lines->at_end && available < READ_SIZE) || !memchr(start, '\r', available))
            return end;
        lines->splits_at_cr = true;
    }
    for (size_t i = 0; i < available; i++)
        if (start[i] == '\r' || start[i] == '\n')
            return start + i;
    return NULL;
}

/* Moves past the next line and gives its extent. *start is NULL at the end of the file. */
static bool take_line(struct vms_lines *lines, char **start, char **end, struct vms_error *err)
{
    for (;;) {
        *start = vms_buffer_text(&lines->buffer) + lines->position;
        size_t available = lines->buffer.size - lines->position;
        if (lines->after_cr && available) {
            lines->after_cr = false;
            lines->position += **start == '\n';
        } else if ((*end = find_line_end(lines, *start, available))) {
            lines->after_cr = **end == '\r';
            lines->position += (size_t)(*end - *start) + 1;
            return true;
        } else if (lines->at_end || available > VMS_LONGEST_LINE) {
            *end = *start + available;
            *start = available ? *start : NULL;
            lines->position += available;
            lines->unterminated |= available > 0;
            return true;
        } else if (!refill(lines, err)) {
            return false;
        }
    }
}

bool vms_lines_next(struct vms_lines *lines, char **line, struct vms_error *err)
{
    *line = NULL;
    char *start, *end;
    if (!take_line(lines, &start, &end, err))
        return false;
    if (!start)
        return true;
    lines->number++;
    if (lines->number == 1 && vms_utf16_encoding(start, (size_t)(end - start))) {
        vms_fail(err, VMS_ERR_INVALID, "save it as UTF-8", "the file is in UTF-16, and must be in UTF-8");
        return vms_lines_locate(lines, err);
    }
    if (memchr(start, '\0', (size_t)(end - start))) {
        vms_fail(err, VMS_ERR_INVALID, "check that this is the right file, and that it is saved as UTF-8",
                 "the line has a NUL byte, so the file is in UTF-16 or is not text");
        return vms_lines_locate(lines, err);
    }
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

struct vms_lines_place vms_lines_place(const struct vms_lines *lines)
{
    struct vms_lines_place place = {.lines_before = lines->number};
    off_t read_so_far = lines->splits_at_cr ? -1 : lseek(lines->fd, 0, SEEK_CUR);
    if (read_so_far > 0)
        place.offset = (uint64_t)read_so_far - (lines->buffer.size - lines->position);
    return place;
}

bool vms_lines_return(struct vms_lines *lines, struct vms_lines_place place, struct vms_error *err)
{
    if (place.offset || !place.lines_before || place.lines_before < lines->number) {
        if (lseek(lines->fd, (off_t)place.offset, SEEK_SET) < 0)
            return vms_fail_errno(err, "read", lines->name);
        vms_lines_deinit(lines);
        vms_lines_init(lines, lines->fd, lines->name);
    }
    if (place.offset)
        lines->number = place.lines_before;
    for (char *line; lines->number < place.lines_before;) {
        if (!vms_lines_next(lines, &line, err))
            return false;
        if (!line)
            break;
    }
    return true;
}
