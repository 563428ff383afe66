/* A chunk in a fast bin or in a thread's cache is free, but its neighbour says that it is in use. Both are lists that
 * run through the first word of each block. */
#include "agent/inspect/allocators/glibc/internal.h"

#include <string.h>

#include "common/base/units.h"

enum { SMALL_BINS = 64, CACHE_BINS = SMALL_BINS + 12, LINK_SHIFT = 12 };

/* A thread's cache is itself a block: a count for each bin, then the lists. */
struct cache_layout {
    size_t bins, count_size;
    bool counts_room; /* the chunks that a bin can still take, and not those that it has */
};

static const struct cache_layout cache_layouts[] = {
    {SMALL_BINS, sizeof(uint8_t), false},
    {SMALL_BINS, sizeof(uint16_t), false}, /* since version 2.30 */
    {CACHE_BINS, sizeof(uint16_t), true},  /* since version 2.42 */
};

struct cache {
    uint16_t counts[CACHE_BINS];
    uint64_t lists[CACHE_BINS];
    bool counts_room;
    uint16_t capacity; /* of a bin, if it counts room */
};

struct block_filter {
    struct vms_glibc_walk *walk;
    struct vms_heap_block *blocks;
    size_t count;
    bool *dropped;
    bool has_searched_threads;
    struct vms_map named_by_threads;
};

static int compare_address(const void *address, const void *block)
{
    return VMS_COMPARE(*(const uint64_t *)address, ((const struct vms_heap_block *)block)->address);
}

static struct vms_heap_block *block_of_bin(const struct block_filter *filter, uint64_t address, size_t bin)
{
    struct vms_heap_block *block =
        address ? bsearch(&address, filter->blocks, filter->count, sizeof *block, compare_address) : NULL;
    if (!block)
        return NULL;
    uint64_t small_bin = (block->size + VMS_CHUNK_OVERHEAD - VMS_SMALLEST_CHUNK) / VMS_CHUNK_HEADER;
    return VMS_MIN(small_bin, SMALL_BINS) == VMS_MIN(bin, SMALL_BINS) ? block : NULL;
}

/* Since version 2.32 a link is stored mixed with its own address. `offset` leads from where a link points to the block.
 */
static struct vms_heap_block *follow(const struct block_filter *filter, const struct vms_heap_block *block, size_t bin,
                                     uint64_t offset)
{
    struct vms_heap_block *next =
        block_of_bin(filter, (block->first_word ^ block->address >> LINK_SHIFT) + offset, bin);
    return next ? next : block_of_bin(filter, block->first_word + offset, bin);
}

static bool ends_list(const struct vms_heap_block *block)
{
    return !block->first_word || block->first_word == block->address >> LINK_SHIFT;
}

/* `count` is the length that it should have, or VMS_UNKNOWN. */
static void drop_list(struct block_filter *filter, uint64_t head, size_t bin, uint64_t offset, uint64_t count)
{
    bool ended = !head;
    uint64_t length = 0;
    for (struct vms_heap_block *block = block_of_bin(filter, head + offset, bin);
         block && !filter->dropped[block - filter->blocks]; block = follow(filter, block, bin, offset)) {
        filter->dropped[block - filter->blocks] = true;
        ended = ends_list(block);
        length++;
    }
    filter->walk->heap->unsound_lists += !ended || (count != VMS_UNKNOWN && length != count);
}

/* A thread that holds the lock may have taken a whole list out of its bin. */
static void drop_fast_bins(struct block_filter *filter, uint64_t address)
{
    struct vms_glibc_arena arena;
    if (!vms_glibc_read_arena(filter->walk, address, &arena))
        return;
    filter->walk->heap->unsound_lists += arena.lock != 0;
    for (size_t bin = 0; bin < VMS_FAST_BINS; bin++)
        drop_list(filter, arena.fast_bins[bin], bin, VMS_CHUNK_HEADER, VMS_UNKNOWN);
}

static size_t size_of_cache(const struct cache_layout *layout)
{
    return layout->bins * (layout->count_size + sizeof(uint64_t));
}

/* A request is rounded up, and may get one step more where the rest of a free chunk would be too small to keep. */
static const struct cache_layout *layout_that_fits(const struct vms_glibc_walk *walk,
                                                   const struct vms_heap_block *block)
{
    for (size_t i = 0; i < VMS_COUNT(cache_layouts); i++)
        if (block->size - size_of_cache(&cache_layouts[i]) <= 2 * VMS_CHUNK_HEADER &&
            (cache_layouts[i].counts_room || !walk->lacks_fast_bins))
            return &cache_layouts[i];
    return NULL;
}

static bool read_cache(struct vms_glibc_walk *walk, const struct vms_heap_block *block, struct cache *cache)
{
    const struct cache_layout *layout = layout_that_fits(walk, block);
    uint8_t bytes[sizeof *cache];
    if (!layout || !vms_glibc_read(walk, block->address, bytes, size_of_cache(layout)))
        return false;
    *cache = (struct cache){.counts_room = layout->counts_room};
    memcpy(cache->lists, bytes + layout->bins * layout->count_size, layout->bins * sizeof *cache->lists);
    for (size_t bin = 0; bin < layout->bins; bin++)
        memcpy(&cache->counts[bin], bytes + bin * layout->count_size, layout->count_size);
    if (!layout->counts_room)
        return true;
    for (size_t bin = 0; bin < layout->bins; bin++)
        cache->capacity = VMS_MAX(cache->capacity, cache->counts[bin]);
    for (size_t bin = 0; bin < layout->bins; bin++)
        cache->counts[bin] = (uint16_t)(cache->capacity - cache->counts[bin]);
    return true;
}

static bool starts_arena(const struct vms_glibc_walk *walk, size_t index)
{
    const struct vms_heap_block *block = &walk->heap->blocks.items[index];
    uint64_t chunk = block->address - VMS_CHUNK_HEADER;
    if (chunk - walk->main_start < VMS_CHUNK_HEADER || chunk == walk->brk_heap.start)
        return true;
    if (chunk % VMS_THREAD_HEAP_SIZE > 2 * sizeof(struct vms_glibc_arena))
        return false;
    VMS_EACH(arena, &walk->arenas) {
        if (chunk - (*arena + vms_glibc_arena_size(walk)) < VMS_CHUNK_HEADER)
            return true;
    }
    return false;
}

/* The first block of an arena is its first thread's cache, where a version makes that before any other block. */
static bool is_known_by_place(struct block_filter *filter, size_t index, const struct cache *cache)
{
    if (!cache->counts_room && starts_arena(filter->walk, index))
        return true;
    if (!filter->has_searched_threads)
        vms_glibc_find_words_beside_arenas(filter->walk, &filter->named_by_threads);
    filter->has_searched_threads = true;
    return vms_map_get(&filter->named_by_threads, filter->blocks[index].address);
}

/* A cache is known by what it holds: counts that go with lists, and lists of which most start with a block of their
 * size. One bin may be caught in the middle of a change. An empty cache may be all zeros, as any block may. */
static bool is_cache(struct block_filter *filter, size_t index, const struct cache *cache)
{
    size_t lists = 0, sound = 0, odd = 0;
    for (size_t bin = 0; bin < CACHE_BINS; bin++) {
        uint64_t head = cache->lists[bin];
        if (head % VMS_CHUNK_HEADER)
            return false;
        lists += head != 0;
        odd += !cache->counts[bin] != !head;
        sound += cache->counts[bin] && block_of_bin(filter, head, bin);
    }
    return odd <= 1 && (2 * sound > lists || (cache->capacity && !lists) || is_known_by_place(filter, index, cache));
}

/* Since version 2.42 a thread makes its cache only when it needs one, so a heap may have none. But a list in a cache
 * ends with a null link, mixed with its address, and a key that is cleared when the block is given out again. */
static bool has_cached_block(struct block_filter *filter)
{
    for (const struct vms_heap_block *block = filter->blocks; block < filter->blocks + filter->count; block++) {
        uint64_t key;
        if (!filter->dropped[block - filter->blocks] && block->first_word == block->address >> LINK_SHIFT &&
            vms_glibc_read(filter->walk, block->address + sizeof key, &key, sizeof key) && key)
            return true;
    }
    return false;
}

void vms_glibc_drop_cached_blocks(struct vms_glibc_walk *walk)
{
    struct vms_heap *heap = walk->heap;
    if (!heap->blocks.count)
        return;
    VMS_AUTO_FREE bool *dropped = vms_alloc(heap->blocks.count, sizeof *dropped);
    struct block_filter filter = {walk, heap->blocks.items, heap->blocks.count, .dropped = dropped};
    VMS_EACH(arena, &walk->arenas)
        drop_fast_bins(&filter, *arena);
    for (size_t i = 0; i < filter.count; i++) {
        struct cache cache;
        if (!read_cache(walk, &filter.blocks[i], &cache) || !is_cache(&filter, i, &cache))
            continue;
        dropped[i] = true;
        walk->caches++;
        vms_spans_add(&heap->records, filter.blocks[i].address, filter.blocks[i].address + filter.blocks[i].size);
        for (size_t bin = 0; bin < CACHE_BINS; bin++)
            drop_list(&filter, cache.lists[bin], bin, 0, cache.counts[bin]);
    }
    vms_map_deinit(&filter.named_by_threads);
    heap->has_unknown_caches = !walk->caches && has_cached_block(&filter);
    heap->blocks.count = 0;
    for (size_t i = 0; i < filter.count; i++)
        if (!dropped[i])
            heap->blocks.items[heap->blocks.count++] = filter.blocks[i];
}
