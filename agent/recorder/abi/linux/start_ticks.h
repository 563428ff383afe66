/* When a process started, which tells it from a later one with its pid. The library needs it as well as the agent. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Enough of a stat file in /proc to reach that field. */
enum { VMS_START_TICKS_TEXT_SIZE = 400 };

/* 0 if the text ends too soon. */
static inline uint64_t vms_parse_start_ticks(const char *stat)
{
    enum { FIELDS_AFTER_COMMAND = 20 };
    const char *at = strrchr(stat, ')');
    for (int i = 0; at && i < FIELDS_AFTER_COMMAND; i++)
        at = strchr(at + 1, ' ');
    return at && strchr(at + 1, ' ') ? strtoull(at, NULL, 10) : 0;
}
