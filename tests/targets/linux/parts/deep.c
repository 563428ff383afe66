/* A plugin that keeps a block and a mapping of its own, and frees a block of its caller's. */
#include <sys/mman.h>

#include "tests/targets/recorded.h"

HOLDER(in_plugin, 73)

SEPARATE static void *mapped_in_plugin(void)
{
    return used(mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void work(void *block)
{
    in_plugin();
    mapped_in_plugin();
    free(in_plugin());
    free(block);
}

void (*const plugin_entry)(void *) = work;
