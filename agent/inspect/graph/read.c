/* Copies out of a stopped process whatever may point to a block. */
#include "agent/inspect/graph/scan.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/units.h"

enum { WORD = sizeof(uint64_t), WINDOW_SIZE = 256 << 10, SMALLEST_PAGE = 4096, LARGEST_BARE_HEADER = 16 };
/* A packed field need hold only the bytes that an address uses. */
enum { USUAL_ADDRESS_BITS = 47, ADDRESS_BYTES = 6 };
enum { SLICE_BITS = 15, MOST_AREAS = 256, TERABYTE_BITS = 40, TERABYTES = 128 };
#define IN_EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* Rules out nearly all other data in two steps. The sixth byte of an address has one of a few values, which can be
 * sought in eight places at once. Then the address space is cut into slices, and each names the area that its blocks
 * lie in. Area 0 is empty. */
struct filter {
    uint64_t sixth_bytes[TERABYTES]; /* each in all eight bytes, less its top bit */
    size_t sixth_byte_count;
    uint64_t address_mask;
    int slice_shift;
    uint8_t area_of_slice[1 << SLICE_BITS];
    struct area {
        uint64_t lowest, extent;
    } areas[MOST_AREAS];
};

struct reading {
    struct vms_leak_scan *scan;
    const struct vms_scan_memory *memory;
    const struct vms_buffer *values; /* once set, these are read in place of the memory */
    struct filter filter;
    bool overdue;
    uint64_t window_start, window_size;
    uint8_t window[WINDOW_SIZE + 2 * WORD]; /* whole words are loaded, even at its end */
};

static void list_sixth_bytes(struct filter *filter)
{
    bool is_listed[TERABYTES] = {0};
    for (const struct area *area = filter->areas + 1; area < filter->areas + MOST_AREAS && area->extent; area++) {
        for (uint64_t at = area->lowest >> TERABYTE_BITS; at <= (area->lowest + area->extent) >> TERABYTE_BITS; at++) {
            if (!is_listed[at % TERABYTES])
                filter->sixth_bytes[filter->sixth_byte_count++] = IN_EACH_BYTE(at % TERABYTES);
            is_listed[at % TERABYTES] = true;
        }
    }
}

static void make_filter(struct filter *filter, const vms_spans *blocks)
{
    uint64_t highest = blocks->items[blocks->count - 1].end + VMS_SMALLEST_BLOCK, next_slice = 0;
    int bits = VMS_MAX(64 - __builtin_clzll(highest), USUAL_ADDRESS_BITS);
    filter->address_mask = (UINT64_C(1) << bits) - 1;
    filter->slice_shift = bits - SLICE_BITS;
    size_t area = 0;
    VMS_EACH(block, blocks) {
        uint64_t first_slice = block->start >> filter->slice_shift, reach = block->end + VMS_SMALLEST_BLOCK;
        if (first_slice >= next_slice && area < MOST_AREAS - 1)
            filter->areas[++area].lowest = block->start;
        filter->areas[area].extent = reach - filter->areas[area].lowest;
        for (next_slice = VMS_MAX(next_slice, first_slice); next_slice <= reach >> filter->slice_shift; next_slice++)
            filter->area_of_slice[next_slice] = (uint8_t)area;
    }
    list_sixth_bytes(filter);
}

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Low addresses, such as those in the heap of a program that is not position-independent, are spelt by many a run of
 * small numbers once tags and alignment are ignored. */
static bool is_doubtful(uint64_t word, uint64_t address, size_t offset)
{
    return offset % WORD ? address >> TERABYTE_BITS == 0 : word != address && address >> 32 == 0;
}

/* Sets the top bit of each byte that is not zero, and clears the other bits. */
static uint64_t nonzero_bytes(uint64_t word)
{
    return (((word & IN_EACH_BYTE(0x7f)) + IN_EACH_BYTE(0x7f)) | word) & IN_EACH_BYTE(0x80);
}

/* Of eight places from this one on, those where an address may start. No block lies in the lowest 64 KiB. */
static uint64_t likely_starts(const struct filter *filter, const uint8_t *bytes)
{
    uint64_t sixth_bytes = word_at(bytes + 5), differing = UINT64_MAX;
    for (size_t i = 0; i < filter->sixth_byte_count; i++)
        differing &= nonzero_bytes((sixth_bytes ^ filter->sixth_bytes[i]) & IN_EACH_BYTE(0x7f));
    return ~differing & nonzero_bytes(word_at(bytes + 2) | word_at(bytes + 3) | word_at(bytes + 4) | sixth_bytes);
}

/* Tries each place from `first` to `last` in the window, which starts at an aligned address. */
static void keep_pointers(struct reading *reading, size_t first, size_t last)
{
    const struct filter *filter = &reading->filter;
    for (size_t group = first; group <= last; group += WORD) {
        for (uint64_t starts = likely_starts(filter, reading->window + group); starts; starts &= starts - 1) {
            size_t at = group + (size_t)__builtin_ctzll(starts) / 8;
            uint64_t word = word_at(reading->window + at), address = word & filter->address_mask;
            const struct area *area = &filter->areas[filter->area_of_slice[address >> filter->slice_shift]];
            if (at <= last && address - area->lowest < area->extent)
                vms_vec_push(&reading->scan->words, is_doubtful(word, address, at) ? address | VMS_DOUBTFUL : address);
        }
    }
}

/* How many bytes from the address on the window has. */
static uint64_t held_from(const struct reading *reading, uint64_t address)
{
    uint64_t skipped = address - reading->window_start;
    return skipped < reading->window_size ? reading->window_size - skipped : 0;
}

static void move_window(struct reading *reading, uint64_t address, uint64_t limit)
{
    const struct vms_scan_memory *memory = reading->memory;
    uint64_t start = reading->window_start = address - address % WORD;
    reading->overdue = vms_monotonic_ns() > memory->deadline_ns;
    size_t size = (size_t)VMS_MIN(limit - start, WINDOW_SIZE);
    if (reading->values)
        memcpy(reading->window, reading->values->data + start, size);
    else
        size = vms_target_read(memory->target, start, reading->window, size);
    reading->window_size = size;
}

static void read_part(struct reading *reading, struct vms_address_span span, const struct vms_address_span *written)
{
    uint64_t at = VMS_MAX(span.start, written->start), end = VMS_MIN(span.end, written->end);
    while (at < end && end - at >= ADDRESS_BYTES && !reading->overdue) {
        if (held_from(reading, at) < VMS_MIN(end - at, WORD))
            move_window(reading, at, written->end);
        uint64_t held = VMS_MIN(held_from(reading, at), end - at);
        if (held >= ADDRESS_BYTES) {
            size_t first = (size_t)(at - reading->window_start);
            keep_pointers(reading, first, first + (size_t)held - ADDRESS_BYTES);
            at += held - ADDRESS_BYTES + 1;
        } else {
            uint64_t unreadable = at + held;
            at = unreadable + VMS_MIN(end - unreadable, SMALLEST_PAGE - unreadable % SMALLEST_PAGE);
            reading->scan->unreadable_bytes += at - unreadable;
        }
    }
}

/* Spans come in ascending order, and `place` follows them through the written memory. */
static void read_span(struct reading *reading, struct vms_address_span span, size_t *place)
{
    const vms_spans *written = reading->memory->written;
    while (*place < written->count && written->items[*place].end <= span.start)
        ++*place;
    for (size_t i = *place; i < written->count && written->items[i].start < span.end; i++)
        read_part(reading, span, &written->items[i]);
}

/* Of the block that has just been read. */
static bool is_bare_header(const struct reading *reading, struct vms_address_span block)
{
    static const uint8_t zeros[LARGEST_BARE_HEADER];
    uint64_t size = block.end - block.start;
    return size <= sizeof zeros && held_from(reading, block.start) >= size &&
           memcmp(reading->window + (block.start - reading->window_start), zeros, (size_t)size) == 0;
}

bool vms_leak_scan_read(struct vms_leak_scan *scan, const struct vms_scan_memory *memory, const vms_spans *roots,
                        const struct vms_buffer *values)
{
    size_t count = scan->blocks.count, place = 0;
    scan->first_word = vms_alloc(count + 1, sizeof *scan->first_word);
    scan->is_bare_header = vms_alloc(count + 1, sizeof *scan->is_bare_header);
    if (!count)
        return true;
    VMS_AUTO_FREE struct reading *reading = vms_alloc(1, sizeof *reading);
    reading->scan = scan;
    reading->memory = memory;
    make_filter(&reading->filter, &scan->blocks);
    for (size_t i = 0; i < count; i++) {
        read_span(reading, scan->blocks.items[i], &place);
        scan->first_word[i + 1] = scan->words.count;
        scan->is_bare_header[i] = is_bare_header(reading, scan->blocks.items[i]);
    }
    place = 0;
    VMS_EACH(root, roots)
        read_span(reading, *root, &place);

    struct vms_address_span all = {0, values->size};
    reading->values = values;
    reading->window_size = 0;
    read_part(reading, all, &all);
    return !reading->overdue;
}
