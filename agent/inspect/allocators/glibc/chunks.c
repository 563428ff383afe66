/* Steps from chunk to chunk through one segment. Whether a chunk is in use is a flag of the next one. */
#include "agent/inspect/allocators/glibc/internal.h"

/* So many sound chunks in a row are taken for the heap's, and not for a block's contents. */
enum { CONVINCING_RUN = 8, REREADS = 3, FENCE_SIZE = 2 * VMS_CHUNK_HEADER };

struct header {
    struct vms_glibc_chunk chunk;
    uint64_t first_word;
};

/* A fence ends the main arena's chunks where the program has taken the memory after them with sbrk. */
enum chunk_kind { IN_USE, FREE, FENCE, LAST, INVALID };

static uint64_t size_of(const struct header *header)
{
    return header->chunk.size & ~(uint64_t)VMS_CHUNK_FLAGS;
}

static bool read_header(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment, uint64_t address,
                        struct header *header)
{
    header->first_word = 0;
    size_t size = segment->end - address < sizeof *header ? sizeof header->chunk : sizeof *header;
    return vms_glibc_read_ahead(walk, address, header, size, segment->end);
}

/* Also reads the next header, unless the chunk is the last or its size is nonsense. */
static enum chunk_kind classify(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment, uint64_t address,
                                const struct header *header, struct header *next)
{
    uint64_t size = size_of(header), room = segment->end - address, flags = header->chunk.size;
    if (size < VMS_CHUNK_HEADER || size % VMS_CHUNK_HEADER || (flags & VMS_CHUNK_MAPPED) ||
        ((flags & VMS_CHUNK_IN_THREAD_ARENA) && !segment->in_thread_arena))
        return INVALID;
    /* The heap may have grown or shrunk since it was measured, and its top with it. */
    bool may_be_top = (address + size) % walk->page_size == 0 && size >> 32 <= room >> 32 &&
                      (flags & VMS_CHUNK_FLAGS) == VMS_CHUNK_PREVIOUS_IN_USE;
    if (size > room - VMS_CHUNK_HEADER || !read_header(walk, segment, address + size, next))
        return may_be_top || size == room ? LAST : INVALID;
    /* A heap that is no longer its arena's newest ends with a stub and a header of no size. */
    if (!size_of(next) && room - size <= VMS_SMALLEST_CHUNK && size <= VMS_SMALLEST_CHUNK)
        return LAST;
    if (size < VMS_SMALLEST_CHUNK) { /* two such posts end a page, after what is left of the former top */
        if (segment->in_thread_arena || size_of(next) != VMS_CHUNK_HEADER)
            return INVALID;
        return (address + FENCE_SIZE) % walk->page_size ? FREE : FENCE;
    }
    if (!size_of(next))
        return may_be_top ? LAST : INVALID;
    if (!(next->chunk.size & VMS_CHUNK_PREVIOUS_IN_USE))
        return next->chunk.previous_size == size ? FREE : INVALID;
    return IN_USE;
}

static bool starts_sound_run(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment, uint64_t address,
                             struct header header)
{
    for (int i = 0; i < CONVINCING_RUN; i++) {
        struct header next;
        enum chunk_kind kind = classify(walk, segment, address, &header, &next);
        if (kind == LAST)
            return size_of(&header) + VMS_SMALLEST_CHUNK - (segment->end - address) <= VMS_SMALLEST_CHUNK;
        if (kind == INVALID || kind == FENCE)
            return kind == FENCE;
        address += size_of(&header);
        header = next;
    }
    return true;
}

/* The first place from `address` on where the walk can go on, or the segment's end. Its chunk must have `flags`. */
static uint64_t resynchronize(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment, uint64_t address,
                              uint64_t flags, struct header *header)
{
    for (; address < segment->end; address += VMS_CHUNK_HEADER) {
        if (address % walk->page_size == 0)
            address = vms_next_touched_page(&walk->pages, address, segment->end);
        if (segment->end - address < VMS_SMALLEST_CHUNK || !read_header(walk, segment, address, header))
            break;
        if ((header->chunk.size & flags) == flags && starts_sound_run(walk, segment, address, *header))
            return address;
    }
    return segment->end;
}

/* Returns where the arena's chunks go on. The first of them has no free chunk before it. */
static uint64_t skip_foreign_memory(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment,
                                    uint64_t start, struct header *header)
{
    uint64_t end = resynchronize(walk, segment, start, VMS_CHUNK_PREVIOUS_IN_USE, header);
    vms_spans_add(&walk->foreign, start, end);
    if (end == segment->end) /* at least the top should have followed */
        walk->heap->unwalked_bytes += end - start;
    else
        walk->heap->system_bytes -= VMS_MIN(walk->heap->system_bytes, end - start);
    return end;
}

void vms_glibc_walk_chunks(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment,
                           struct vms_address_span part)
{
    struct header header = {0}, next;
    uint64_t address = part.start;
    if (address >= segment->end || segment->end - address < VMS_SMALLEST_CHUNK)
        return;
    read_header(walk, segment, address, &header);
    for (int rereads = 0; address < part.end;) {
        enum chunk_kind kind = classify(walk, segment, address, &header, &next);
        if (kind == LAST)
            return;
        if (kind == FENCE) {
            address = skip_foreign_memory(walk, segment, address + FENCE_SIZE, &header);
        } else if (kind != INVALID) {
            if (kind == IN_USE)
                vms_vec_push(&walk->heap->blocks,
                             (struct vms_heap_block){address + VMS_CHUNK_HEADER, size_of(&header) - VMS_CHUNK_OVERHEAD,
                                                     header.first_word});
            address += size_of(&header);
            header = next;
            rereads = 0;
        } else if (rereads++ < REREADS) { /* it may have been caught in the middle of a change */
            walk->window_size = 0;
            read_header(walk, segment, address, &header);
        } else {
            uint64_t resumed = resynchronize(walk, segment, address + VMS_CHUNK_HEADER, 0, &header);
            walk->heap->unwalked_bytes += resumed - address;
            address = resumed;
        }
    }
}
