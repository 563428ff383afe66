#include "common/apple/call_tree.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

static bool close_node(struct vms_apple_reader *reader, struct vms_call_tree *tree)
{
    const struct vms_call_node *node = &tree->open.items[--tree->open.count];
    struct vms_apple_amount own = vms_apple_minus(node->amount, node->children);
    struct vms_total total = {.bytes = own.bytes,
                              .count = own.count,
                              .stack = node->stack.key,
                              .thread = node->stack.thread,
                              .kind = tree->has_sizes ? node->stack.kind : VMS__BLOCK_KIND__CPU_SAMPLE};
    /* Counts are exact and sizes are not: bytes without a count are only rounding. */
    return !own.count || vms_apple_write_total(reader, &total);
}

/* "Thread_12", "Thread_12: name", "Thread_12   DispatchQueue_1: queue  (serial)" */
static uint32_t read_thread(struct vms_apple_reader *reader, const struct vms_call_tree *tree, char *text)
{
    char *queue = vms_scan(vms_cut_column(text), "DispatchQueue_%u: ", NULL);
    uint64_t id;
    char *rest = vms_scan(text, "Thread_%u", &id);
    if (tree->has_sizes || !rest || (*rest && *rest != ':')) /* malloc_history's number is an address */
        return vms_builder_thread(reader->builder, VMS_UNKNOWN, text);
    if (queue)
        vms_cut_column(queue);
    return vms_builder_thread(reader->builder, id, *rest ? vms_skip_blanks(rest + 1) : queue);
}

static bool fail_inverted(struct vms_apple_reader *reader)
{
    return vms_fail(reader->err, VMS_ERR_INVALID, "run malloc_history without -invert", "the call tree is inverted");
}

static bool read_label(struct vms_apple_reader *reader, const struct vms_call_tree *tree, char *text,
                       struct vms_apple_stack *stack)
{
    struct vms_apple_frame frame;
    bool is_thread = vms_starts_with(text, "Thread_") && !strstr(text, "  (in ");
    if (is_thread && stack->depth && tree->has_sizes)
        return fail_inverted(reader);
    if (is_thread && !stack->depth) {
        stack->thread = read_thread(reader, tree, text);
        return true;
    }
    /* Besides frames, malloc_history has rows for the total and for blocks, whose contents are not to be kept. */
    if (tree->has_sizes && (*text == '<' ? !strstr(text, ">  (in ") : strchr(text, '"') && !strstr(text, "  (in ")))
        return true;
    if (!vms_apple_read_tree_frame(text, &frame))
        return tree->has_sizes || vms_apple_unreadable(reader, "call graph row");
    if (tree->has_sizes && !stack->depth && !stack->thread && vms_text_equal(frame.image, "libsystem_malloc.dylib"))
        return fail_inverted(reader);
    return vms_apple_call(reader, stack, &frame);
}

static bool has_room(const struct vms_call_node *parent, const struct vms_call_node *child)
{
    return child->amount.count <= parent->amount.count - parent->children.count;
}

/* Closes the rows that are not above the new one. Where rows were left out, its parent may be among those. */
static bool find_parent(struct vms_apple_reader *reader, struct vms_call_tree *tree, const struct vms_call_node *node)
{
    while (tree->open.count) {
        const struct vms_call_node *last = &tree->open.items[tree->open.count - 1];
        if (last->column < node->column && has_room(last, node))
            break;
        if (last->column < node->column && !reader->elision_line)
            return vms_fail(reader->err, VMS_ERR_INVALID, "keep the call graph's indentation as the tool printed it",
                            "the rows under a caller count more than the caller does");
        if (!close_node(reader, tree))
            return false;
    }
    return true;
}

bool vms_call_tree_read(struct vms_apple_reader *reader, struct vms_call_tree *tree, char *line)
{
    tree->ended |= vms_starts_with(line, "Total number in stack") || vms_starts_with(line, "Sort by top of stack");
    if (tree->ended)
        return true;
    size_t decoration = strspn(line, "+!:| \t");
    if (!isdigit((unsigned char)line[decoration]) || vms_scan(line, "%u-%u-%u", NULL))
        return vms_apple_skip(reader);
    uint64_t figures[2] = {0};
    char *label = vms_scan(line + decoration, tree->has_sizes ? "%u (%z)" : "%u", figures);
    if (!label || !isblank((unsigned char)*label))
        return vms_apple_unreadable(reader, "call graph row");

    struct vms_call_node node = {.column = reader->indent + decoration, .amount = {figures[0], figures[1]}};
    if (!find_parent(reader, tree, &node))
        return false;
    if (tree->open.count) {
        struct vms_call_node *parent = &tree->open.items[tree->open.count - 1];
        node.stack = parent->stack;
        if (!vms_apple_add(reader, &parent->children, node.amount))
            return false;
    }
    if (!read_label(reader, tree, vms_skip_blanks(label), &node.stack))
        return false;
    if (!tree->open.count && node.stack.depth && !tree->has_sizes && !reader->elision_line)
        return vms_fail(reader->err, VMS_ERR_INVALID, "keep the call graph's indentation as the tool printed it",
                        "this frame is under no thread");
    vms_vec_push(&tree->open, node);
    return true;
}

bool vms_call_tree_finish(struct vms_apple_reader *reader, struct vms_call_tree *tree)
{
    while (tree->open.count)
        if (!close_node(reader, tree))
            return false;
    reader->report->facts.cut_off |= !tree->ended && !reader->report->has_image_list;
    return true;
}

void vms_call_tree_deinit(struct vms_call_tree *tree)
{
    vms_vec_deinit(&tree->open);
}
