/* Large blocks have a mapping each, and no list holds them. They are known by the header on their first page. */
#include "agent/inspect/allocators/glibc/internal.h"

#include <string.h>

#include "common/base/units.h"

/* The middle of the allocator's parameters, whose start differs between versions. */
struct mapping_counts {
    uint32_t count, limit, highest_count, threshold_is_fixed;
};

struct parameters {
    uint32_t numbers[6]; /* they end with the counts, and since version 2.35 with padding after those */
    uint64_t mapped_bytes, most_mapped_bytes, main_start;
};

static bool has_counts_at(const struct parameters *parameters, size_t index, uint64_t page_size)
{
    struct mapping_counts counts;
    memcpy(&counts, parameters->numbers + index, sizeof counts);
    return counts.count <= counts.highest_count && counts.count <= parameters->mapped_bytes / page_size &&
           !counts.count == !parameters->mapped_bytes && counts.threshold_is_fixed <= 1 &&
           (counts.limit || counts.threshold_is_fixed);
}

/* The main arena's start marks them. Since version 2.42 that arena stays empty in a program whose blocks are all large,
 * and then the counts alone do. */
static bool are_parameters(const struct vms_glibc_walk *walk, const struct parameters *found)
{
    uint64_t page = walk->page_size;
    return found->main_start == walk->main_start && (found->main_start || found->mapped_bytes) &&
           found->mapped_bytes <= found->most_mapped_bytes &&
           (found->mapped_bytes | found->most_mapped_bytes) % page == 0 &&
           (has_counts_at(found, 2, page) || (has_counts_at(found, 1, page) && !found->numbers[5]));
}

/* Where the allocator counts the bytes of its mapped chunks, or 0. */
static uint64_t find_counter(struct vms_glibc_walk *walk)
{
    struct parameters parameters;
    if (!walk->main_start && (walk->heap->system_bytes || !walk->is_set_up))
        return 0;
    VMS_EACH(data, &walk->data) {
        for (uint64_t at = data->start; vms_glibc_read_ahead(walk, at, &parameters, sizeof parameters, data->end);
             at += sizeof(uint64_t)) {
            if (are_parameters(walk, &parameters))
                return at + offsetof(struct parameters, mapped_bytes);
        }
    }
    return 0;
}

static uint64_t mapped_bytes(struct vms_glibc_walk *walk, uint64_t counter)
{
    uint64_t bytes;
    return counter && vms_glibc_read(walk, counter, &bytes, sizeof bytes) ? bytes : VMS_UNKNOWN;
}

/* How far into its mapping a chunk starts. Since version 2.43 the lowest bit marks huge pages. */
static uint64_t lead_of(const struct vms_glibc_chunk *chunk)
{
    return chunk->previous_size & ~UINT64_C(1);
}

/* The size of the whole mapping of the chunk at that address, or 0 if it is no mapped chunk. Since version 2.43 the
 * chunk leaves room for a header after it. */
static uint64_t mapping_size(const struct vms_glibc_chunk *chunk, uint64_t address, uint64_t page_size)
{
    uint64_t lead = lead_of(chunk), size = lead + chunk->size - VMS_CHUNK_MAPPED;
    if (size % page_size)
        size += VMS_CHUNK_HEADER;
    bool is_mapped = chunk->size % VMS_CHUNK_HEADER == VMS_CHUNK_MAPPED && chunk->size > VMS_SMALLEST_CHUNK &&
                     lead < size && size % page_size == 0 && (address - lead) % page_size == 0;
    return is_mapped ? size : 0;
}

bool vms_glibc_is_mapped_block(struct vms_target *target, uint64_t address)
{
    struct vms_glibc_chunk chunk;
    address -= VMS_CHUNK_HEADER;
    return vms_target_read(target, address, &chunk, sizeof chunk) == sizeof chunk &&
           mapping_size(&chunk, address, target->page_size);
}

/* memalign leaves the mapping's header as it is, and writes a second one before the aligned address. */
static uint64_t find_lead(struct vms_glibc_walk *walk, uint64_t start, uint64_t size)
{
    for (uint64_t alignment = VMS_SMALLEST_CHUNK; alignment && alignment < size; alignment *= 2) {
        uint64_t lead = -(start + VMS_CHUNK_HEADER) % alignment;
        struct vms_glibc_chunk chunk;
        if (lead && lead < size && vms_glibc_read_ahead(walk, start + lead, &chunk, sizeof chunk, start + size) &&
            lead_of(&chunk) == lead && mapping_size(&chunk, start + lead, walk->page_size))
            return lead;
    }
    return 0;
}

/* Returns the size of the mapping that starts on this page, or 0. */
static uint64_t add_block_at(struct vms_glibc_walk *walk, uint64_t start, uint64_t limit, vms_heap_blocks *blocks)
{
    struct vms_glibc_chunk chunk;
    uint64_t page = walk->page_size, first_word = 0;
    if (!vms_glibc_read(walk, start, &chunk, sizeof chunk) || lead_of(&chunk))
        return 0;
    uint64_t size = mapping_size(&chunk, start, page),
             lead = size && size <= limit - start ? find_lead(walk, start, size) : 0;
    if (lead && vms_glibc_read(walk, start + lead, &chunk, sizeof chunk))
        size = mapping_size(&chunk, start + lead, page); /* realloc updates only the second header */
    if (size <= lead + VMS_CHUNK_HEADER || size > limit - start)
        return 0;
    uint64_t address = start + lead + VMS_CHUNK_HEADER;
    bool has_room_after = lead + chunk.size < size;
    uint64_t end = start + size - (has_room_after ? VMS_CHUNK_OVERHEAD : 0);
    vms_glibc_read(walk, address, &first_word, sizeof first_word);
    vms_vec_push(blocks, (struct vms_heap_block){address, end - address, first_word});
    return size;
}

/* Stops once it has found `wanted` bytes, since the rest may be a large heap of another kind. */
static uint64_t search(struct vms_glibc_walk *walk, const vms_spans *places, uint64_t wanted)
{
    VMS_AUTO_VEC vms_heap_blocks blocks = {0};
    uint64_t found = 0;
    VMS_EACH(place, places) {
        for (uint64_t at = place->start + -place->start % walk->page_size;
             found != wanted && walk->bytes_left && at >= place->start && at < place->end &&
             (at = vms_next_touched_page(&walk->pages, at, place->end)) < place->end;) {
            uint64_t size = add_block_at(walk, at, place->end, &blocks);
            found += size;
            at += size ? size : walk->page_size;
        }
    }
    vms_heap_blocks_merge(&walk->heap->blocks, &blocks);
    return found;
}

void vms_glibc_add_mapped_blocks(struct vms_glibc_walk *walk)
{
    uint64_t counter = find_counter(walk);
    if (!counter && !walk->heap->system_bytes)
        return;
    VMS_AUTO_VEC vms_spans places = {0};
    VMS_AUTO_VEC vms_spans taken = {0};
    VMS_EACH(span, &walk->anonymous)
        vms_vec_push(&places, *span);
    vms_spans_add(&taken, walk->brk_heap.start, walk->brk_heap.end);
    VMS_EACH(segment, &walk->segments)
        vms_spans_add(&taken, segment->start - segment->start % walk->page_size, segment->end);
    vms_spans_tidy(&taken);
    vms_spans_remove(&places, &taken);

    uint64_t before = mapped_bytes(walk, counter), found = search(walk, &places, before);
    uint64_t after = mapped_bytes(walk, counter), expected = VMS_MIN(before, after);
    uint64_t lacking = expected != VMS_UNKNOWN && expected > found ? expected - found : 0;
    if (counter)
        vms_spans_add(&walk->heap->records, counter, counter + sizeof before);
    walk->has_counted_mappings = counter != 0;
    walk->heap->system_bytes += found + lacking;
    walk->heap->unwalked_bytes += lacking;
}
