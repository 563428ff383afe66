/* malloc_history: totals per stack (-allBySize, -allByCount), a call tree (-callTree), or events (-allEvents). */
#include <ctype.h>
#include <string.h>

#include "common/apple/call_tree.h"
#include "common/base/text.h"

#define TOTAL_ROW "%u call%w for %u byte%w: "
#define EVENT_ROW "%w 0x%x-0x%x [size=%u]: "

struct allocation {
    struct vms_block block;
    bool is_live;
};

struct history {
    bool has_rows;
    struct vms_call_tree tree;
    VMS_VEC(struct allocation) allocations; /* the latest at each address */
    struct vms_map index_by_address[2];     /* plus 1; for blocks and for mappings, which may start at one address */
};

static bool begins_tree(const char *line)
{
    return vms_scan(line, "%u (%z) << TOTAL >>", NULL) || vms_scan(line, "%u (%z) Thread_", NULL) ||
           (vms_scan(line, "%u (%z) ", NULL) && strstr(line, "  (in "));
}

/* What follows the "VM_" of an event, if it has one; NULL if the line is no event. */
static const char *event_name(const char *line)
{
    const char *name = vms_starts_with(line, "VM_") ? line + strlen("VM_") : line;
    return vms_scan(name, "ALLOC 0x", NULL) || vms_scan(name, "FREE 0x", NULL) ? name : NULL;
}

static bool resembles_total(const char *line)
{
    return isdigit((unsigned char)*line) && vms_scan(line + strspn(line, "0123456789"), " call%w for ", NULL);
}

static bool begins(const char *line)
{
    return (resembles_total(line) && strstr(line, " bytes:")) || (event_name(line) && strstr(line, "[size=")) ||
           begins_tree(line);
}

static bool read_total(struct vms_apple_reader *reader, char *line)
{
    uint64_t figures[2];
    struct vms_apple_stack stack;
    char *frames = vms_scan(line, TOTAL_ROW, figures);
    if (!frames)
        return vms_apple_unreadable(reader, "row");
    if (!vms_apple_read_stack(reader, frames, &stack))
        return false;
    struct vms_total total = {
        .count = figures[0], .bytes = figures[1], .stack = stack.key, .thread = stack.thread, .kind = stack.kind};
    return vms_apple_write_total(reader, &total);
}

static bool read_event(struct vms_apple_reader *reader, char *line)
{
    struct history *history = reader->state;
    const char *name = event_name(line);
    uint64_t figures[3];
    struct vms_apple_stack stack = {0};
    char *frames = vms_scan(name, EVENT_ROW, figures);
    bool allocates = vms_starts_with(name, "ALLOC"), is_vm = name != line;
    if (!frames && (allocates || !vms_scan(name, "FREE 0x%x", figures)))
        return vms_apple_unreadable(reader, "event");
    if (allocates && !vms_apple_read_stack(reader, frames, &stack))
        return false;

    uint64_t *index = vms_map_at(&history->index_by_address[is_vm], figures[0]);
    if (!*index) {
        vms_vec_push(&history->allocations, (struct allocation){0});
        *index = history->allocations.count;
    }
    struct allocation *allocation = &history->allocations.items[*index - 1];
    allocation->is_live = allocates;
    if (allocates) {
        allocation->block = vms_new_block(figures[0], figures[2]);
        allocation->block.stack = stack.key;
        allocation->block.thread = stack.thread;
        allocation->block.kind = is_vm ? VMS__BLOCK_KIND__MAPPING : stack.kind;
    }
    return true;
}

static bool read_line(struct vms_apple_reader *reader, char *line)
{
    struct history *history = reader->state;
    history->tree.has_sizes |= !history->has_rows && begins_tree(line);
    history->has_rows = true;
    if (history->tree.has_sizes)
        return vms_call_tree_read(reader, &history->tree, line);
    bool is_total = resembles_total(line);
    if (!is_total && !event_name(line))
        return !strcmp(line, "----") || vms_apple_skip(reader);
    /* Nothing else marks the end of a row, and a stack that is cut short loses its innermost frames. */
    reader->report->facts.cut_off |= reader->lines->unterminated;
    return is_total ? read_total(reader, line) : read_event(reader, line);
}

static int compare_allocations(const void *a, const void *b)
{
    const struct vms_block *left = &((const struct allocation *)a)->block;
    const struct vms_block *right = &((const struct allocation *)b)->block;
    return left->kind != right->kind ? VMS_COMPARE(left->kind, right->kind)
                                     : VMS_COMPARE(left->address, right->address);
}

static bool write_live_blocks(struct vms_apple_reader *reader, struct history *history)
{
    reader->report->facts.lists_blocks = true;
    vms_vec_sort(&history->allocations, compare_allocations);
    VMS_EACH(allocation, &history->allocations)
        if (allocation->is_live && !vms_apple_write_block(reader, &allocation->block))
            return false;
    vms_builder_missing(reader->builder, "total",
                        "the heap is what the report's events leave allocated, which is all of it only with -allEvents",
                        "`malloc_history PID -allBySize` covers the whole heap");
    return true;
}

static bool write_stackless(struct vms_apple_reader *reader)
{
    const struct vms_apple_report *report = reader->report;
    struct vms_apple_amount blocks = report->stackless_blocks, mappings = report->stackless_mappings;
    if (report->logging_began_late && !blocks.count)
        vms_builder_missing(reader->builder, "total", "the blocks from before stack logging began are left out",
                            VMS_APPLE_LOGGING_HINT);
    return vms_apple_write_total(reader, &(struct vms_total){.bytes = blocks.bytes, .count = blocks.count}) &&
           vms_apple_write_total(
               reader,
               &(struct vms_total){.bytes = mappings.bytes, .count = mappings.count, .kind = VMS__BLOCK_KIND__MAPPING});
}

static bool finish(struct vms_apple_reader *reader)
{
    struct history *history = reader->state;
    if (!write_stackless(reader))
        return false;
    if (history->tree.has_sizes) {
        if (!vms_call_tree_finish(reader, &history->tree))
            return false;
        vms_builder_missing(reader->builder, "exact sizes", "a call tree rounds sizes, as in \"7.82M\"",
                            "`malloc_history PID -allBySize` gives exact ones");
    }
    if (!history->allocations.count)
        vms_builder_missing(reader->builder, "blocks", "the report has totals per stack, without addresses",
                            "run `malloc_history PID -allEvents`, or `heap -addresses all PID`");
    else if (!write_live_blocks(reader, history))
        return false;
    vms_apple_write_heap(reader);
    return true;
}

static void deinit(void *state)
{
    struct history *history = state;
    vms_call_tree_deinit(&history->tree);
    vms_vec_deinit(&history->allocations);
    for (size_t i = 0; i < VMS_COUNT(history->index_by_address); i++)
        vms_map_deinit(&history->index_by_address[i]);
}

const struct vms_apple_parser vms_malloc_history_parser = {
    VMS_APPLE_MALLOC_HISTORY, "malloc_history", sizeof(struct history), begins, NULL, read_line, finish, deinit};
