/* Each thread has its cache's address in thread-local storage, beside its arena's. The loader keeps a table of each
 * thread's storage, which for all but the first thread is a block: its length, then a pair of words for each library.
 */
#include "agent/inspect/allocators/glibc/internal.h"

enum { SHORTEST_TABLE = 14, LONGEST_TABLE = 4096, PAIR = 16, PAIRS_BEFORE_LIBRARIES = 2 };
/* Only the start of a library's storage is searched. The C library's is smaller than that. */
enum { SEARCHED_WORDS = 32, FURTHEST_FROM_ARENA = 2 };

static bool may_be_table(const struct vms_heap_block *block)
{
    return block->first_word >= SHORTEST_TABLE && block->first_word <= LONGEST_TABLE &&
           block->size - (block->first_word + PAIRS_BEFORE_LIBRARIES) * PAIR < VMS_SMALLEST_CHUNK;
}

static void search_storage(struct vms_glibc_walk *walk, uint64_t start, const struct vms_map *arenas,
                           struct vms_map *found)
{
    uint64_t words[SEARCHED_WORDS];
    if (!vms_glibc_read(walk, start, words, sizeof words))
        return;
    for (size_t i = 0; i < SEARCHED_WORDS; i++) {
        if (!words[i] || !vms_map_get(arenas, words[i]))
            continue;
        for (size_t j = i - VMS_MIN(i, FURTHEST_FROM_ARENA); j <= i + FURTHEST_FROM_ARENA && j < SEARCHED_WORDS; j++)
            if (words[j])
                *vms_map_at(found, words[j]) = 1;
    }
}

void vms_glibc_find_words_beside_arenas(struct vms_glibc_walk *walk, struct vms_map *found)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map arenas = {0};
    VMS_EACH(arena, &walk->arenas)
        *vms_map_at(&arenas, *arena) = 1;
    VMS_EACH(block, &walk->heap->blocks) {
        uint64_t storage, end = block->address + block->size;
        if (!may_be_table(block))
            continue;
        /* The libraries that a program starts with come first, without gaps. */
        for (uint64_t at = block->address + (uint64_t)PAIRS_BEFORE_LIBRARIES * PAIR;
             at < end && vms_glibc_read(walk, at, &storage, sizeof storage) && storage; at += PAIR)
            search_storage(walk, storage, &arenas, found);
    }
}
