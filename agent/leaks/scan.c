#include "agent/leaks/scan.h"

#include "common/base/memory.h"
#include "common/base/units.h"

enum { WORD = sizeof(uint64_t), WINDOW_SIZE = 256 << 10, SMALLEST_PAGE = 4096, NEARBY_BLOCKS = 32 };
#define NO_BLOCK SIZE_MAX

struct reading {
    struct vms_leak_scan *scan;
    const struct vms_scan_memory *memory;
    uint64_t lowest, extent; /* of the heap */
    uint64_t *window, window_start, window_size;
    bool overdue;
};

void vms_leak_scan_add_block(struct vms_leak_scan *scan, uint64_t address, uint64_t size)
{
    uint64_t end;
    if (!__builtin_add_overflow(address, VMS_MAX(size, 1), &end))
        vms_vec_push(&scan->blocks, (struct vms_address_span){address, end});
}

static int by_start(const void *first, const void *second)
{
    const struct vms_address_span *a = first, *b = second;
    return VMS_COMPARE(a->start, b->start);
}

void vms_leak_scan_sort(struct vms_leak_scan *scan)
{
    struct vms_address_span *blocks = scan->blocks.items;
    for (size_t i = 1; i < scan->blocks.count; i++) {
        if (blocks[i].start < blocks[i - 1].start) {
            vms_vec_sort(&scan->blocks, by_start);
            break;
        }
    }
    /* The target has a say in this list, and blocks that overlap would have the same memory read again and again. */
    for (size_t i = 1; i < scan->blocks.count; i++)
        blocks[i - 1].end = VMS_MIN(blocks[i - 1].end, blocks[i].start);
}

/* The address is aligned, and at least a word before the limit. */
static bool move_window(struct reading *reading, uint64_t address, uint64_t limit)
{
    const struct vms_scan_memory *memory = reading->memory;
    reading->overdue = vms_monotonic_ns() > memory->deadline_ns;
    reading->window_start = address;
    reading->window_size =
        memory->read(memory->context, address, reading->window, (size_t)VMS_MIN(limit - address, WINDOW_SIZE));
    return reading->window_size >= WORD;
}

static void keep_pointers(struct reading *reading, const uint64_t *words, size_t count)
{
    struct vms_leak_scan *scan = reading->scan;
    vms_vec_reserve(&scan->words, scan->words.count + count);
    uint64_t *next = scan->words.items + scan->words.count, address_bits = ~reading->memory->spare_bits;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = *next = words[i] & address_bits;
        next += word - reading->lowest < reading->extent;
    }
    scan->words.count = (size_t)(next - scan->words.items);
}

static void read_part(struct reading *reading, struct vms_address_span span, const struct vms_address_span *written)
{
    uint64_t at = VMS_MAX(span.start, written->start), end = VMS_MIN(span.end, written->end) / WORD * WORD;
    if (at >= end)
        return;
    for (at += -at % WORD; at < end && !reading->overdue;) {
        uint64_t skipped = at - reading->window_start, size;
        if (skipped < reading->window_size / WORD * WORD) {
            size = VMS_MIN(end - at, (reading->window_size - skipped) / WORD * WORD);
            keep_pointers(reading, reading->window + skipped / WORD, (size_t)size / WORD);
            at += size;
        } else if (!move_window(reading, at, written->end)) {
            size = VMS_MIN(end - at, SMALLEST_PAGE - at % SMALLEST_PAGE);
            reading->scan->unreadable_bytes += size;
            at += size;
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

bool vms_leak_scan_read(struct vms_leak_scan *scan, const struct vms_scan_memory *memory, const vms_spans *roots)
{
    size_t count = scan->blocks.count, place = 0;
    scan->first_word = vms_alloc(count + 1, sizeof *scan->first_word);
    if (!count)
        return true;
    VMS_AUTO_FREE uint64_t *window = vms_alloc(1, WINDOW_SIZE);
    uint64_t lowest = scan->blocks.items[0].start;
    struct reading reading = {scan, memory, lowest, scan->blocks.items[count - 1].end - lowest, .window = window};
    for (size_t i = 0; i < count; i++) {
        read_span(&reading, scan->blocks.items[i], &place);
        scan->first_word[i + 1] = scan->words.count;
    }
    place = 0;
    VMS_EACH(root, roots)
        read_span(&reading, *root, &place);
    return !reading.overdue;
}

void vms_leak_scan_add_root_word(struct vms_leak_scan *scan, uint64_t word)
{
    vms_vec_push(&scan->words, word);
}

/* Most pointers lead to a block near their own, which saves a search through the whole heap. */
static size_t block_at(const vms_spans *blocks, uint64_t address, size_t near)
{
    size_t first = near - VMS_MIN(near, NEARBY_BLOCKS), end = VMS_MIN(near + NEARBY_BLOCKS, blocks->count);
    if (first >= end || address < blocks->items[first].start || address >= blocks->items[end - 1].end) {
        first = 0;
        end = blocks->count;
    }
    if (!end)
        return NO_BLOCK;
    size_t index = first + vms_spans_seek(&(vms_spans){blocks->items + first, end - first, 0}, address);
    return index < end && blocks->items[index].start <= address ? index : NO_BLOCK;
}

/* Marks all that `origin` leads to and that is unmarked, or was taken for lost. The roots are the block after the last.
 */
static void spread(struct vms_leak_scan *scan, size_t origin, Vms__LeakState state)
{
    VMS_AUTO_VEC VMS_VEC(size_t) pending = {0};
    for (size_t block = origin;; block = pending.items[--pending.count]) {
        size_t end = block < scan->blocks.count ? scan->first_word[block + 1] : scan->words.count, near = block;
        for (size_t i = scan->first_word[block]; i < end; i++) {
            size_t found = block_at(&scan->blocks, scan->words.items[i], near);
            if (found == NO_BLOCK || found == origin)
                continue;
            near = found;
            uint8_t before = scan->states[found];
            if (before == VMS__LEAK_STATE__NOT_SCANNED)
                vms_vec_push(&pending, found);
            if (before == VMS__LEAK_STATE__NOT_SCANNED || before == VMS__LEAK_STATE__LOST)
                scan->states[found] = (uint8_t)state;
        }
        if (!pending.count)
            return;
    }
}

void vms_leak_scan_mark(struct vms_leak_scan *scan)
{
    scan->states = vms_alloc(scan->blocks.count + 1, sizeof *scan->states);
    spread(scan, scan->blocks.count, VMS__LEAK_STATE__REACHABLE);
    for (size_t i = 0; i < scan->blocks.count; i++) {
        if (scan->states[i] != VMS__LEAK_STATE__NOT_SCANNED)
            continue;
        scan->states[i] = VMS__LEAK_STATE__LOST;
        spread(scan, i, VMS__LEAK_STATE__INDIRECTLY_LOST);
    }
    vms_vec_deinit(&scan->words);
}

Vms__LeakState vms_leak_scan_state(const struct vms_leak_scan *scan, uint64_t address, size_t *hint)
{
    size_t index = scan->states ? block_at(&scan->blocks, address, *hint) : NO_BLOCK;
    if (index == NO_BLOCK)
        return VMS__LEAK_STATE__NOT_SCANNED;
    *hint = index;
    return (Vms__LeakState)scan->states[index];
}

void vms_leak_scan_deinit(struct vms_leak_scan *scan)
{
    vms_vec_deinit(&scan->blocks);
    vms_vec_deinit(&scan->words);
    free(scan->first_word);
    free(scan->states);
    *scan = (struct vms_leak_scan){0};
}
