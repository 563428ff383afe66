/* Streams the lines of a text file in UTF-8. A byte-order mark, line ends and trailing blanks never reach the caller,
 * and UTF-16 or a NUL is an error. A lone CR ends lines only in a file that starts without any LF, so that one in a
 * path or a name cannot forge a line. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/base/buffer.h"

enum { VMS_LONGEST_LINE = 1 << 20 };

struct vms_lines {
    const char *name;  /* for messages */
    uint64_t number;   /* of the line last returned, from 1 */
    bool unterminated; /* the file ends within that line, which may therefore be cut short */
    int fd;
    struct vms_buffer buffer;
    size_t position;
    bool at_end, splits_at_cr, after_cr;
};

/* Borrows both the descriptor and the name. */
void vms_lines_init(struct vms_lines *lines, int fd, const char *name);
void vms_lines_deinit(struct vms_lines *lines);
/* *line is NULL at the end. The caller may change the text, which lasts until the next call. */
bool vms_lines_next(struct vms_lines *lines, char **line, struct vms_error *err);

/* For a caller that passes over most lines: the next one, with its LF, unchecked, if it has been read
 * already. Else the size is 0. vms_lines_pass then moves past it. */
static inline size_t vms_lines_peek(const struct vms_lines *lines, const char **line)
{
    if (!lines->number || lines->splits_at_cr || lines->after_cr)
        return 0;
    *line = lines->buffer.data + lines->position;
    const char *end = memchr(*line, '\n', lines->buffer.size - lines->position);
    return end ? (size_t)(end - *line) + 1 : 0;
}

static inline void vms_lines_pass(struct vms_lines *lines, size_t size)
{
    lines->position += size;
    lines->number++;
}

/* Where a line starts. Zeroed, it is the start of the file. */
struct vms_lines_place {
    uint64_t offset; /* 0 if it can only be found by counting lines */
    uint64_t lines_before;
};

/* That of the next line. Both calls need a file that can seek, read from its start. */
struct vms_lines_place vms_lines_place(const struct vms_lines *lines);
bool vms_lines_return(struct vms_lines *lines, struct vms_lines_place place, struct vms_error *err);

/* Puts "NAME:LINE: " before the error's message, and returns false. */
bool vms_lines_locate(const struct vms_lines *lines, struct vms_error *err);

/* iconv's name for text that starts with a byte-order mark of UTF-16, or else NULL. */
const char *vms_utf16_encoding(const char *start, size_t size);
