#include <math.h>
#include <string.h>

#include "viewer/tui/views/calls.h"
#include "viewer/tui/views/model_widgets.h"

enum {
    GROWTH_WIDTH = 36,
    LEAST_NAME = 6,
    GROWTH_BESIDE = 118,
    GROWTH_ROWS = 4,
    LEAST_LARGEST = 6,
    LONGEST_CRUMB = 22,
    MATCH_COLOUR = 0xdb61a2,
    SAME_COLOUR = 0x444c56
};

struct atlas {
    vms_icicle icicle; /* as last drawn */
    uint64_t calls_version;
    uint32_t top_level;
    size_t next_growth;
};

extern const struct vms_view vms_atlas_view;

static void release(void *state)
{
    vms_vec_deinit(&((struct atlas *)state)->icicle);
}

/* The first view has nothing to say about CPU samples. */
static void start(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    vms_calls_start(context);
    if (tab->view == context->app->views->numbered[0] &&
        vms_model_main_kind(&tab->snapshot->model) == VMS__BLOCK_KIND__CPU_SAMPLE)
        tab->view = &vms_atlas_view;
}

static uint32_t hash_text(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    return hash ^ hash >> 15;
}

/* The program's own code is warm, and each library has a cool range of its own. A name keeps its shade. */
static uint32_t colour_by_name(const struct vms_tree_label *label)
{
    static const uint32_t ranges[][2] = {
        {0xf0542d, 0xffd43b}, {0x0c8599, 0x3bc9db}, {0x3b5bdb, 0x74a5fc}, {0x2b8a3e, 0x69db7c}, {0x7048e8, 0xb197fc}};
    bool is_library = strstr(label->image, ".so") || strstr(label->image, ".dylib");
    const uint32_t *range = ranges[is_library ? 1 + hash_text(label->image) % (VMS_COUNT(ranges) - 1) : 0];
    return vms_blend(range[0], range[1], (hash_text(label->name) % 256) / 255.0);
}

static uint32_t colour_of(const struct vms_calls *calls, uint32_t number)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const struct vms_tree_node *node = &tree->nodes.items[number];
    uint64_t now = node->value[VMS_NOW], before = node->value[VMS_BASE];
    uint32_t colour = number ? colour_by_name(&tree->labels.items[node->label]) : SAME_COLOUR;
    if (tree->compares) {
        double strength = sqrt(1 - vms_share(VMS_MIN(now, before), VMS_MAX(now, before)));
        colour = now == before
                     ? SAME_COLOUR
                     : vms_blend(now > before ? 0x6b3a3f : 0x344a6b, now > before ? 0xf03e3e : 0x2f81f7, strength);
        colour = vms_blend(colour, VMS_PAPER, (hash_text(vms_tree_name(tree, number)) % 4) * 0.06);
    }
    if (!calls->search.marks)
        return colour;
    return calls->search.marks[number] & VMS_MARK_MATCH ? MATCH_COLOUR : vms_blend(colour, VMS_PAPER, 0.65);
}

/* A comparison's signed figure comes before the name, since colour alone must not carry it. */
static void draw_box(const struct vms_calls *calls, struct vms_canvas *canvas, struct vms_rect box, uint32_t number)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const struct vms_tree_node *node = &tree->nodes.items[number];
    bool is_match = calls->search.marks && calls->search.marks[number] & VMS_MARK_MATCH;
    uint32_t paper = number == calls->chosen ? 0xf0f6fc | VMS_MARKED : colour_of(calls, number);
    uint32_t ink = vms_ink_on(paper) | (is_match || number == calls->chosen ? VMS_STRONG : 0);
    vms_canvas_fill(canvas, box, paper);
    vms_canvas_button(canvas, box, VMS_KEY_PICK_ROW, number);
    for (int y = box.y; y < box.y + box.height; y++) {
        for (int x = box.x + 1; !canvas->blocks && x < box.x + box.width; x++)
            vms_canvas_put(canvas, x, y, (struct vms_cell){is_match ? '*' : '_', ink, paper});
        vms_canvas_put(canvas, box.x, y, (struct vms_cell){L'▏', canvas->blocks ? VMS_PAPER : ink, paper});
    }
    vms_rect_cut_left(&box, 1);
    if (box.width < 3)
        return;
    const char *name = vms_tree_name(tree, number);
    struct vms_label figure = tree->compares
                                  ? vms_tree_change_label(tree, node->value)
                                  : vms_tree_value_label(tree, node->value[VMS_NOW], node->variance[VMS_NOW]);
    int room = box.width - vms_cells_of(figure.text) - 1;
    struct vms_pen pen = vms_pen_at(canvas, box, box.height - 1);
    uint32_t faint = vms_blend(ink, paper, tree->compares ? 0 : 0.3);
    if (box.height > 1 && room >= -1)
        vms_pen_write(&pen, faint, "%s", figure.text);
    else if (box.height == 1 && room >= (tree->compares ? 0 : vms_cells_of(name) + 1))
        vms_pen_write_last(&pen, faint, "%s%s ", room ? " " : "", figure.text);
    else if (tree->compares)
        vms_pen_write(&pen, ink, "%s",
                      node->value[VMS_NOW] == node->value[VMS_BASE]  ? ""
                      : node->value[VMS_NOW] > node->value[VMS_BASE] ? "+"
                                                                     : "-");
    if (box.height > 1)
        pen = vms_pen_at(canvas, box, 0);
    vms_pen_write(&pen, ink, "%s", name);
}

/* A cursor that a search or the other view has moved may be outside the zoom, or too narrow to show. */
static void lay_out(struct atlas *atlas, struct vms_calls *calls, struct vms_rect area)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const struct vms_tree_node *nodes = tree->nodes.items;
    while (!vms_tree_is_within(tree, calls->chosen, calls->zoom))
        calls->zoom = nodes[calls->zoom].parent;
    if ((__uint128_t)nodes[calls->chosen].width * (unsigned)area.width < nodes[calls->zoom].width)
        for (calls->zoom = calls->chosen;
             nodes[nodes[calls->zoom].parent].width / 8 < nodes[calls->chosen].width && calls->zoom;)
            calls->zoom = nodes[calls->zoom].parent;
    uint32_t level = nodes[calls->chosen].depth - nodes[calls->zoom].depth;
    vms_icicle_lay_out(tree, calls->zoom, (uint32_t)area.width,
                       VMS_MAX(level, atlas->top_level) + (uint32_t)area.height + 1, &atlas->icicle);
    atlas->calls_version = calls->version;
}

/* Returns the number of rows that it takes. */
static int draw_icicle(struct atlas *atlas, struct vms_calls *calls, struct vms_canvas *canvas, struct vms_rect area)
{
    if (area.width < 1 || area.height < 1)
        return 0;
    lay_out(atlas, calls, area);
    const struct vms_tree_node *nodes = calls->tree->merged.nodes.items;
    uint32_t levels = atlas->icicle.items[atlas->icicle.count - 1].level + 1;
    int height = levels * 2 <= (uint32_t)area.height ? 2 : 1;
    uint32_t shown = (uint32_t)(area.height / height), level = nodes[calls->chosen].depth - nodes[calls->zoom].depth;
    atlas->top_level = VMS_MIN(VMS_MIN(atlas->top_level, level), levels - VMS_MIN(levels, shown));
    if (level >= atlas->top_level + shown)
        atlas->top_level = level + 1 - shown;
    VMS_EACH(box, &atlas->icicle) {
        if (box->level >= atlas->top_level && box->level < atlas->top_level + shown)
            draw_box(calls, canvas,
                     (struct vms_rect){area.x + (int)box->left, area.y + (int)(box->level - atlas->top_level) * height,
                                       (int)(box->right - box->left), height},
                     box->node);
    }
    if (atlas->top_level)
        vms_canvas_put(canvas, area.x + area.width, area.y, (struct vms_cell){L'↑', VMS_ACCENT, VMS_CLEAR});
    if (levels > atlas->top_level + shown)
        vms_canvas_put(canvas, area.x + area.width, area.y + area.height - 1,
                       (struct vms_cell){L'↓', VMS_ACCENT, VMS_CLEAR});
    return (int)VMS_MIN(levels, shown) * height;
}

static void draw_breadcrumbs(const struct vms_calls *calls, struct vms_pen pen)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    VMS_AUTO_VEC vms_tree_rows path = {0};
    uint32_t node = calls->zoom;
    for (int room = pen.end - pen.x - (int)sizeof "all > ..."; node; node = tree->nodes.items[node].parent) {
        if ((room -= VMS_MIN(LONGEST_CRUMB, vms_cells_of(vms_tree_name(tree, node))) + 3) < 0 && path.count)
            break;
        vms_vec_push(&path, node);
    }
    vms_vec_push(&path, 0);
    for (size_t i = path.count; i--;) {
        const char *name = vms_tree_name(tree, path.items[i]);
        int from = pen.x;
        vms_pen_column(&pen, -VMS_MIN(LONGEST_CRUMB, vms_cells_of(name)), i ? VMS_ACCENT : VMS_BRIGHT, name);
        vms_pen_button(&pen, from, VMS_KEY_PICK_ITEM, path.items[i]);
        vms_pen_write(&pen, VMS_FAINT, "%s%s", i ? "› " : "", node && i + 1 == path.count ? "… › " : "");
    }
}

static void draw_growth(const struct atlas *atlas, const struct vms_calls *calls, struct vms_canvas *canvas,
                        struct vms_rect area)
{
    const struct vms_view_tree *tree = calls->tree;
    vms_draw_heading(vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0),
                     tree->growth.count ? "Top growth" : "Nothing grew");
    size_t current = atlas->next_growth - (atlas->next_growth > 0);
    size_t first = area.height > 0 && current >= (size_t)area.height ? current + 1 - (size_t)area.height : 0;
    for (size_t i = first; i < tree->growth.count && (int)(i - first) < area.height; i++) {
        const struct vms_tree_change *change = &tree->growth.items[i];
        struct vms_rect row = {area.x, area.y + (int)(i - first), area.width, 1};
        if (change->node == calls->chosen)
            vms_canvas_fill(canvas, row, VMS_CHOSEN);
        vms_canvas_button(canvas, row, VMS_KEY_PICK_OPTION, i);
        struct vms_pen pen = vms_pen_at(canvas, row, 0);
        vms_pen_column(&pen, 11, VMS_GROWN, vms_tree_change_label(&tree->merged, change->value).text);
        const char *place = vms_tree_place(&tree->merged, change->site);
        if (strchr(place, ':') && pen.end - pen.x >= vms_cells_of(place) + LEAST_NAME)
            vms_pen_write_last(&pen, VMS_FAINT, " %s", place);
        vms_pen_write(&pen, VMS_INK, "%s", vms_tree_name(&tree->merged, change->site));
        uint32_t caller = tree->merged.nodes.items[change->site].parent;
        if (caller && pen.end - pen.x > 8)
            vms_pen_write(&pen, VMS_FAINT, " ← %s", vms_tree_name(&tree->merged, caller));
    }
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct vms_calls *calls = vms_calls_of(tab);
    if (!vms_calls_check(tab, canvas, area))
        return;
    struct vms_pen top = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    vms_calls_draw_details(calls, canvas, vms_rect_cut_bottom(&area, 2));
    vms_rect_cut_bottom(&area, area.height >= 24);
    if (calls->tree->merged.compares) {
        bool beside = area.width >= GROWTH_BESIDE;
        draw_growth(context->state, calls, canvas,
                    beside ? vms_rect_cut_right(&area, VMS_MAX(GROWTH_WIDTH, area.width / 4))
                           : vms_rect_cut_bottom(&area, VMS_MAX(GROWTH_ROWS, area.height / 4)));
        vms_rect_cut_right(&area, beside ? 2 : 0);
    }
    vms_rect_cut_top(&area, draw_icicle(context->state, calls, canvas, area) + 1);
    if (!calls->tree->merged.compares && area.height >= LEAST_LARGEST)
        vms_draw_largest(calls->tree->now, canvas, area);
    vms_calls_draw_state(calls, &top);
    draw_breadcrumbs(calls, top);
}

static void go_down(struct vms_calls *calls)
{
    const struct vms_tree_node *node = &calls->tree->merged.nodes.items[calls->chosen];
    calls->chosen = node->child_count ? node->first_child : calls->chosen;
}

static void go_up(struct vms_calls *calls)
{
    calls->chosen = calls->tree->merged.nodes.items[calls->chosen].parent;
}

/* Moves among the boxes that show. */
static void go_sideways(const struct atlas *atlas, struct vms_calls *calls, int across)
{
    const struct vms_icicle_box *boxes = atlas->icicle.items;
    for (size_t i = 0; atlas->calls_version == calls->version && i < atlas->icicle.count; i++) {
        size_t next = across < 0 ? i - 1 : i + 1;
        if (boxes[i].node == calls->chosen && next < atlas->icicle.count && boxes[next].level == boxes[i].level) {
            calls->chosen = boxes[next].node;
            return;
        }
    }
}

static void move(const struct vms_context *context)
{
    struct vms_direction direction = vms_direction_of(context);
    if (direction.across)
        go_sideways(context->state, vms_calls_of(context->tab), direction.across);
    else
        (direction.down > 0 ? go_down : go_up)(vms_calls_of(context->tab));
}

static void scroll(const struct vms_context *context)
{
    (context->choice ? go_down : go_up)(vms_calls_of(context->tab));
}

static void go_to_leaf(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    while (calls->tree->merged.nodes.items[calls->chosen].child_count)
        go_down(calls);
}

static void zoom_in(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    calls->zoom = calls->chosen;
}

static void zoom_out(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    calls->chosen = calls->zoom;
    calls->zoom = calls->tree->merged.nodes.items[calls->zoom].parent;
}

static void show_all(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    calls->chosen = calls->zoom = 0;
}

static void go_back(const struct vms_context *context)
{
    (vms_calls_of(context->tab)->query ? vms_calls_clear_search : show_all)(context);
}

static void pick_box(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    if (context->event.value == calls->chosen)
        calls->zoom = calls->chosen;
    calls->chosen = (uint32_t)context->event.value;
}

static void pick_breadcrumb(const struct vms_context *context)
{
    struct vms_calls *calls = vms_calls_of(context->tab);
    calls->chosen = calls->zoom = (uint32_t)context->event.value;
}

static void go_to_growth(struct atlas *atlas, struct vms_calls *calls, size_t index)
{
    if (!calls->tree->growth.count)
        return;
    index %= calls->tree->growth.count;
    calls->chosen = calls->tree->growth.items[index].node;
    atlas->next_growth = index + 1;
}

static void next_growth(const struct vms_context *context)
{
    struct atlas *atlas = context->state;
    go_to_growth(atlas, vms_calls_of(context->tab), atlas->next_growth);
}

static void pick_growth(const struct vms_context *context)
{
    go_to_growth(context->state, vms_calls_of(context->tab), context->event.value);
}

static const struct vms_binding keys[] = {
    {VMS_ARROWS, "move", .handle = move},
    {{VMS_KEY_END}, "; %s goes to the heaviest leaf", .handle = go_to_leaf},
    {{VMS_KEY_ENTER}, "zoom to the frame", zoom_in, .hint = "zoom"},
    {{'+'}, ", as %s does", .handle = zoom_in},
    {{'-'}, "zoom out", zoom_out, .hint = "out"},
    {{VMS_KEY_BACKSPACE}, ", as %s does", .handle = zoom_out},
    {{'0'}, "; %s shows all", .handle = show_all},
    {{VMS_KEY_HOME}, "show all", .handle = show_all},
    {.include = vms_calls_keys},
    {{'e'}, "go to each of the top growths", .handle = next_growth},
    {{VMS_KEY_ESCAPE}, "clear the search, or else show all", .handle = go_back},
    {{VMS_KEY_WHEEL_UP, VMS_KEY_WHEEL_DOWN}, .handle = scroll},
    {{VMS_KEY_PICK_ROW}, .handle = pick_box},
    {{VMS_KEY_PICK_ITEM}, .handle = pick_breadcrumb},
    {{VMS_KEY_PICK_OPTION}, .handle = pick_growth},
    {.keys = {0}},
};

const struct vms_view vms_atlas_view = {
    .name = "Atlas",
    .state = {sizeof(struct atlas), .release = release},
    .keys = keys,
    .draw = draw,
    .is_ready = vms_calls_are_ready,
    .start = start,
    .load = vms_calls_load,
    .needs_stacks = true,
};
