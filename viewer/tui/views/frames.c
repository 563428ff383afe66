#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/tui/views/calls.h"

enum { WIDE = 110, NAME_ROOM = 28 };

static bool is_open(const struct vms_tree_state *calls, uint32_t node)
{
    return !calls->collapsed[node] &&
           (!calls->most_depth || calls->tree->merged.nodes.items[node].depth < calls->most_depth);
}

static void toggle(struct vms_tree_state *calls, uint32_t node)
{
    size_t at = 0;
    while (at < calls->toggled.count && calls->toggled.items[at] != node)
        at++;
    if (at < calls->toggled.count)
        calls->toggled.items[at] = calls->toggled.items[--calls->toggled.count];
    else
        vms_vec_push(&calls->toggled, node);
    calls->rows_are_fresh = false;
}

/* A search shows its matches whatever was collapsed. */
static void list_rows(struct vms_tree_state *calls)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const uint8_t *marks = calls->search.marks;
    calls->collapsed = vms_realloc(calls->collapsed, tree->nodes.count, sizeof *calls->collapsed);
    memset(calls->collapsed, calls->all_collapsed, tree->nodes.count);
    calls->collapsed[0] = false;
    VMS_EACH(node, &calls->toggled)
        calls->collapsed[*node] = !calls->collapsed[*node];
    for (size_t i = 0; marks && i < tree->nodes.count; i++)
        calls->collapsed[i] = calls->collapsed[i] && !(marks[i] & VMS_MARK_ABOVE_MATCH);
    vms_tree_list_rows(tree, calls->collapsed, marks, calls->most_depth, &calls->rows);
    calls->rows_are_fresh = true;
}

/* Puts the cursor on the chosen node, or on its nearest ancestor that has a row. */
static void refresh(struct vms_tree_state *calls)
{
    const struct vms_tree_node *nodes = calls->tree->merged.nodes.items;
    if (!calls->rows_are_fresh)
        list_rows(calls);
    if (calls->list.row < calls->rows.count && calls->rows.items[calls->list.row] == calls->chosen)
        return;
    for (uint32_t node = calls->chosen; node; node = nodes[node].parent)
        if (!is_open(calls, nodes[node].parent) || (calls->search.marks && !calls->search.marks[node]))
            calls->chosen = nodes[node].parent;
    for (calls->list.row = 0; calls->rows.items[calls->list.row] != calls->chosen;)
        calls->list.row++;
}

static bool has_next_sibling(const struct vms_tree_state *calls, uint32_t node)
{
    const struct vms_tree_node *parent = &calls->tree->merged.nodes.items[calls->tree->merged.nodes.items[node].parent];
    for (uint32_t next = node + 1; next < parent->first_child + parent->child_count; next++)
        if (!calls->search.marks || calls->search.marks[next])
            return true;
    return false;
}

/* The first `skipped` levels are scrolled out to the left. */
static void draw_name(const struct vms_tree_state *calls, struct vms_pen *pen, uint32_t number, uint32_t skipped)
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
    bool open = is_open(calls, number);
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

static void draw(struct vms_app *app, struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    (void)app;
    struct vms_tree_state *calls = &tab->calls;
    const struct vms_merged_tree *tree = &calls->tree->merged;
    if (!vms_calls_check(tab, canvas, area))
        return;
    refresh(calls);
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    vms_calls_draw_state(tab, &pen);
    vms_pen_write(&pen, VMS_FAINT, "%s", vms_quantity_label(calls->rows.count, "row").text);
    if (calls->most_depth)
        vms_pen_write(&pen, VMS_WARNING, ", to depth %u of %u", calls->most_depth, tree->depth);
    vms_calls_draw_details(tab, canvas, vms_rect_cut_bottom(&area, 2));
    vms_rect_cut_bottom(&area, area.height >= 24);

    pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    draw_figures(tree, &pen, NULL, area.width >= WIDE);
    uint32_t depth = tree->nodes.items[calls->chosen].depth,
             room = (uint32_t)VMS_MAX(1, (pen.end - pen.x - NAME_ROOM) * 2 / 3);
    vms_pen_write(&pen, VMS_FAINT, "FRAME");
    for (int i = 0, shown = vms_list_draw(&calls->list, canvas, area, calls->rows.count); i < shown; i++) {
        const uint32_t *number = &calls->rows.items[calls->list.top + (size_t)i];
        pen = vms_pen_at(canvas, area, i);
        draw_figures(tree, &pen, number, area.width >= WIDE);
        draw_name(calls, &pen, *number, depth - VMS_MIN(depth, room));
    }
}

static void open_blocks(struct vms_app *app, struct vms_tab *tab)
{
    if (tab->calls.tree->merged.options.kind == VMS__BLOCK_KIND__CPU_SAMPLE) {
        vms_app_say(app, VMS_WARNING, "CPU samples have no blocks");
        return;
    }
    /* A tree that is on its way would move the cursor. */
    vms_job_cancel(tab->job);
    vms_tab_resume(tab);
    tab->calls.wants_blocks = true;
    tab->calls.block_list = (struct vms_list){0};
}

static void limit_depth(struct vms_tree_state *calls, bool deeper)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    uint32_t depth = calls->most_depth ? calls->most_depth : tree->depth;
    depth = deeper ? depth + 1 : VMS_MAX(depth, 2) - 1;
    calls->most_depth = depth >= tree->depth ? 0 : depth;
    calls->rows_are_fresh = false;
}

static void set_depth(struct vms_app *app, const char *text)
{
    uint64_t depth = 0;
    if (*text && !vms_parse_u64(text, &depth)) {
        vms_app_say(app, VMS_GROWN, "\"%s\" is not a number (0 means no limit)", text);
    } else if (app->tab) {
        app->tab->calls.most_depth = (uint32_t)VMS_MIN(depth, UINT32_MAX - 1);
        app->tab->calls.rows_are_fresh = false;
    }
}

static bool handle(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    struct vms_tree_state *calls = &tab->calls;
    refresh(calls);
    const struct vms_tree_node *node = &calls->tree->merged.nodes.items[calls->chosen];
    int key = event->key;
    if (key == VMS_KEY_ENTER || (key == VMS_KEY_PICK_ROW && event->value == calls->list.row)) {
        open_blocks(app, tab);
    } else if (vms_list_handle(&calls->list, event, calls->rows.count)) {
        calls->chosen = calls->rows.items[calls->list.row];
    } else if (key == VMS_KEY_LEFT || key == VMS_KEY_RIGHT) {
        if (node->child_count && calls->collapsed[calls->chosen] == (key == VMS_KEY_RIGHT))
            toggle(calls, calls->chosen);
        else
            calls->chosen = key == VMS_KEY_LEFT ? node->parent : node->child_count ? node->first_child : calls->chosen;
    } else if (key == VMS_KEY_PICK_ITEM) {
        toggle(calls, calls->chosen = (uint32_t)event->value);
    } else if (key == 'c' || key == 'e') {
        calls->all_collapsed = key == 'c';
        calls->toggled.count = calls->most_depth = 0;
        calls->rows_are_fresh = false;
    } else if (key == '+' || key == '-') {
        limit_depth(calls, key == '+');
    } else if (key == 'd') {
        vms_prompt_open(app, (struct vms_prompt){.label = "Depth limit", .accept = set_depth},
                        vms_id_label(calls->most_depth).text);
    } else {
        return vms_calls_handle(app, tab, event);
    }
    return true;
}

static const struct vms_key_help keys[] = {
    {"Enter", "list the frame's blocks", VMS_KEY_ENTER, "blocks"},
    {"← →", "collapse or expand the frame", 0, NULL},
    {"c", "collapse all", 'c', "collapse"},
    {"e", "expand all", 'e', "expand"},
    {"d", "limit the depth; + and - change it by one", 'd', "depth"},
    VMS_CALLS_KEYS,
    {0},
};

const struct vms_view vms_frames_view = {"Frames", VMS_NEEDS_TREE, keys, draw, handle};
