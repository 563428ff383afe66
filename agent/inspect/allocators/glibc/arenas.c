/* Finds the arenas, and the memory that each has. */
#include "agent/inspect/allocators/glibc/internal.h"

#include <string.h>

#include "common/base/map.h"

enum { MOST_ARENAS = 1 << 14, NONCONTIGUOUS = 2, ATTEMPTS = 16, SMALLEST_HEAP_HEADER = 32, LARGEST_HEAP_HEADER = 64 };
enum { FAST_FIELDS = offsetof(struct vms_glibc_arena, has_fast_chunks) };

/* What starts each heap of a thread's arena. */
struct heap_header {
    uint64_t arena, previous, size, accessible_size;
};

static uint64_t align_up(uint64_t address)
{
    return address + -address % VMS_CHUNK_HEADER;
}

/* How much earlier the fields from `top` on lie than in our structure. */
static size_t lacking_bytes(const struct vms_glibc_walk *walk)
{
    return walk->lacks_fast_bins ? offsetof(struct vms_glibc_arena, top) - FAST_FIELDS : 0;
}

size_t vms_glibc_arena_size(const struct vms_glibc_walk *walk)
{
    return sizeof(struct vms_glibc_arena) - lacking_bytes(walk);
}

bool vms_glibc_read_arena(struct vms_glibc_walk *walk, uint64_t address, struct vms_glibc_arena *arena)
{
    size_t size = vms_glibc_arena_size(walk), lacking = lacking_bytes(walk);
    char *fast_fields = (char *)arena + FAST_FIELDS;
    if (!vms_glibc_read(walk, address, arena, size))
        return false;
    memmove(fast_fields + lacking, fast_fields, size - FAST_FIELDS);
    memset(fast_fields, 0, lacking);
    return true;
}

/* An empty bin links to itself, as if it were the links of a chunk. */
static uint64_t empty_link(const struct vms_glibc_walk *walk, uint64_t arena, size_t bin)
{
    uint64_t bins = arena + offsetof(struct vms_glibc_arena, bins) - lacking_bytes(walk);
    return bins + bin * 2 * sizeof(uint64_t) - VMS_CHUNK_HEADER;
}

/* A thread's arena follows the header of its first heap. */
static bool may_be_thread_arena(uint64_t address)
{
    return address % VMS_THREAD_HEAP_SIZE >= SMALLEST_HEAP_HEADER &&
           address % VMS_THREAD_HEAP_SIZE <= LARGEST_HEAP_HEADER;
}

/* No link is ever null, and no size leads to the last bin. */
static bool has_bins(const struct vms_glibc_walk *walk, const struct vms_glibc_arena *arena, uint64_t address)
{
    for (size_t i = 0; i < VMS_BINS; i++)
        if (!arena->bins[i].first)
            return false;
    uint64_t unused = empty_link(walk, address, VMS_BINS - 1);
    return arena->bins[VMS_BINS - 1].first == unused && arena->bins[VMS_BINS - 1].last == unused;
}

/* Its bins, which name their own addresses, fix where its fields lie, and its heap's header fixes where it starts. */
static bool read_thread_arena(struct vms_glibc_walk *walk, uint64_t address, struct vms_glibc_arena *arena)
{
    uint64_t named;
    return may_be_thread_arena(address) && vms_glibc_read_arena(walk, address, arena) &&
           has_bins(walk, arena, address) &&
           vms_glibc_read(walk, address - address % VMS_THREAD_HEAP_SIZE, &named, sizeof named) && named == address;
}

/* The layouts differ only in where an arena starts. For the main arena, just the link that leads to it tells. */
static bool ring_leads_back(struct vms_glibc_walk *walk, uint64_t next, uint64_t main_arena)
{
    struct vms_glibc_arena arena;
    for (size_t i = 0; i < MOST_ARENAS && next != main_arena; i++, next = arena.next)
        if (!read_thread_arena(walk, next, &arena))
            return false;
    return next == main_arena;
}

/* Until the first call of malloc, the main arena is zeros but for its link to itself and its one thread. */
static bool is_main_arena(struct vms_glibc_walk *walk, const struct vms_glibc_arena *arena, uint64_t address)
{
    if (!arena->top)
        return arena->next == address && arena->attached_threads == 1 && !arena->system_bytes &&
               !arena->bins[0].first && !arena->bins[VMS_BINS - 1].last;
    /* A top is a chunk, or the first bin while the arena has no memory. */
    return (arena->top % VMS_CHUNK_HEADER == 0 || arena->top == empty_link(walk, address, 0)) &&
           has_bins(walk, arena, address) && ring_leads_back(walk, arena->next, address);
}

static uint64_t search_data(struct vms_glibc_walk *walk)
{
    size_t link = offsetof(struct vms_glibc_arena, next) - lacking_bytes(walk), size = vms_glibc_arena_size(walk);
    struct vms_glibc_arena arena;
    VMS_EACH(data, &walk->data) {
        uint64_t next;
        for (uint64_t at = align_up(data->start); at < data->end && data->end - at >= size; at += sizeof next) {
            if (!vms_glibc_read_ahead(walk, at + link, &next, sizeof next, data->end))
                break;
            if ((next == at || (next > VMS_THREAD_HEAP_SIZE && may_be_thread_arena(next))) &&
                vms_glibc_read_arena(walk, at, &arena) && is_main_arena(walk, &arena, at))
                return at;
        }
    }
    return 0;
}

uint64_t vms_glibc_find_main_arena(struct vms_glibc_walk *walk)
{
    uint64_t address = search_data(walk);
    walk->lacks_fast_bins = !address;
    return address ? address : search_data(walk);
}

/* The top chunk ends where the heap does, and the heap is as long as the arena says. */
static bool find_main_bounds(struct vms_glibc_walk *walk, const struct vms_glibc_arena *arena,
                             struct vms_glibc_segment *segment)
{
    struct vms_glibc_chunk top;
    if ((arena->flags & NONCONTIGUOUS) || !vms_glibc_read(walk, arena->top, &top, sizeof top))
        return false;
    uint64_t end = arena->top + (top.size & ~(uint64_t)VMS_CHUNK_FLAGS), start = end - arena->system_bytes;
    if (end % walk->page_size || start > arena->top || arena->top >= end || start < walk->brk_heap.start ||
        start >= walk->brk_heap.end)
        return false;
    walk->main_start = start;
    *segment = (struct vms_glibc_segment){align_up(start), end, false};
    return true;
}

/* With the tunable glibc.malloc.hugetlb=2, the main arena grows by mappings. Returns how many bytes they have. */
static uint64_t add_huge_segments(struct vms_glibc_walk *walk, uint64_t most_bytes)
{
    uint64_t found = 0;
    VMS_EACH(mapping, &walk->huge_mappings) {
        struct vms_glibc_chunk first;
        uint64_t size = mapping->end - mapping->start;
        if (size > most_bytes - found || !vms_page_is_touched(&walk->pages, mapping->start, mapping->end) ||
            !vms_glibc_read(walk, mapping->start, &first, sizeof first) || first.previous_size ||
            first.size > size + 1 || first.size % VMS_CHUNK_HEADER != VMS_CHUNK_PREVIOUS_IN_USE)
            continue;
        vms_vec_push(&walk->segments, (struct vms_glibc_segment){mapping->start, mapping->end, false});
        found += size;
    }
    return found;
}

void vms_glibc_add_main_segment(struct vms_glibc_walk *walk, uint64_t main_arena)
{
    const struct vms_address_span *brk_heap = &walk->brk_heap;
    struct vms_glibc_segment segment = {align_up(brk_heap->start), brk_heap->end, false};
    struct vms_glibc_arena arena = {0};
    /* A busy program moves its top between our two reads. */
    for (int i = 0; i < ATTEMPTS && vms_glibc_read_arena(walk, main_arena, &arena); i++)
        if (find_main_bounds(walk, &arena, &segment))
            break;
    uint64_t size = segment.start < segment.end ? segment.end - segment.start : 0;
    walk->is_set_up = arena.top != 0;
    walk->heap->system_bytes += arena.system_bytes;
    uint64_t elsewhere = walk->main_start ? 0 : arena.system_bytes - VMS_MIN(arena.system_bytes, size);
    walk->heap->unwalked_bytes += elsewhere - (arena.flags & NONCONTIGUOUS ? add_huge_segments(walk, elsewhere) : 0);
    if (size && arena.system_bytes)
        vms_vec_push(&walk->segments, segment);
}

static bool is_heap_header(const struct heap_header *header, uint64_t address, uint64_t page_size)
{
    return address % VMS_THREAD_HEAP_SIZE == 0 && may_be_thread_arena(header->arena) && header->size &&
           header->size % page_size == 0 && header->accessible_size % page_size == 0 &&
           header->accessible_size <= VMS_THREAD_HEAP_SIZE && header->size <= VMS_THREAD_HEAP_SIZE &&
           header->previous % VMS_THREAD_HEAP_SIZE == 0;
}

bool vms_glibc_starts_thread_heap(struct vms_target *target, uint64_t address)
{
    struct heap_header header;
    return vms_target_read(target, address, &header, sizeof header) == sizeof header &&
           is_heap_header(&header, address, target->page_size);
}

/* The top is in the newest heap, and each heap names the one before. */
static void add_thread_segments(struct vms_glibc_walk *walk, uint64_t address, const struct vms_glibc_arena *arena,
                                struct vms_map *seen)
{
    uint64_t header_size = address % VMS_THREAD_HEAP_SIZE, found = 0;
    struct heap_header header = {.previous = arena->top - arena->top % VMS_THREAD_HEAP_SIZE};
    for (uint64_t heap; (heap = header.previous) && !(*vms_map_at(seen, heap))++; found += header.size) {
        if (!vms_glibc_read(walk, heap, &header, sizeof header) || header.arena != address ||
            !is_heap_header(&header, heap, walk->page_size))
            break;
        uint64_t start = heap + header_size == address ? address + vms_glibc_arena_size(walk) : heap + header_size;
        vms_vec_push(&walk->segments, (struct vms_glibc_segment){align_up(start), heap + header.size, true});
    }
    walk->heap->system_bytes += VMS_MAX(found, arena->system_bytes);
    walk->heap->unwalked_bytes += arena->system_bytes - VMS_MIN(arena->system_bytes, found);
}

static int by_start(const void *first, const void *second)
{
    const struct vms_glibc_segment *a = first, *b = second;
    return VMS_COMPARE(a->start, b->start);
}

void vms_glibc_find_segments(struct vms_glibc_walk *walk, uint64_t main_arena)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map seen = {0};
    struct vms_glibc_arena arena;
    for (uint64_t at = main_arena; walk->arenas.count < MOST_ARENAS && !(*vms_map_at(&seen, at))++; at = arena.next) {
        if ((at != main_arena && !may_be_thread_arena(at)) || !vms_glibc_read_arena(walk, at, &arena))
            break;
        vms_vec_push(&walk->arenas, at);
        vms_spans_add(&walk->heap->records, at, at + vms_glibc_arena_size(walk));
        if (at == main_arena)
            vms_glibc_add_main_segment(walk, at);
        else
            add_thread_segments(walk, at, &arena, &seen);
    }
    vms_vec_sort(&walk->segments, by_start);
    for (size_t i = 1; i < walk->segments.count; i++) {
        struct vms_glibc_segment *before = &walk->segments.items[i - 1];
        before->end = VMS_MIN(before->end, walk->segments.items[i].start);
    }
}
