/* Sorting takes linear time: one pass over the records counts the blocks in each span of addresses, a second copies
 * each to its span's place, and each span is then sorted within the processor's cache. */
#include "agent/sources/recorder/table_copy.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/sources/recorder/lease.h"
#include "common/base/map.h"
#include "common/base/units.h"

enum { DIGIT_BITS = 10, SPAN_BITS = 2 * DIGIT_BITS, FEW_BLOCKS = 64, RENEW_EVERY = 1 << 14, ATTEMPTS = 6 };

#define FIRST_PATIENCE_NS (100 * VMS_MILLISECOND)

struct span {
    uint64_t number;
    size_t count, start, filled;
};

struct reading {
    struct vms_table_copy *table_copy;
    struct vms_table_view *view;
    struct vms_lease lease;
    VMS_VEC(struct span) spans;
    struct vms_map span_places; /* a span's index, plus 1 */
    struct span *last_span;
    const char *fault; /* corruption, unless the lease turns out to have been lost */
};

static void reading_deinit(struct reading *reading)
{
    vms_vec_deinit(&reading->spans);
    vms_map_deinit(&reading->span_places);
}

static bool was_live(uint32_t life, uint32_t epoch)
{
    bool this_epoch = life >> VMS_LIFE_EPOCH_SHIFT == epoch;
    return life & (this_epoch ? VMS_LIFE_RETIRED : VMS_LIFE_LIVE);
}

static struct span *find_span(struct reading *reading, uint64_t number)
{
    uint64_t *index = vms_map_at(&reading->span_places, number);
    if (!*index) {
        vms_vec_push(&reading->spans, (struct span){.number = number});
        *index = reading->spans.count;
    }
    return reading->last_span = &reading->spans.items[*index - 1];
}

static inline struct span *span_of(struct reading *reading, uint64_t place)
{
    uint64_t number = (place & VMS_TABLE_ADDRESS_MASK) >> SPAN_BITS;
    return reading->last_span && reading->last_span->number == number ? reading->last_span : find_span(reading, number);
}

static void count_block(struct reading *reading, const volatile struct vms_table_block *record, uint32_t life)
{
    if (!(life & VMS_LIFE_MAPPING))
        span_of(reading, record->place)->count++;
}

static void copy_block(struct reading *reading, const volatile struct vms_table_block *record, uint32_t life)
{
    uint64_t place = record->place;
    uint32_t stack = record->stack, thread = record->thread;
    struct vms_live_block block = {
        place, record->size_low, stack, record->tick, thread & (INT32_MAX >> 1), life & VMS_LIFE_MOVING, false};
    struct span *span = life & VMS_LIFE_MAPPING ? NULL : span_of(reading, place);
    if (span && span->filled == span->count)
        reading->fault = "its records change while they are held";
    else if (stack && stack >= reading->view->areas[VMS_AREA_STACKS].count)
        reading->fault = "a block has an unknown stack";
    else if (thread && thread >= reading->table_copy->threads.count)
        reading->fault = "a block has an unknown thread";
    else if (span)
        reading->table_copy->blocks.items[span->start + span->filled++] = block;
    else
        vms_vec_push(&reading->table_copy->mappings, block);
}

static inline void scan(struct reading *reading,
                        void (*visit)(struct reading *, const volatile struct vms_table_block *, uint32_t))
{
    const struct vms_table_block *records = reading->view->areas[VMS_AREA_BLOCKS].items;
    uint32_t count = reading->view->areas[VMS_AREA_BLOCKS].count, epoch = reading->lease.epoch;
    for (uint32_t i = 1; i < count && !reading->fault; i++) {
        if (i % RENEW_EVERY == 0 && !vms_lease_renew(&reading->lease))
            reading->fault = "its lease is overwritten";
        uint32_t life = atomic_load_explicit(&records[i].life, memory_order_acquire);
        if (was_live(life, epoch))
            visit(reading, &records[i], life);
    }
}

static int compare_spans(const void *a, const void *b)
{
    return VMS_COMPARE(((const struct span *)a)->number, ((const struct span *)b)->number);
}

/* With small pages, faults are most of the cost of the copy. */
static void prefer_huge_pages(const void *memory, size_t size)
{
#ifdef MADV_HUGEPAGE
    const uintptr_t huge = 2 << 20, start = ((uintptr_t)memory + huge - 1) & -huge;
    if (size > 2 * huge)
        madvise((void *)start, (size - huge) & -huge, MADV_HUGEPAGE);
#else
    (void)memory, (void)size;
#endif
}

static void place_spans(struct reading *reading)
{
    size_t total = 0, index = 0;
    vms_vec_sort(&reading->spans, compare_spans);
    reading->last_span = NULL;
    VMS_EACH(span, &reading->spans) {
        *vms_map_at(&reading->span_places, span->number) = ++index;
        span->start = total;
        total += span->count;
    }
    vms_vec_reserve(&reading->table_copy->blocks, total);
    prefer_huge_pages(reading->table_copy->blocks.items, total * sizeof(struct vms_live_block));
    reading->table_copy->blocks.count = total;
}

static void copy_threads(struct reading *reading)
{
    const struct vms_table_thread *entries = reading->view->areas[VMS_AREA_THREADS].items;
    reading->table_copy->threads.count = 0;
    for (uint32_t i = 0; i < reading->view->areas[VMS_AREA_THREADS].count; i++) {
        struct vms_live_thread thread = {.id = entries[i].id, .inherited = entries[i].inherited != 0};
        memcpy(thread.name, entries[i].name, sizeof entries[i].name);
        vms_vec_push(&reading->table_copy->threads, thread);
    }
}

static void copy_all(struct reading *reading)
{
    int64_t peak = atomic_load(&reading->view->table->peak_bytes);
    reading->table_copy->peak_bytes = peak > 0 ? (uint64_t)peak : 0;
    reading->table_copy->tick = reading->lease.tick;
    reading->table_copy->mappings.count = 0;
    copy_threads(reading);
    scan(reading, count_block);
    place_spans(reading);
    scan(reading, copy_block);
    VMS_EACH(span, &reading->spans)
        if (span->filled != span->count && !reading->fault)
            reading->fault = "its records change while they are held";
}

static int compare_blocks(const void *a, const void *b)
{
    return VMS_COMPARE(vms_live_address(a), vms_live_address(b));
}

static void sort_by_digit(const struct vms_live_block *from, struct vms_live_block *to, size_t count, unsigned shift)
{
    enum { DIGITS = 1 << DIGIT_BITS };
    uint32_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].place >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].place >> shift) % DIGITS]++] = from[i];
}

static bool is_sorted(const struct vms_live_block *blocks, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_blocks(&blocks[i - 1], &blocks[i]) > 0)
            return false;
    return true;
}

static void sort_spans(struct reading *reading)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_live_block) spare = {0};
    VMS_EACH(span, &reading->spans) {
        struct vms_live_block *blocks = reading->table_copy->blocks.items + span->start;
        if (is_sorted(blocks, span->count))
            continue;
        if (span->count <= FEW_BLOCKS) {
            qsort(blocks, span->count, sizeof *blocks, compare_blocks);
            continue;
        }
        vms_vec_reserve(&spare, span->count);
        sort_by_digit(blocks, spare.items, span->count, 0);
        sort_by_digit(spare.items, blocks, span->count, DIGIT_BITS);
    }
}

/* An instant can fall inside a realloc that has already let another thread have the old block's memory. This drops
 * such old blocks, and says whether there were any. */
static bool drop_released_blocks(struct vms_table_copy *table_copy)
{
    struct vms_live_block *blocks = table_copy->blocks.items;
    size_t kept = 0, count = table_copy->blocks.count;
    uint64_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = vms_live_address(&blocks[i]), end = start + VMS_MAX(vms_live_size(&blocks[i]), 1);
        if (blocks[i].moving && (start < covered || (i + 1 < count && vms_live_address(&blocks[i + 1]) < end)))
            continue;
        covered = VMS_MAX(covered, end);
        if (kept++ != i)
            blocks[kept - 1] = blocks[i];
    }
    table_copy->blocks.count = kept;
    return kept != count;
}

/* A mapping with a block in it belongs to an allocator after all, such as one that a plugin brought. */
static void drop_allocators_mappings(struct vms_table_copy *table_copy)
{
    size_t kept = 0, next = 0;
    vms_vec_sort(&table_copy->mappings, compare_blocks);
    VMS_EACH(mapping, &table_copy->mappings) {
        const struct vms_live_block *blocks = table_copy->blocks.items;
        uint64_t start = vms_live_address(mapping), end = start + vms_live_size(mapping);
        while (next < table_copy->blocks.count &&
               vms_live_address(&blocks[next]) + vms_live_size(&blocks[next]) <= start)
            next++;
        if (next == table_copy->blocks.count || vms_live_address(&blocks[next]) >= end)
            table_copy->mappings.items[kept++] = *mapping;
    }
    table_copy->mappings.count = kept;
}

static bool remove_disguise(vms_live_blocks *blocks)
{
    VMS_EACH(block, blocks) {
        if (vms_live_address(block) < VMS_TABLE_DISGUISE)
            return false;
        block->place -= VMS_TABLE_DISGUISE;
    }
    return true;
}

bool vms_table_copy_read(struct vms_table_copy *table_copy, struct vms_table_view *view, struct vms_error *err)
{
    for (unsigned attempt = 1; attempt <= ATTEMPTS; attempt++) {
        VMS_SCOPED(reading_deinit)
        struct reading reading = {.table_copy = table_copy, .view = view, .lease.clock = view->clock};
        if (!vms_lease_take(&reading.lease, view->table, FIRST_PATIENCE_NS << (attempt - 1), err))
            return false;
        bool measured = vms_table_view_measure(view, err);
        if (measured)
            copy_all(&reading);
        bool held = vms_lease_release(&reading.lease);
        if (!measured)
            return false;
        if (!held)
            continue;
        if (reading.fault)
            return vms_table_corrupt(err, reading.fault);
        sort_spans(&reading);
        if (!drop_released_blocks(table_copy) || attempt == ATTEMPTS) {
            drop_allocators_mappings(table_copy);
            return !(atomic_load(&view->table->flags) & VMS_TABLE_DISGUISED) ||
                   (remove_disguise(&table_copy->blocks) && remove_disguise(&table_copy->mappings)) ||
                   vms_table_corrupt(err, "a block has an impossible address");
        }
    }
    return vms_fail(err, VMS_ERR_BUSY, "try again when the machine is less loaded",
                    "the agent was held up too often to read the recorder's table");
}

void vms_table_copy_deinit(struct vms_table_copy *table_copy)
{
    vms_vec_deinit(&table_copy->blocks);
    vms_vec_deinit(&table_copy->mappings);
    vms_vec_deinit(&table_copy->threads);
}
