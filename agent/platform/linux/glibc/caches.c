/* A chunk in a fast bin or in a thread's cache is free, but its neighbour says that it is in use. Both are lists that
 * run through the first word of each block. */
#include "agent/platform/linux/glibc/internal.h"

#include <string.h>

enum { CACHE_BINS = 64, LINK_SHIFT = 12 };

/* A thread's cache is itself a block: a count for each size, then the lists. Counts were bytes before version 2.30. */
struct cache {
    uint16_t counts[CACHE_BINS];
    uint64_t lists[CACHE_BINS];
};

struct sifting {
    struct vms_glibc_walk *walk;
    struct vms_glibc_block *blocks;
    size_t count;
    bool *dropped;
};

static int compare_address(const void *address, const void *block)
{
    return VMS_COMPARE(*(const uint64_t *)address, ((const struct vms_glibc_block *)block)->address);
}

static struct vms_glibc_block *block_of_bin(const struct sifting *sifting, uint64_t address, size_t bin)
{
    struct vms_glibc_block *block =
        address ? bsearch(&address, sifting->blocks, sifting->count, sizeof *block, compare_address) : NULL;
    return block && block->size + VMS_CHUNK_OVERHEAD == VMS_SMALLEST_CHUNK + bin * VMS_CHUNK_HEADER ? block : NULL;
}

/* Since version 2.32 a link is stored mixed with its own address. `offset` leads from where a link points to the block.
 */
static struct vms_glibc_block *follow(const struct sifting *sifting, const struct vms_glibc_block *block, size_t bin,
                                      uint64_t offset)
{
    struct vms_glibc_block *next =
        block_of_bin(sifting, (block->first_word ^ block->address >> LINK_SHIFT) + offset, bin);
    return next ? next : block_of_bin(sifting, block->first_word + offset, bin);
}

static void drop_list(struct sifting *sifting, uint64_t head, size_t bin, uint64_t offset)
{
    for (struct vms_glibc_block *block = block_of_bin(sifting, head + offset, bin);
         block && !sifting->dropped[block - sifting->blocks]; block = follow(sifting, block, bin, offset))
        sifting->dropped[block - sifting->blocks] = true;
}

static void drop_fast_bins(struct sifting *sifting, uint64_t arena)
{
    uint64_t heads[VMS_FAST_BINS];
    if (!vms_glibc_read(sifting->walk, arena + offsetof(struct vms_glibc_arena, fast_bins), heads, sizeof heads))
        return;
    for (size_t bin = 0; bin < VMS_FAST_BINS; bin++)
        drop_list(sifting, heads[bin], bin, VMS_CHUNK_HEADER);
}

/* A request may get one step more than it needs, where the rest of a free chunk would be too small to keep. */
static bool could_hold(const struct vms_glibc_block *block, uint64_t size)
{
    return block->size == size + VMS_CHUNK_OVERHEAD || block->size == size + VMS_CHUNK_OVERHEAD + VMS_CHUNK_HEADER;
}

static bool read_cache(struct vms_glibc_walk *walk, const struct vms_glibc_block *block, struct cache *cache)
{
    struct {
        uint8_t counts[CACHE_BINS];
        uint64_t lists[CACHE_BINS];
    } old;
    if (could_hold(block, sizeof *cache))
        return vms_glibc_read(walk, block->address, cache, sizeof *cache);
    if (!could_hold(block, sizeof old) || !vms_glibc_read(walk, block->address, &old, sizeof old))
        return false;
    for (size_t bin = 0; bin < CACHE_BINS; bin++)
        cache->counts[bin] = old.counts[bin];
    memcpy(cache->lists, old.lists, sizeof old.lists);
    return true;
}

/* Only a thread's own storage points to its cache, so a cache is known by what it holds: counts that go with lists,
 * and lists that start with a block of their size. One bin may be caught in the middle of a change. An empty cache is
 * all zeros, and is known only where it is the first block of an arena. */
static bool is_cache(const struct sifting *sifting, const struct cache *cache, bool is_first)
{
    size_t sound = 0, odd = 0;
    for (size_t bin = 0; bin < CACHE_BINS; bin++) {
        uint64_t head = cache->lists[bin];
        if (head % VMS_CHUNK_HEADER)
            return false;
        odd += !cache->counts[bin] != !head;
        sound += cache->counts[bin] && block_of_bin(sifting, head, bin);
    }
    return odd <= 1 && (sound || is_first);
}

static bool starts_arena(const struct vms_glibc_walk *walk, size_t index)
{
    const struct vms_glibc_block *block = &walk->heap->blocks.items[index];
    uint64_t chunk = block->address - VMS_CHUNK_HEADER;
    if (chunk - walk->main_start < VMS_CHUNK_HEADER || chunk == walk->process->brk_heap.start)
        return true;
    if (chunk % VMS_THREAD_HEAP_SIZE > 2 * sizeof(struct vms_glibc_arena))
        return false;
    VMS_EACH(arena, &walk->arenas) {
        if (chunk - (*arena + sizeof(struct vms_glibc_arena)) < VMS_CHUNK_HEADER)
            return true;
    }
    return false;
}

void vms_glibc_drop_cached_blocks(struct vms_glibc_walk *walk)
{
    struct vms_glibc_heap *heap = walk->heap;
    if (!heap->blocks.count)
        return;
    VMS_AUTO_FREE bool *dropped = vms_alloc(heap->blocks.count, sizeof *dropped);
    struct sifting sifting = {walk, heap->blocks.items, heap->blocks.count, dropped};
    VMS_EACH(arena, &walk->arenas)
        drop_fast_bins(&sifting, *arena);
    for (size_t i = 0; i < sifting.count; i++) {
        struct cache cache;
        if (!read_cache(walk, &sifting.blocks[i], &cache) || !is_cache(&sifting, &cache, starts_arena(walk, i)))
            continue;
        heap->knows_caches = dropped[i] = true;
        for (size_t bin = 0; bin < CACHE_BINS; bin++)
            drop_list(&sifting, cache.lists[bin], bin, 0);
    }
    heap->blocks.count = 0;
    for (size_t i = 0; i < sifting.count; i++)
        if (!dropped[i])
            heap->blocks.items[heap->blocks.count++] = sifting.blocks[i];
}
