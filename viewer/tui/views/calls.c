#include "viewer/tui/views/calls.h"

#include "viewer/output/labels.h"
#include "viewer/tui/views/model_widgets.h"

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

bool vms_calls_check(const struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_view_tree *tree = tab->calls.tree;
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

void vms_calls_draw_state(const struct vms_tab *tab, struct vms_pen *pen)
{
    const struct vms_tree_state *calls = &tab->calls;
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

void vms_calls_draw_details(const struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_merged_tree *tree = &tab->calls.tree->merged;
    uint32_t chosen = tab->calls.chosen;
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
static void go_to_match(struct vms_tree_state *calls, bool forwards)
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
        vms_tab_search(app->tab, text);
}

static void end_search(struct vms_app *app, const char *text)
{
    (void)text;
    if (!app->tab)
        return;
    app->tab->calls.chosen = app->tab->calls.search.matches ? 0 : app->tab->calls.chosen;
    go_to_match(&app->tab->calls, true);
}

static void next_kind(struct vms_app *app, struct vms_tree_state *calls)
{
    enum { KINDS = VMS__BLOCK_KIND__CPU_SAMPLE + 1 };
    for (unsigned step = 1; step < KINDS; step++) {
        Vms__BlockKind kind = (calls->tree->merged.options.kind + step) % KINDS;
        if (vms_model_has_kind(&calls->tree->now->model, kind)) {
            calls->options.kind = kind;
            return;
        }
    }
    vms_app_say(app, VMS_WARNING, "This snapshot has nothing else to show here");
}

bool vms_calls_handle(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    struct vms_tree_state *calls = &tab->calls;
    if (event->key == '/')
        vms_prompt_open(app, (struct vms_prompt){.label = "Search", .accept = end_search, .change = search},
                        vms_or(calls->query, ""));
    else if (event->key == 'n' || event->key == 'N')
        go_to_match(calls, event->key == 'n');
    else if (event->key == VMS_KEY_ESCAPE && calls->query)
        vms_tab_search(tab, NULL);
    else if (event->key == 'f')
        calls->options.callees_first = !calls->options.callees_first;
    else if (event->key == 'L')
        calls->options.by_line = !calls->options.by_line;
    else if (event->key == 'm')
        next_kind(app, calls);
    else
        return false;
    vms_tab_resume(tab);
    return true;
}
