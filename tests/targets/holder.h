/* What holder.c allocates. */
#pragma once

#include <stddef.h>

enum {
    HOLDER_SMALL_BLOCKS = 1000,
    HOLDER_SMALL_SIZE = 48,
    HOLDER_LARGE_SIZE = 3 << 20,
    HOLDER_DEEP_SIZE = 7777,
    HOLDER_DEPTH = 300,
};

/* The large block's contents: they neither repeat nor compress. */
static inline unsigned char holder_byte(size_t index)
{
    unsigned long long mixed = (index + 1) * 0x9e3779b97f4a7c15ULL;
    return (unsigned char)(((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ULL) >> 56);
}
