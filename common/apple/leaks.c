/* leaks: a flat list (report versions 2 and 3), or trees of blocks under the stacks of their roots (version 4).
 * Rows can quote the process's data, so only addresses, sizes, class names and stacks are taken from them. */
#include <string.h>

#include "common/apple/frames.h"
#include "common/base/text.h"

#define HEAP_LINE "Process %u: %u node%w malloced for %z"
#define LEAKS_LINE "Process %u: %u leak%w for %u total leaked byte"

struct leaks {
    struct vms_apple_amount heap, leaked;
    bool has_heap, has_leaked, has_stacks, is_flat;
    struct vms_block pending; /* a flat list's row, which its stack may follow */
    bool has_pending;
    bool in_stack; /* between "STACK OF" and "====" */
    struct vms_apple_stack stack;
    size_t root_indent; /* of the current tree; 0 before the first, else plus 1 */
    struct vms_map seen;
};

static bool begins(const char *line)
{
    return vms_scan(line, HEAP_LINE, NULL) || vms_scan(line, LEAKS_LINE, NULL);
}

static bool begins_again(const void *state, const char *line)
{
    return ((const struct leaks *)state)->has_leaked && begins(line);
}

static bool write_leak(struct vms_apple_reader *reader, const struct vms_block *block)
{
    struct leaks *leaks = reader->state;
    leaks->has_stacks |= block->stack != 0;
    reader->report->facts.lists_blocks = true;
    return (*vms_map_at(&leaks->seen, block->address))++ || vms_apple_write_block(reader, block);
}

static bool flush_pending(struct vms_apple_reader *reader)
{
    struct leaks *leaks = reader->state;
    bool had_pending = leaks->has_pending;
    leaks->has_pending = false;
    return !had_pending || write_leak(reader, &leaks->pending);
}

/* After "zone: NAME" comes "CLASS  TYPE  BINARY", or contents, or both. Only a known type vouches for a class. */
static uint32_t read_flat_class(struct vms_apple_reader *reader, char *zone)
{
    static const char *const types[] = {"C", "C++", "ObjC", "Swift", "CFType"};
    char *name = vms_cut_column(zone), *type = vms_cut_column(name);
    vms_cut_column(type);
    for (size_t i = 0; i < VMS_COUNT(types); i++)
        if (!strcmp(type, types[i]) && !strpbrk(name, "\"'"))
            return vms_apple_class(reader, name);
    return 0;
}

static bool read_flat_row(struct vms_apple_reader *reader, char *line)
{
    struct leaks *leaks = reader->state;
    uint64_t figures[2];
    if (!flush_pending(reader))
        return false;
    char *rest = vms_scan(line, "Leak: 0x%x size=%u ", figures);
    if (!rest || (!*rest && reader->lines->unterminated))
        return vms_apple_unreadable(reader, "leak row");
    leaks->pending = vms_new_block(figures[0], figures[1]);
    leaks->pending.block_class = read_flat_class(reader, rest);
    leaks->pending.leak = VMS__LEAK_STATE__LOST;
    leaks->has_pending = leaks->is_flat = true;
    return true;
}

static bool read_flat_stack(struct vms_apple_reader *reader, char *frames)
{
    struct leaks *leaks = reader->state;
    struct vms_apple_stack stack;
    if (!vms_apple_read_stack(reader, frames, &stack))
        return false;
    leaks->pending.stack = stack.key;
    leaks->pending.thread = stack.thread;
    return flush_pending(reader);
}

/* "[field --> ][ROOT LEAK: ]<CLASS 0xADDRESS> [SIZE]  description", or with a bare address. */
static bool read_tree_block(struct vms_apple_reader *reader, char *text, struct vms_block *block)
{
    uint64_t typed[2], bare[2];
    char *in_brackets = vms_scan_first(text, "0x%x> [%u]", typed), *alone = vms_scan_first(text, "0x%x [%u]", bare);
    bool has_class = in_brackets && (!alone || in_brackets < alone);
    if (!has_class && !alone)
        return false;
    block->address = has_class ? typed[0] : bare[0];
    block->size = has_class ? typed[1] : bare[1];
    if (!has_class)
        return true;
    char *arrow = strstr(vms_cut_at(text, in_brackets), "--> ");
    char *name = strchr(arrow ? arrow : text, '<');
    if (name && name[1])
        block->block_class = vms_apple_class(reader, name + 1);
    return true;
}

static bool read_tree_row(struct vms_apple_reader *reader, char *text)
{
    struct leaks *leaks = reader->state;
    if (vms_starts_with(text, "<< TOTAL >>")) {
        leaks->root_indent = 0;
        return true;
    }
    /* Every member of a cycle is marked as its root. The first stands for it, as the one to free. */
    bool is_root = vms_starts_with(text, "ROOT LEAK") || (vms_starts_with(text, "ROOT CYCLE") &&
                                                          (!leaks->root_indent || reader->indent < leaks->root_indent));
    if (is_root)
        leaks->root_indent = reader->indent + 1;
    struct vms_block block = vms_new_block(0, 0);
    block.leak = is_root ? VMS__LEAK_STATE__LOST : VMS__LEAK_STATE__INDIRECTLY_LOST;
    block.stack = is_root ? leaks->stack.key : 0;
    if (read_tree_block(reader, text, &block))
        return write_leak(reader, &block);
    return strstr(text, "0x") ? vms_apple_unreadable(reader, "leak row") : vms_apple_skip(reader);
}

static bool read_stack_line(struct vms_apple_reader *reader, char *line)
{
    struct leaks *leaks = reader->state;
    struct vms_apple_frame frame;
    leaks->in_stack = *line != '=';
    if (!leaks->in_stack)
        return true;
    return vms_apple_read_numbered_frame(line, &frame) ? vms_apple_call(reader, &leaks->stack, &frame)
                                                       : vms_apple_skip(reader);
}

static void read_statement(struct vms_apple_reader *reader, const char *line)
{
    struct leaks *leaks = reader->state;
    uint64_t figures[3];
    if (vms_scan(line, HEAP_LINE, figures)) {
        leaks->heap = (struct vms_apple_amount){figures[1], figures[2]};
        leaks->has_heap = true;
    } else if (vms_scan(line, LEAKS_LINE, figures)) {
        leaks->leaked = (struct vms_apple_amount){figures[1], figures[2]};
        leaks->has_leaked = true;
    } else {
        return;
    }
    VMS_SET(&reader->report->facts.process, pid, figures[0]);
}

static bool read_line(struct vms_apple_reader *reader, char *line)
{
    struct leaks *leaks = reader->state;
    char *rest;
    if (vms_starts_with(line, "Leak:"))
        return read_flat_row(reader, line);
    if (leaks->has_pending && (rest = vms_scan(line, "Call stack: ", NULL)))
        return read_flat_stack(reader, rest);
    if (vms_scan(line, "STACK OF %u INSTANCE", NULL)) {
        leaks->stack = (struct vms_apple_stack){0};
        leaks->root_indent = 0;
        leaks->in_stack = true;
        return true;
    }
    if (!leaks->is_flat && (rest = vms_scan(line, "%u (%z) ", NULL))) {
        leaks->in_stack = false;
        return read_tree_row(reader, rest);
    }
    if (leaks->in_stack)
        return read_stack_line(reader, line);
    read_statement(reader, line);
    return true;
}

static void say_what_leaks_lacks(struct vms_apple_reader *reader)
{
    const struct leaks *leaks = reader->state;
    if (leaks->leaked.count && !leaks->has_stacks)
        vms_builder_missing(reader->builder, "stacks", "the report has none", VMS_APPLE_LOGGING_HINT);
    if (leaks->is_flat)
        vms_builder_missing(reader->builder, "indirect leaks",
                            "a flat list does not tell them apart, so all count as lost", "run leaks without -list");
    if (reader->marks)
        return;
    vms_builder_missing(reader->builder, "reachable blocks",
                        leaks->has_heap ? "leaks gives only their number, and their size to the nearest KiB"
                                        : "the report does not state the heap's size, so it counts only the leaks",
                        "open the output of `heap PID`, or use `vmclient take`");
}

static bool finish(struct vms_apple_reader *reader)
{
    const struct leaks *leaks = reader->state;
    if (!leaks->has_leaked)
        return vms_fail(reader->err, VMS_ERR_INVALID, "let leaks run to its end, and save its whole output",
                        "the report of leaks lacks the line with its total");
    if (!flush_pending(reader))
        return false;
    reader->report->facts.cut_off |= reader->heap.count < leaks->leaked.count && !reader->report->has_image_list;
    if (!vms_apple_reconcile(reader, leaks->leaked, VMS__LEAK_STATE__LOST) ||
        !vms_apple_write_rest(reader, leaks->heap, VMS__LEAK_STATE__REACHABLE))
        return false;
    say_what_leaks_lacks(reader);
    if (!reader->marks)
        vms_apple_write_heap(reader);
    return true;
}

static void deinit(void *state)
{
    vms_map_deinit(&((struct leaks *)state)->seen);
}

const struct vms_apple_parser vms_leaks_parser = {
    VMS_APPLE_LEAKS, "leaks", sizeof(struct leaks), begins, begins_again, read_line, finish, deinit};
