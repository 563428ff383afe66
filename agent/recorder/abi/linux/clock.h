/* A time namespace shifts the monotonic clock. The library and its readers both need to know by how much. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { VMS_CLOCK_OFFSETS_SIZE = 128 };

/* `text` is a timens_offsets file from /proc, whose first line is "monotonic SECONDS NANOSECONDS". */
static inline int64_t vms_parse_clock_offset(const char *text)
{
    char *rest;
    int64_t seconds = strtoll(text + strcspn(text, " "), &rest, 10);
    return seconds * 1000000000 + strtoll(rest, NULL, 10);
}
