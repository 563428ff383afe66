#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/tui/views/blocks.h"
#include "viewer/tui/views/calls.h"

enum { WIDE = 110, NAME_ROOM = 28 };

struct frames {
    bool all_collapsed; /* but for the toggled nodes */
    uint32_t most_depth;
    bool *collapsed;
    vms_tree_rows rows;
    bool rows_are_fresh;
    uint64_t calls_version;
    struct vms_list list;
};

extern const struct vms_view vms_frames_view;

static void release(void *state)
{
    struct frames *frames = state;
    vms_vec_deinit(&frames->rows);
    free(frames->collapsed);
}

static bool is_open(const struct frames *frames, const struct vms_calls *calls, uint32_t node)
{
    return !frames->collapsed[node] &&
           (!frames->most_depth || calls->tree->merged.nodes.items[node].depth < frames->most_depth);
}

static void toggle(struct frames *frames, struct vms_calls *calls, uint32_t node)
{
    size_t at = 0;
    while (at < calls->toggled.count && calls->toggled.items[at] != node)
        at++;
    if (at < calls->toggled.count)
        calls->toggled.items[at] = calls->toggled.items[--calls->toggled.count];
    else
        vms_vec_push(&calls->toggled, node);
    frames->rows_are_fresh = false;
}

/* A search shows its matches whatever was collapsed. */
static void list_rows(struct frames *frames, const struct vms_calls *calls)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const uint8_t *marks = calls->search.marks;
    frames->collapsed = vms_realloc(frames->collapsed, tree->nodes.count, sizeof *frames->collapsed);
    memset(frames->collapsed, frames->all_collapsed, tree->nodes.count);
    frames->collapsed[0] = false;
    VMS_EACH(node, &calls->toggled)
        frames->collapsed[*node] = !frames->collapsed[*node];
    for (size_t i = 0; marks && i < tree->nodes.count; i++)
        frames->collapsed[i] = frames->collapsed[i] && !(marks[i] & VMS_MARK_ABOVE_MATCH);
    vms_tree_list_rows(tree, frames->collapsed, marks, frames->most_depth, &frames->rows);
    frames->rows_are_fresh = true;
    frames->calls_version = calls->version;
}

/* Puts the cursor on the chosen node, or on its nearest ancestor that has a row. */
static void refresh(struct frames *frames, struct vms_calls *calls)
{
    const struct vms_tree_node *nodes = calls->tree->merged.nodes.items;
    if (!frames->rows_are_fresh || frames->calls_version != calls->version)
        list_rows(frames, calls);
    if (frames->list.row < frames->rows.count && frames->rows.items[frames->list.row] == calls->chosen)
        return;
    for (uint32_t node = calls->chosen; node; node = nodes[node].parent)
        if (!is_open(frames, calls, nodes[node].parent) || (calls->search.marks && !calls->search.marks[node]))
            calls->chosen = nodes[node].parent;
    for (frames->list.row = 0; frames->rows.items[frames->list.row] != calls->chosen;)
        frames->list.row++;
}

static bool has_next_sibling(const struct vms_calls *calls, uint32_t node)
{
    const struct vms_tree_node *parent = &calls->tree->merged.nodes.items[calls->tree->merged.nodes.items[node].parent];
    for (uint32_t next = node + 1; next < parent->first_child + parent->child_count; next++)
        if (!calls->search.marks || calls->search.marks[next])
            return true;
    return false;
}

/* The first `skipped` levels are scrolled out to the left. */
static void draw_name(const struct frames *frames, const struct vms_calls *calls, struct vms_pen *pen, uint32_t number,
                      uint32_t skipped)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const struct vms_tree_node *nodes = tree->nodes.items;
    int indent = (int)VMS_MIN(nodes[number].depth - VMS_MIN(nodes[number].depth, skipped),
                              (uint32_t)VMS_MAX(0, pen->end - pen->x - NAME_ROOM / 2));
    uint32_t node = number;
    for (int x = indent - 1; x >= 0; x--, node = nodes[node].parent) {
        bool goes_on = has_next_sibling(calls, node);
        uint32_t glyph = node == number ? goes_on ? L'├' : L'└' : goes_on ? L'│' : ' ';
        vms_canvas_put(pen->canvas, pen->x + x, pen->y, (struct vms_cell){glyph, 0x484f58, VMS_CLEAR});
    }
    pen->x += indent;
    int from = pen->x;
    bool open = is_open(frames, calls, number);
    vms_pen_write(pen, open ? VMS_FAINT : VMS_ACCENT, !nodes[number].child_count ? "· " : open ? "▾ " : "▸ ");
    vms_pen_button(pen, from, VMS_KEY_PICK_ITEM, number);
    bool is_match = calls->search.marks && calls->search.marks[number] & VMS_MARK_MATCH;
    vms_pen_write(pen,
                  is_match                              ? 0xf778ba | VMS_STRONG
                  : vms_tree_own(tree, number, VMS_NOW) ? VMS_BRIGHT
                                                        : VMS_INK,
                  "%s", vms_tree_name(tree, number));
    if (pen->x + 4 < pen->end)
        vms_pen_write(pen, VMS_FAINT, " %s", vms_tree_place(tree, number));
}

static void draw_figures(const struct vms_merged_tree *tree, struct vms_pen *pen, const uint32_t *number, bool wide)
{
    const struct vms_tree_node *root = tree->nodes.items, *node = number ? &root[*number] : root;
    bool samples = tree->options.kind == VMS__BLOCK_KIND__CPU_SAMPLE;
    uint64_t value = node->value[VMS_NOW], own = number ? vms_tree_own(tree, *number, VMS_NOW) : 0;
    vms_pen_column(pen, root->variance[VMS_NOW] > 0 ? VMS_ESTIMATE_WIDTH : 10, number ? VMS_INK : VMS_FAINT,
                   number    ? vms_tree_value_label(tree, value, node->variance[VMS_NOW]).text
                   : samples ? "SAMPLES"
                             : "SIZE");
    if (tree->compares)
        vms_pen_column(pen, 11, number ? vms_change_ink(node->value[VMS_BASE], value) : VMS_FAINT,
                       number ? vms_tree_change_label(tree, node->value).text : "CHANGE");
    vms_pen_column(pen, 6, VMS_FAINT, number ? vms_percent_label(value, root->value[VMS_NOW]).text : "SHARE");
    if (!wide)
        return;
    if (number)
        vms_draw_bar(pen, 12, VMS_WARM, vms_share(value, root->value[VMS_NOW]));
    else
        pen->x += 13;
    vms_pen_column(pen, 10, VMS_FAINT, !number ? "OWN" : own ? vms_tree_value_label(tree, own, 0).text : "");
    if (!samples && root->blocks[VMS_NOW] != VMS_UNKNOWN)
        vms_pen_column(pen, 10, VMS_FAINT, number ? vms_count_label(node->blocks[VMS_NOW]).text : "BLOCKS");
    pen->x++;
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct frames *frames = context->state;
    struct vms_calls *calls = vms_calls_of(tab);
    const struct vms_merged_tree *tree = &calls->tree->merged;
    if (!vms_calls_check(tab, canvas, area))
        return;
    refresh(frames, calls);
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    vms_calls_draw_state(calls, &pen);
    vms_pen_write(&pen, VMS_FAINT, "%s", vms_quantity_label(frames->rows.count, "row").text);
    if (frames->most_depth)
        vms_pen_write(&pen, VMS_WARNING, ", to depth %u of %u", frames->most_depth, tree->depth);
    vms_calls_draw_details(calls, canvas, vms_rect_cut_bottom(&area, 2));
    vms_rect_cut_bottom(&area, area.height >= 24);

    pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    draw_figures(tree, &pen, NULL, area.width >= WIDE);
    uint32_t depth = tree->nodes.items[calls->chosen].depth,
             room = (uint32_t)VMS_MAX(1, (pen.end - pen.x - NAME_ROOM) * 2 / 3);
    vms_pen_write(&pen, VMS_FAINT, "FRAME");
    for (int i = 0, shown = vms_list_draw(&frames->list, canvas, area, frames->rows.count); i < shown; i++) {
        const uint32_t *number = &frames->rows.items[frames->list.top + (size_t)i];
        pen = vms_pen_at(canvas, area, i);
        draw_figures(tree, &pen, number, area.width >= WIDE);
        draw_name(frames, calls, &pen, *number, depth - VMS_MIN(depth, room));
    }
}

static void open_blocks(const struct vms_context *context)
{
    if (vms_calls_of(context->tab)->tree->merged.options.kind == VMS__BLOCK_KIND__CPU_SAMPLE)
        vms_app_say(context->app, VMS_WARNING, "CPU samples have no blocks");
    else
        vms_open_child(context->tab, &vms_blocks_view);
}

static void choose_frame(const struct vms_context *context)
{
    struct frames *frames = context->state;
    struct vms_calls *calls = vms_calls_of(context->tab);
    refresh(frames, calls);
    if (vms_list_is_activated(&frames->list, &context->event))
        open_blocks(context);
    vms_list_handle(&frames->list, &context->event, frames->rows.count);
    calls->chosen = frames->rows.items[frames->list.row];
}

/* A frame that is so already passes the cursor to its parent, or to its first child. */
static void collapse_or_expand(const struct vms_context *context)
{
    struct frames *frames = context->state;
    struct vms_calls *calls = vms_calls_of(context->tab);
    refresh(frames, calls);
    const struct vms_tree_node *node = &calls->tree->merged.nodes.items[calls->chosen];
    bool expands = context->choice;
    if (node->child_count && frames->collapsed[calls->chosen] == expands)
        toggle(frames, calls, calls->chosen);
    else if (!expands)
        calls->chosen = node->parent;
    else if (node->child_count)
        calls->chosen = node->first_child;
}

static void pick_marker(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    calls->chosen = (uint32_t)context->event.value;
    toggle(context->state, calls, calls->chosen);
}

static void limit_depth(struct frames *frames, uint32_t depth)
{
    frames->most_depth = depth;
    frames->rows_are_fresh = false;
}

static void set_all_collapsed(const struct vms_context *context, bool collapsed)
{
    struct frames *frames = context->state;
    frames->all_collapsed = collapsed;
    vms_calls_of(context->tab)->toggled.count = 0;
    limit_depth(frames, 0);
}

static void collapse_all(const struct vms_context *context)
{
    set_all_collapsed(context, true);
}

static void expand_all(const struct vms_context *context)
{
    set_all_collapsed(context, false);
}

static void step_depth(const struct vms_context *context)
{
    struct frames *frames = context->state;
    uint32_t deepest = vms_calls_of(context->tab)->tree->merged.depth;
    uint32_t depth = frames->most_depth ? frames->most_depth : deepest;
    depth = context->choice ? VMS_MAX(depth, 2) - 1 : depth + 1;
    limit_depth(frames, depth >= deepest ? 0 : depth);
}

static void set_depth(struct vms_app *app, const char *text)
{
    uint64_t depth = 0;
    if (*text && !vms_parse_u64(text, &depth))
        vms_app_say(app, VMS_GROWN, "\"%s\" is not a number (0 means no limit)", text);
    else if (app->tab)
        limit_depth(vms_view_context(app, app->tab, &vms_frames_view).state, (uint32_t)VMS_MIN(depth, UINT32_MAX - 1));
}

static void ask_depth(const struct vms_context *context)
{
    const struct frames *frames = context->state;
    vms_prompt_open(context->app, (struct vms_prompt){.label = "Depth limit", .accept = set_depth},
                    vms_id_label(frames->most_depth).text);
}

static const struct vms_binding keys[] = {
    {{VMS_KEY_ENTER}, "list the frame's blocks", open_blocks, .hint = "blocks"},
    {{VMS_KEY_UP, VMS_KEY_DOWN}, "choose a frame", .handle = choose_frame},
    VMS_LIST_BINDINGS(choose_frame),
    {{VMS_KEY_LEFT, VMS_KEY_RIGHT}, "collapse or expand the frame", .handle = collapse_or_expand},
    {{'c'}, "collapse all", collapse_all, .hint = "collapse"},
    {{'e'}, "expand all", expand_all, .hint = "expand"},
    {{'d'}, "limit the depth", ask_depth, .hint = "depth"},
    {{'+', '-'}, "; %s change it by one", .handle = step_depth},
    {.include = vms_calls_keys},
    {{VMS_KEY_ESCAPE}, "clear the search", .handle = vms_calls_clear_search},
    {{VMS_KEY_PICK_ITEM}, .handle = pick_marker},
    {.keys = {0}},
};

const struct vms_view vms_frames_view = {
    .name = "Frames",
    .state = {sizeof(struct frames), .release = release},
    .keys = keys,
    .draw = draw,
    .is_ready = vms_calls_are_ready,
    .start = vms_calls_start,
    .load = vms_calls_load,
    .child = &vms_blocks_view,
    .needs_stacks = true,
};
