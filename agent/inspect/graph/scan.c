#include "agent/inspect/graph/scan.h"

#include "common/base/memory.h"

enum { NEARBY_BLOCKS = 32, SMALLEST_PAGE = 4096, BLOCK_ALIGNMENT = 16, USUAL_HEADER = 16 };
#define HIGHEST_ADDRESS (UINT64_C(1) << 62)

void vms_leak_scan_add_block(struct vms_leak_scan *scan, uint64_t address, uint64_t size)
{
    if (address < HIGHEST_ADDRESS && size < HIGHEST_ADDRESS - address)
        vms_vec_push(&scan->blocks, (struct vms_address_span){address, address + VMS_MAX(size, 1)});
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

/* The first block that ends after the address, or the count. Most pointers lead to a block near their own, which saves
 * a search through the whole heap. */
static size_t seek_block(const vms_spans *blocks, uint64_t address, size_t near)
{
    size_t first = near - VMS_MIN(near, NEARBY_BLOCKS), end = VMS_MIN(near + NEARBY_BLOCKS, blocks->count);
    if (first >= end || address < blocks->items[first].start || address >= blocks->items[end - 1].end)
        return vms_spans_seek(blocks, address);
    return first + vms_spans_seek(&(vms_spans){blocks->items + first, end - first, 0}, address);
}

static bool starts_by(const vms_spans *blocks, size_t index, uint64_t address)
{
    return index < blocks->count && blocks->items[index].start <= address;
}

/* Whether an address from the block's end on refers to it, as the address of an empty array after a header does. It
 * does not where it is more likely that of whatever comes next. */
static bool is_just_past(const struct vms_leak_scan *scan, size_t index, uint64_t address, size_t holder,
                         bool is_repeated)
{
    const struct vms_address_span *block = &scan->blocks.items[index];
    uint64_t size = block->end - block->start;
    if (address - block->start < VMS_SMALLEST_BLOCK)
        return true;
    if (address != block->end || (size >= SMALLEST_PAGE && address % SMALLEST_PAGE == 0))
        return false;
    if (scan->blocks_may_adjoin)
        return scan->is_bare_header[index] || (size > VMS_SMALLEST_BLOCK && address % BLOCK_ALIGNMENT);
    /* The next block may still hold two links to its own header, from when it was free. */
    return !is_repeated || holder != index + 1 || holder == scan->blocks.count ||
           address + USUAL_HEADER != block[1].start;
}

static bool is_mere_number(const struct vms_address_span *block, uint64_t word)
{
    return (word & VMS_DOUBTFUL) && (word & ~VMS_DOUBTFUL) - block->start > USUAL_HEADER;
}

struct spreading {
    struct vms_leak_scan *scan;
    size_t origin;
    Vms__LeakState state;
    VMS_VEC(size_t) pending;
};

static void reach(struct spreading *spreading, size_t block, uint64_t word)
{
    if (block == spreading->origin || is_mere_number(&spreading->scan->blocks.items[block], word))
        return;
    uint8_t *state = &spreading->scan->states[block];
    if (*state == VMS__LEAK_STATE__NOT_SCANNED)
        vms_vec_push(&spreading->pending, block);
    if (*state == VMS__LEAK_STATE__NOT_SCANNED || *state == VMS__LEAK_STATE__LOST)
        *state = (uint8_t)spreading->state;
}

static void follow_words(struct spreading *spreading, size_t holder)
{
    const struct vms_leak_scan *scan = spreading->scan;
    size_t end = holder < scan->blocks.count ? scan->first_word[holder + 1] : scan->words.count, near = holder;
    const uint64_t *words = scan->words.items;
    for (size_t first = scan->first_word[holder], i = first; i < end; i++) {
        uint64_t word = words[i], address = word & ~VMS_DOUBTFUL;
        near = seek_block(&scan->blocks, address, near);
        if (starts_by(&scan->blocks, near, address))
            reach(spreading, near, word);
        bool is_repeated = (i > first && words[i - 1] == word) || (i + 1 < end && words[i + 1] == word);
        if (near && is_just_past(scan, near - 1, address, holder, is_repeated))
            reach(spreading, near - 1, word);
    }
}

/* Marks all that `origin` leads to and that is unmarked, or was taken for lost. The roots are the block after the last.
 */
static void spread(struct vms_leak_scan *scan, size_t origin, Vms__LeakState state)
{
    struct spreading spreading = {scan, origin, state, {0}};
    follow_words(&spreading, origin);
    while (spreading.pending.count)
        follow_words(&spreading, spreading.pending.items[--spreading.pending.count]);
    vms_vec_deinit(&spreading.pending);
}

bool vms_leak_scan_mark(struct vms_leak_scan *scan)
{
    bool any_lost = false;
    scan->states = vms_alloc(scan->blocks.count + 1, sizeof *scan->states);
    spread(scan, scan->blocks.count, VMS__LEAK_STATE__REACHABLE);
    for (size_t i = 0; i < scan->blocks.count; i++) {
        if (scan->states[i] != VMS__LEAK_STATE__NOT_SCANNED)
            continue;
        any_lost = true;
        scan->states[i] = VMS__LEAK_STATE__LOST;
        spread(scan, i, VMS__LEAK_STATE__INDIRECTLY_LOST);
    }
    vms_vec_deinit(&scan->words);
    return any_lost;
}

Vms__LeakState vms_leak_scan_state(const struct vms_leak_scan *scan, uint64_t address, size_t *hint)
{
    size_t index = seek_block(&scan->blocks, address, *hint);
    if (!scan->states || !starts_by(&scan->blocks, index, address))
        return VMS__LEAK_STATE__NOT_SCANNED;
    *hint = index;
    return (Vms__LeakState)scan->states[index];
}

void vms_leak_scan_deinit(struct vms_leak_scan *scan)
{
    vms_vec_deinit(&scan->blocks);
    vms_vec_deinit(&scan->words);
    free(scan->first_word);
    free(scan->is_bare_header);
    free(scan->states);
    *scan = (struct vms_leak_scan){0};
}
