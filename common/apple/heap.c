/* heap: totals of the zones, a table of classes and, with -addresses, a row for each block that matches a pattern. */
#include <ctype.h>
#include <string.h>

#include "common/apple/reader.h"
#include "common/base/text.h"

#define BLOCKS_MARKER "Active blocks in "

/* The ways in which a report states the heap's size, for all zones or for each: the best first. */
enum { ALL_EXACT, EACH_EXACT, ALL_ROUNDED, EACH_ROUNDED, STATEMENTS };

/* From class keys to amounts. */
struct classes {
    VMS_VEC(struct vms_apple_amount) by_key;
    struct vms_apple_amount sum;
};

struct bucket {
    uint64_t size, count;
};

struct heap {
    enum { TOTALS, TABLE, BLOCKS } section;
    /* With -zones each zone has a table, and one for all zones may repeat them. */
    struct classes of_all_zones, of_each_zone, listed;
    bool in_one_zone, lists_all;
    struct vms_apple_amount stated[STATEMENTS];
    bool has_stated[STATEMENTS];
    uint64_t nodes; /* from the histogram, or 0 */
    VMS_VEC(struct bucket) histogram;
};

static bool begins_again(const void *state, const char *line)
{
    (void)state;
    return vms_scan(line, "Process %u: %u zone", NULL);
}

static bool begins(const char *line)
{
    return begins_again(NULL, line) || vms_scan(line, "All zones: %u node", NULL) ||
           vms_scan(line, "COUNT BYTES AVG CLASS_NAME", NULL) || vms_starts_with(line, BLOCKS_MARKER "all zones") ||
           (vms_starts_with(line, "Zone ") &&
            (strstr(line, ": Overall size:") || vms_scan_first(line, ": %u node%w (%z)", NULL)));
}

static struct vms_apple_amount amount_of(const struct classes *classes, size_t key)
{
    return key < classes->by_key.count ? classes->by_key.items[key] : (struct vms_apple_amount){0};
}

static bool add_class(struct vms_apple_reader *reader, struct classes *classes, uint32_t key,
                      struct vms_apple_amount amount)
{
    while (classes->by_key.count <= key)
        vms_vec_push(&classes->by_key, (struct vms_apple_amount){0});
    return vms_apple_add(reader, &classes->sum, amount) && vms_apple_add(reader, &classes->by_key.items[key], amount);
}

/* The name ends where its type, or a description of the block's contents, begins. */
static uint32_t define_class(struct vms_apple_reader *reader, char *text)
{
    vms_cut_column(text);
    return *vms_cut_at(text, strchr(text, '"')) ? vms_apple_class(reader, text) : 0;
}

static bool read_class(struct vms_apple_reader *reader, char *line)
{
    struct heap *heap = reader->state;
    uint64_t figures[3];
    char *rest = vms_scan(line, "%u %z %z", figures);
    if (!rest || !isblank((unsigned char)*rest))
        return vms_apple_unreadable(reader, "class row");
    return add_class(reader, heap->in_one_zone ? &heap->of_each_zone : &heap->of_all_zones,
                     define_class(reader, vms_skip_blanks(rest)), (struct vms_apple_amount){figures[0], figures[1]});
}

/* "0xADDRESS: NAME (N bytes)", where the name may have parentheses of its own. */
static bool read_block(struct vms_apple_reader *reader, char *line)
{
    struct heap *heap = reader->state;
    struct vms_block block = vms_new_block(0, 0);
    char *name = vms_scan(line, "0x%x: ", &block.address);
    char *size = name ? vms_scan_last(name, "(%u byte%w)", &block.size) : NULL;
    if (!size)
        return vms_apple_unreadable(reader, "block row");
    if (!vms_ends_with(size, ")")) /* contents follow, and may look like a size */
        size = vms_scan_first(name, "(%u byte%w)", &block.size);
    block.block_class = define_class(reader, vms_cut_at(name, size));
    return vms_apple_write_block(reader, &block) &&
           add_class(reader, &heap->listed, block.block_class, (struct vms_apple_amount){1, block.size});
}

/* "Sizes: 10KB[1] 1.01562KB[4] 896[1]" */
static void read_histogram(struct heap *heap, const char *line)
{
    const char *at = strstr(line, "Sizes:");
    if (!at)
        return;
    heap->histogram.count = 0;
    for (at += strlen("Sizes:");;) {
        char *end;
        double size = strtod(at, &end);
        if (vms_starts_with(end, "KB")) {
            size *= 1024;
            end += strlen("KB");
        }
        if (*end != '[' || !(size >= 0 && size < 0x1p48))
            return;
        struct bucket bucket = {(uint64_t)(size + 0.5), strtoull(end + 1, &end, 10)};
        if (*end != ']')
            return;
        vms_vec_push(&heap->histogram, bucket);
        at = end + 1;
    }
}

static bool read_zone_line(struct vms_apple_reader *reader, const char *line)
{
    struct heap *heap = reader->state;
    uint64_t figures[2];
    size_t statement;
    heap->section = TOTALS;
    heap->in_one_zone = vms_starts_with(line, "Zone ");
    if (vms_scan(line, "All zones: %u node", figures)) {
        heap->nodes = figures[0];
        read_histogram(heap, line);
    }
    if (vms_scan_first(line, ": %u node%w (%z)", figures))
        statement = heap->in_one_zone ? EACH_EXACT : ALL_EXACT;
    else if (vms_scan_first(line, "; %u node%w malloced for %z", figures))
        statement = EACH_ROUNDED;
    else if (vms_scan(line, "All zones: %u node%w malloced : %z", figures) ||
             vms_scan(line, "All zones: %u node%w malloced - %z", figures))
        statement = ALL_ROUNDED;
    else
        return true;
    heap->has_stated[statement] = true;
    return vms_apple_add(reader, &heap->stated[statement], (struct vms_apple_amount){figures[0], figures[1]});
}

static bool read_line(struct vms_apple_reader *reader, char *line)
{
    struct heap *heap = reader->state;
    struct vms_apple_facts *facts = &reader->report->facts;
    uint64_t pid;
    if (vms_starts_with(line, "0x"))
        return heap->section == BLOCKS ? read_block(reader, line) : vms_apple_skip(reader);
    if (heap->section == TABLE && isdigit((unsigned char)*line) && !vms_scan(line, "%u-%u-%u", NULL))
        return read_class(reader, line);
    if (vms_starts_with(line, "Zone ") || vms_starts_with(line, "All zones:"))
        return read_zone_line(reader, line);
    if (vms_scan(line, "Process %u:", &pid)) {
        VMS_SET(&facts->process, pid, pid);
    } else if (vms_scan(line, "COUNT BYTES AVG", NULL)) {
        heap->section = TABLE;
    } else if (vms_starts_with(line, BLOCKS_MARKER)) {
        heap->section = BLOCKS;
        heap->lists_all = strstr(line, "'.*'") != NULL;
        facts->lists_blocks = true;
    }
    return true;
}

static bool is_within(const struct classes *part, const struct classes *whole)
{
    for (size_t key = 0; key < part->by_key.count; key++) {
        struct vms_apple_amount excess = vms_apple_minus(part->by_key.items[key], amount_of(whole, key));
        if (excess.count || excess.bytes)
            return false;
    }
    return true;
}

/* The table counts the listed blocks too, so only the rest of each class is written. If the list names classes
 * differently, nothing tells which part of the table that is. */
static bool write_unlisted(struct vms_apple_reader *reader, const struct classes *table, const struct classes *listed)
{
    if (!is_within(listed, table))
        return true;
    for (size_t key = 0; key < table->by_key.count; key++) {
        struct vms_apple_amount rest = vms_apple_minus(table->by_key.items[key], amount_of(listed, key));
        struct vms_total total = {.bytes = rest.bytes, .count = rest.count, .block_class = (uint32_t)key};
        if (!vms_apple_write_total(reader, &total))
            return false;
    }
    return true;
}

static bool write_rest(struct vms_apple_reader *reader, const struct classes *table)
{
    const struct heap *heap = reader->state;
    for (size_t i = 0; i < STATEMENTS; i++) {
        if (!heap->has_stated[i])
            continue;
        if (i <= EACH_EXACT)
            return vms_apple_reconcile(reader, heap->stated[i], VMS__LEAK_STATE__NOT_SCANNED);
        if (reader->heap.count < heap->stated[i].count)
            vms_builder_missing(reader->builder, "classes",
                                "the report has only a rounded total for some or all blocks",
                                "save the whole output of `heap PID`");
        return vms_apple_write_rest(reader, heap->stated[i], VMS__LEAK_STATE__NOT_SCANNED);
    }
    if (!reader->heap.count)
        return vms_fail(reader->err, VMS_ERR_INVALID, "save the whole output of `heap PID`",
                        "heap's report has no total, class or block");
    if (!vms_apple_write_rest(reader, table->sum, VMS__LEAK_STATE__NOT_SCANNED))
        return false;
    if (reader->heap.count != heap->nodes)
        vms_builder_missing(reader->builder, "total",
                            "the report does not state the heap's size, so its rows are summed",
                            "save the whole output of `heap PID`");
    return true;
}

/* The histogram may round its sizes, so it counts only if it adds up to the heap. */
static void write_sizes(struct vms_apple_reader *reader)
{
    const struct heap *heap = reader->state;
    struct vms_apple_amount sum = {0};
    VMS_EACH(bucket, &heap->histogram) {
        uint64_t bytes;
        sum.count = vms_add(sum.count, bucket->count);
        sum.bytes =
            __builtin_mul_overflow(bucket->size, bucket->count, &bytes) ? VMS_UNKNOWN : vms_add(sum.bytes, bytes);
    }
    if (sum.count != reader->heap.count || sum.bytes != reader->heap.bytes)
        return;
    VMS_EACH(bucket, &heap->histogram)
        vms_builder_size(reader->builder, bucket->size, bucket->count);
}

static bool finish(struct vms_apple_reader *reader)
{
    const struct heap *heap = reader->state;
    struct vms_apple_facts *facts = &reader->report->facts;
    const struct classes *table = heap->of_all_zones.sum.count ? &heap->of_all_zones : &heap->of_each_zone;
    if (!write_unlisted(reader, table, &heap->listed) || !write_rest(reader, table))
        return false;
    uint64_t blocks = VMS_MAX(reader->heap.count, heap->nodes), listed = heap->listed.sum.count;
    facts->cut_off |=
        facts->lists_blocks ? heap->lists_all && listed < blocks : table->sum.count < blocks && !reader->elision_line;
    if (listed < blocks)
        vms_apple_missing(reader, "blocks", "run `heap -addresses all -noContent PID`",
                          "the report lists the addresses of %s of %s blocks", vms_count_label(listed).text,
                          vms_count_label(blocks).text);
    if (reader->whole)
        vms_builder_missing(reader->builder, "stacks", "heap names classes, not stacks",
                            VMS_APPLE_LOGGING_HINT ", and open the output of `malloc_history PID -allBySize`");
    if (!listed)
        write_sizes(reader);
    vms_apple_write_heap(reader);
    return true;
}

static void deinit(void *state)
{
    struct heap *heap = state;
    vms_vec_deinit(&heap->of_all_zones.by_key);
    vms_vec_deinit(&heap->of_each_zone.by_key);
    vms_vec_deinit(&heap->listed.by_key);
    vms_vec_deinit(&heap->histogram);
}

const struct vms_apple_parser vms_heap_parser = {
    VMS_APPLE_HEAP, "heap", sizeof(struct heap), begins, begins_again, read_line, finish, deinit};
