/* Streams the lines of a text file. A byte-order mark, CRLF and trailing blanks never reach the caller. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

enum { VMS_LONGEST_LINE = 1 << 20 };

struct vms_lines {
    const char *name; /* for messages */
    uint64_t number;  /* of the line last returned, from 1 */
    int fd;
    struct vms_buffer buffer;
    size_t position;
    bool at_end;
};

/* Borrows both the descriptor and the name. */
void vms_lines_init(struct vms_lines *lines, int fd, const char *name);
void vms_lines_deinit(struct vms_lines *lines);
/* *line is NULL at the end. The caller may change the text, which lasts until the next call. */
bool vms_lines_next(struct vms_lines *lines, char **line, struct vms_error *err);
/* Puts "NAME:LINE: " before the error's message, and returns false. */
bool vms_lines_locate(const struct vms_lines *lines, struct vms_error *err);
