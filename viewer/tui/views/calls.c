#include "viewer/tui/views/calls.h"

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/tui/views/model_widgets.h"

static void release(void *state)
{
    struct vms_calls *calls = state;
    vms_view_tree_kind.destroy(calls->tree);
    vms_tree_search_deinit(&calls->search);
    vms_vec_deinit(&calls->toggled);
    free(calls->query);
}

struct vms_calls *vms_calls_of(struct vms_tab *tab)
{
    static const struct vms_calls initial = {.options.kind = VMS__BLOCK_KIND__CPU_SAMPLE};
    static const struct vms_state_type type = {sizeof initial, &initial, release};
    return vms_view_states_get(&tab->states, &type);
}

void vms_calls_start(const struct vms_context *context)
{
    const struct vms_model *model = &context->tab->snapshot->model;
    struct vms_tree_options *options = &vms_calls_of(context->tab)->options;
    options->by_line = vms_model_main_kind(model) != VMS__BLOCK_KIND__CPU_SAMPLE;
    /* Massif cuts its stacks off at their outer ends, so they merge only from the inner ones. */
    options->callees_first = vms_starts_with(vms_or(model->summary->heap->source, ""), "massif");
}

static void set_query(struct vms_calls *calls, const char *query)
{
    char *copy = query && *query ? vms_strdup(query) : NULL;
    free(calls->query);
    calls->query = copy;
    calls->version++;
    if (calls->tree)
        vms_tree_search_run(&calls->search, &calls->tree->merged, copy ? copy : "");
}

/* The same path in the new tree; if it has only part of it, `whole` decides between that part and the root. */
static uint32_t carry(const struct vms_view_tree *from, const struct vms_view_tree *to, uint32_t node, bool whole)
{
    if (!from || from->merged.options.callees_first != to->merged.options.callees_first)
        return 0;
    uint32_t found = vms_tree_follow(&to->merged, &from->merged, node);
    return whole && to->merged.nodes.items[found].depth != from->merged.nodes.items[node].depth ? 0 : found;
}

static void adopt_tree(struct vms_tab *tab, void *tree)
{
    struct vms_calls *calls = vms_calls_of(tab);
    calls->chosen = carry(calls->tree, tree, calls->chosen, false);
    calls->zoom = carry(calls->tree, tree, calls->zoom, false);
    size_t kept = 0;
    VMS_EACH(node, &calls->toggled) {
        calls->toggled.items[kept] = carry(calls->tree, tree, *node, true);
        kept += calls->toggled.items[kept] != 0;
    }
    calls->toggled.count = kept;
    vms_view_tree_kind.destroy(calls->tree);
    calls->tree = tree;
    set_query(calls, calls->query);
}

void vms_calls_load(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    const struct vms_calls *calls = vms_calls_of(tab);
    const struct vms_view_tree *tree = calls->tree;
    const struct vms_tree_options *wanted = &calls->options;
    if (!tree || tree->now != tab->snapshot || tree->base != tab->base || tree->asked.kind != wanted->kind ||
        tree->asked.callees_first != wanted->callees_first || tree->asked.by_line != wanted->by_line)
        vms_tab_load_data(context->app, tab, &vms_view_tree_kind,
                          vms_view_tree_create(tab->snapshot, tab->base, *wanted), adopt_tree);
}

bool vms_calls_are_ready(const struct vms_context *context)
{
    return vms_calls_of(context->tab)->tree != NULL;
}

static bool is_of_samples(const struct vms_merged_tree *tree)
{
    return tree->options.kind == VMS__BLOCK_KIND__CPU_SAMPLE;
}

struct vms_label vms_tree_value_label(const struct vms_merged_tree *tree, uint64_t value, double variance)
{
    return is_of_samples(tree) ? vms_count_label(value) : vms_estimate_label(value, variance);
}

struct vms_label vms_tree_change_label(const struct vms_merged_tree *tree, const uint64_t value[VMS_SIDES])
{
    struct vms_label change =
        vms_signed_label(value[VMS_BASE], value[VMS_NOW], is_of_samples(tree) ? vms_count_label : vms_size_label);
    struct vms_label label;
    const float *variance = tree->nodes.items[0].variance;
    snprintf(label.text, sizeof label.text, "%s%.36s", variance[VMS_NOW] + variance[VMS_BASE] > 0 ? "~" : "",
             change.text);
    return label;
}

bool vms_calls_check(struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_view_tree *tree = vms_calls_of(tab)->tree;
    const struct vms_model *model = &tree->now->model;
    size_t count = tree->merged.nodes.count;
    if (count > 2 || (count == 2 && *vms_tree_name(&tree->merged, 1) != '('))
        return true;
    if (!model->summary->heap->bytes)
        vms_draw_notice(canvas, area, "The heap is empty in this snapshot.", NULL);
    else
        vms_draw_lack(canvas, area, model, model->summary->heap->bytes == VMS_UNKNOWN ? "heap" : "stacks",
                      vms_model_record_hint(model));
    struct vms_pen pen = vms_pen_at(canvas, area, area.height - 1);
    if (tab->points.count > 1)
        vms_pen_write(&pen, VMS_FAINT, "[ and ] go to the nearest snapshots with stacks");
    return false;
}

void vms_calls_draw_state(const struct vms_calls *calls, struct vms_pen *pen)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    const char *kind = is_of_samples(tree)                              ? "CPU samples"
                       : tree->options.kind == VMS__BLOCK_KIND__MAPPING ? "raw mappings"
                                                                        : "heap";
    vms_pen_write_last(pen, VMS_FAINT, " %s, %s first%s", kind, tree->options.callees_first ? "callees" : "callers",
                       tree->options.by_line ? ", by line" : "");
    if (calls->query)
        vms_pen_write_last(pen, 0xf778ba, " /%.20s: %s, %s ", calls->query,
                           vms_quantity_label(calls->search.matches, "frame").text,
                           vms_tree_value_label(tree, calls->search.value[VMS_NOW], 0).text);
    if (calls->tree->base && !tree->compares)
        vms_pen_write_last(pen, VMS_WARNING, " the baseline has no stacks to compare ");
    if (calls->tree->asked.by_line && !tree->options.by_line)
        vms_pen_write_last(pen, VMS_WARNING, " by function, as the builds may differ ");
    if (tree->cut_nodes)
        vms_pen_write_last(pen, VMS_WARNING, " %s cut short ", vms_quantity_label(tree->cut_nodes, "path").text);
}

void vms_calls_draw_details(const struct vms_calls *calls, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_merged_tree *tree = &calls->tree->merged;
    uint32_t chosen = calls->chosen;
    const struct vms_tree_node *node = &tree->nodes.items[chosen];
    const char *unit = is_of_samples(tree) ? "samples" : "B", *about = node->variance[VMS_NOW] > 0 ? "~" : "";
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_tree_name(tree, chosen));
    vms_pen_write(&pen, VMS_FAINT, "  %s", vms_tree_place(tree, chosen));
    if (node->cut)
        vms_pen_write(&pen, VMS_WARNING, "  some callers are left out; f shows them");

    pen = vms_pen_at(canvas, area, 1);
    vms_pen_write(&pen, VMS_INK, "%s%s %s", about, vms_count_label(node->value[VMS_NOW]).text, unit);
    if (*about)
        vms_pen_write(&pen, VMS_INK, " ±%s", vms_size_label(vms_margin(node->variance[VMS_NOW])).text);
    if (tree->compares)
        vms_pen_write(&pen, vms_change_ink(node->value[VMS_BASE], node->value[VMS_NOW]) | VMS_STRONG, "  %s %s",
                      vms_signed_label(node->value[VMS_BASE], node->value[VMS_NOW], vms_count_label).text, unit);
    if (tree->compares && node->variance[VMS_NOW] + node->variance[VMS_BASE] > 0)
        vms_pen_write(&pen, VMS_INK, " ±%s",
                      vms_size_label(vms_margin(node->variance[VMS_NOW] + node->variance[VMS_BASE])).text);
    vms_pen_write(&pen, VMS_FAINT, "  %s of all",
                  vms_percent_label(node->value[VMS_NOW], tree->nodes.items[0].value[VMS_NOW]).text);
    if (!is_of_samples(tree) && node->blocks[VMS_NOW] != VMS_UNKNOWN)
        vms_pen_write(&pen, VMS_FAINT, "  %s%s", about, vms_quantity_label(node->blocks[VMS_NOW], "block").text);
    vms_pen_write(&pen, VMS_FAINT, "  %s%s %s own", about, vms_count_label(vms_tree_own(tree, chosen, VMS_NOW)).text,
                  unit);
}

/* In reading order, and round again. */
static void go_to_match(struct vms_calls *calls, bool forwards)
{
    if (!calls->search.matches)
        return;
    VMS_AUTO_VEC vms_tree_rows rows = {0};
    vms_tree_list_rows(&calls->tree->merged, NULL, calls->search.marks, 0, &rows);
    size_t at = rows.count;
    while (--at && rows.items[at] != calls->chosen)
        continue;
    do
        at = (at + (forwards ? 1 : rows.count - 1)) % rows.count;
    while (!(calls->search.marks[rows.items[at]] & VMS_MARK_MATCH));
    calls->chosen = rows.items[at];
}

static void search(struct vms_app *app, const char *text)
{
    if (app->tab)
        set_query(vms_calls_of(app->tab), text);
}

static void end_search(struct vms_app *app, const char *text)
{
    (void)text;
    if (!app->tab)
        return;
    struct vms_calls *calls = vms_calls_of(app->tab);
    calls->chosen = calls->search.matches ? 0 : calls->chosen;
    go_to_match(calls, true);
}

/* These keys also go on after a failure, as the tree that they ask for may load. */
static struct vms_calls *resume(const struct vms_context *context)
{
    vms_tab_resume(context->tab);
    return vms_calls_of(context->tab);
}

static void ask_search(const struct vms_context *context)
{
    vms_prompt_open(context->app, (struct vms_prompt){.label = "Search", .accept = end_search, .change = search},
                    vms_or(resume(context)->query, ""));
}

static void next_match(const struct vms_context *context)
{
    go_to_match(resume(context), !context->choice);
}

void vms_calls_clear_search(const struct vms_context *context)
{
    if (vms_calls_of(context->tab)->query)
        set_query(resume(context), NULL);
}

static void flip(const struct vms_context *context)
{
    struct vms_calls *calls = resume(context);
    calls->options.callees_first = !calls->options.callees_first;
}

static void toggle_lines(const struct vms_context *context)
{
    struct vms_calls *calls = resume(context);
    calls->options.by_line = !calls->options.by_line;
}

static void next_kind(const struct vms_context *context)
{
    enum { KINDS = VMS__BLOCK_KIND__CPU_SAMPLE + 1 };
    struct vms_calls *calls = resume(context);
    for (unsigned step = 1; step < KINDS; step++) {
        Vms__BlockKind kind = (calls->tree->merged.options.kind + step) % KINDS;
        if (vms_model_has_kind(&calls->tree->now->model, kind)) {
            calls->options.kind = kind;
            return;
        }
    }
    vms_app_say(context->app, VMS_WARNING, "This snapshot has nothing else to show here");
}

const struct vms_binding vms_calls_keys[] = {
    {{'/'}, "search", ask_search, .hint = "search"},
    {{'n', 'N'}, "; %s go through the matches", .handle = next_match},
    {{'f'}, "put callers or callees first", flip, .hint = "flip"},
    {{'L'}, "tell the lines of a function apart, or not", .handle = toggle_lines},
    {{'m'}, "show the heap, raw mappings or CPU samples", .handle = next_kind},
    {.keys = {0}},
};
