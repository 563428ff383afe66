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
    vms_buffer_deinit(&lines->undecoded);
}

bool vms_lines_locate(const struct vms_lines *lines, struct vms_error *err)
{
    return vms_context(err, "%s:%" PRIu64, lines->name, lines->number);
}

static void drop_front(struct vms_buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

static void append_utf8(struct vms_buffer *buffer, uint32_t code_point)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    size_t extra = (size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    uint8_t *bytes = vms_buffer_extend(buffer, extra + 1);
    for (size_t i = extra; i > 0; i--, code_point >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    bytes[0] = (uint8_t)(lead[extra] | code_point);
}

static uint32_t unit_at(const struct vms_lines *lines, size_t offset)
{
    const uint8_t *bytes = (const uint8_t *)lines->undecoded.data + offset;
    bool big = lines->encoding == VMS_UTF16_BIG;
    return (uint32_t)bytes[!big] << 8 | bytes[big];
}

/* Half a character waits for the next read. What is no character becomes U+FFFD. */
static void decode_utf16(struct vms_lines *lines)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF_MASK = 0xfc00, REPLACEMENT = 0xfffd };
    size_t done = 0, size = lines->undecoded.size;
    while (size - done >= 2) {
        uint32_t unit = unit_at(lines, done), half = unit & HALF_MASK;
        bool has_next = size - done >= 4;
        if (half == HIGH && !has_next && !lines->at_end)
            break;
        done += 2;
        if (half == HIGH && has_next && (unit_at(lines, done) & HALF_MASK) == LOW) {
            unit = 0x10000 + ((unit - HIGH) << 10) + (unit_at(lines, done) - LOW);
            done += 2;
        } else if (half == HIGH || half == LOW) {
            unit = REPLACEMENT;
        }
        append_utf8(&lines->buffer, unit);
    }
    if (lines->at_end && done < size) {
        append_utf8(&lines->buffer, REPLACEMENT);
        done = size;
    }
    drop_front(&lines->undecoded, done);
}

static void choose_encoding(struct vms_lines *lines)
{
    const char *start = vms_buffer_text(&lines->undecoded);
    if (vms_starts_with(start, "\xff\xfe")) {
        lines->encoding = VMS_UTF16_LITTLE;
    } else if (vms_starts_with(start, "\xfe\xff")) {
        lines->encoding = VMS_UTF16_BIG;
    } else if (lines->undecoded.size > 1 || lines->at_end || (uint8_t)*start < 0xfe) {
        lines->encoding = VMS_UTF8;
        vms_buffer_append(&lines->buffer, start, lines->undecoded.size);
        vms_buffer_deinit(&lines->undecoded);
    }
}

static bool refill(struct vms_lines *lines, struct vms_error *err)
{
    drop_front(&lines->buffer, lines->position);
    lines->position = 0;

    struct vms_buffer *target = lines->encoding == VMS_UTF8 ? &lines->buffer : &lines->undecoded;
    ssize_t got = read(lines->fd, vms_buffer_extend(target, READ_SIZE), READ_SIZE);
    target->size -= READ_SIZE - (size_t)VMS_MAX(got, 0);
    if (got < 0)
        return errno == EINTR || vms_fail_errno(err, "read", lines->name);
    lines->at_end = got == 0;
    if (lines->encoding == VMS_ENCODING_UNSEEN)
        choose_encoding(lines);
    if (lines->encoding == VMS_UTF16_LITTLE || lines->encoding == VMS_UTF16_BIG)
        decode_utf16(lines);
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
    if (memchr(start, '\0', (size_t)(end - start))) {
        vms_fail(err, VMS_ERR_INVALID, "check that this is the right file; UTF-16 needs a byte-order mark",
                 "this is not text: the line has a NUL byte");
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
    off_t read_so_far = lines->encoding == VMS_UTF8 && !lines->splits_at_cr ? lseek(lines->fd, 0, SEEK_CUR) : -1;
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
    if (place.offset) {
        lines->encoding = VMS_UTF8;
        lines->number = place.lines_before;
    }
    for (char *line; lines->number < place.lines_before;) {
        if (!vms_lines_next(lines, &line, err))
            return false;
        if (!line)
            break;
    }
    return true;
}
