/* Built twice, as libraries that differ only in the name of NAME and the size of its frame. */
#include "tests/targets/recorded.h"

#ifndef NAME
#define NAME plugin_block
#define FRAME 1000
#endif

SEPARATE static void *NAME(void)
{
    char room[FRAME];
    used(room);
    return used(malloc(70));
}

void *(*const plugin_entry)(void) = NAME;
