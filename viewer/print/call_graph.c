#include "viewer/print/call_graph.h"

#include "viewer/analysis/calls/cpu_samples.h"
#include "viewer/analysis/calls/merged_tree.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/print/stacks.h"

enum { INNERMOST_ROWS = 10, DEEPEST_INDENT = 40 };

struct branch {
    uint32_t node, indent;
    uint64_t thread_samples;
    bool forks; /* from siblings */
};

static void add_row(struct vms_table *table, const struct vms_merged_tree *tree, const struct branch *branch)
{
    const struct vms_tree_node *node = &tree->nodes.items[branch->node];
    uint64_t own = vms_tree_own(tree, branch->node, VMS_NOW);
    int indent = (int)VMS_MIN(branch->indent, DEEPEST_INDENT) * 2;
    VMS_AUTO_FREE char *name =
        vms_format("%*s%s", indent, branch->forks ? "+ " : "", vms_tree_name(tree, branch->node));
    vms_table_count(table, node->value[VMS_NOW]);
    vms_table_share(table, node->value[VMS_NOW], branch->thread_samples);
    vms_table_text(table, VMS_BOLD, own ? vms_count_label(own).text : "");
    vms_table_text_aside(table, node->depth == 1 ? VMS_BOLD : (own ? VMS_CYAN : VMS_PLAIN), name,
                         vms_tree_place(tree, branch->node));
}

/* Stacks are deep and terminals narrow, so only a fork indents. Returns the calls that it left out. */
static uint64_t add_thread(struct vms_table *table, const struct vms_merged_tree *tree, uint32_t thread,
                           double threshold)
{
    VMS_AUTO_VEC VMS_VEC(struct branch) pending = {0};
    uint64_t samples = tree->nodes.items[thread].value[VMS_NOW], left_out = 0;
    vms_vec_push(&pending, (struct branch){thread, 0, samples, false});
    while (pending.count) {
        struct branch branch = pending.items[--pending.count];
        const struct vms_tree_node *node = &tree->nodes.items[branch.node];
        add_row(table, tree, &branch);
        uint32_t shown = 0;
        while (shown < node->child_count &&
               !vms_is_below_threshold(tree->nodes.items[node->first_child + shown].value[VMS_NOW], samples, threshold))
            shown++;
        left_out += node->child_count - shown;
        bool forks = shown > 1;
        for (uint32_t i = shown; i--;)
            vms_vec_push(&pending, (struct branch){node->first_child + i,
                                                   branch.indent + (forks || branch.node == thread), samples, forks});
    }
    return left_out;
}

static void print_threads(const struct vms_model *model, double threshold)
{
    static const struct vms_column columns[] = {
        {"SAMPLES", VMS_RIGHT, 0},
        {"SHARE", VMS_RIGHT, 1},
        {"SELF", VMS_RIGHT, 2},
        {"CALL GRAPH, CALLERS FIRST", VMS_TEXT, 0},
        {0},
    };
    VMS_SCOPED(vms_merged_tree_deinit) struct vms_merged_tree tree;
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_merged_tree_build(&tree, model, NULL, &(struct vms_tree_options){.kind = VMS__BLOCK_KIND__CPU_SAMPLE});
    vms_table_init(&table, columns);
    const struct vms_tree_node *root = &tree.nodes.items[0];
    uint64_t left_out = 0;
    for (uint32_t i = 0; i < root->child_count; i++)
        left_out += add_thread(&table, &tree, root->first_child + i, threshold);
    vms_table_finish(&table);
    if (left_out)
        vms_print_line(VMS_DIM, "%s %s under %g%% of their thread (--threshold 0 shows all)", vms_glyph("…", "..."),
                       vms_quantity_label(left_out, "more call").text, threshold);
}

static void print_innermost(const struct vms_model *model)
{
    static const struct vms_column columns[] = {
        {"SAMPLES", VMS_RIGHT, 0}, {"SHARE", VMS_RIGHT, 1}, {"INNERMOST FUNCTION, OVER ALL THREADS", VMS_TEXT, 0}, {0}};
    struct vms_tree_options options = {.kind = VMS__BLOCK_KIND__CPU_SAMPLE, .callees_first = true, .most_nodes = 1};
    VMS_SCOPED(vms_merged_tree_deinit) struct vms_merged_tree tree;
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_merged_tree_build(&tree, model, NULL, &options);
    vms_table_init(&table, columns);
    const struct vms_tree_node *root = &tree.nodes.items[0];
    uint32_t shown = VMS_MIN(root->child_count, INNERMOST_ROWS);
    for (uint32_t node = root->first_child; node < root->first_child + shown; node++) {
        vms_table_count(&table, tree.nodes.items[node].value[VMS_NOW]);
        vms_table_share(&table, tree.nodes.items[node].value[VMS_NOW], root->value[VMS_NOW]);
        vms_table_text_aside(&table, VMS_CYAN, vms_tree_name(&tree, node), vms_tree_place(&tree, node));
    }
    vms_table_finish(&table);
    if (shown < root->child_count)
        vms_print_line(VMS_DIM, "%s %s", vms_glyph("…", "..."),
                       vms_quantity_label(root->child_count - shown, "more function").text);
}

void vms_print_call_graph(const struct vms_model *model, double threshold)
{
    print_threads(model, threshold);
    putchar('\n');
    print_innermost(model);
}

static void print_row(struct vms_json_frames *frames, const struct vms_model_process *process,
                      const struct vms_total *total)
{
    const struct vms_model_thread *thread = &process->threads.items[total->thread];
    struct vms_label id = vms_id_label(thread->id);
    json_t *row = json_object();
    vms_json_number(row, "samples", total->count);
    vms_json_text(row, "thread", thread->name || thread->id == VMS_UNKNOWN ? thread->name : id.text);
    vms_json_number(row, "thread_id", thread->id);
    vms_json_number(row, "pid", process->info->pid);
    vms_json_begin_row(row);
    vms_json_print_frames(frames, process, process->leaf_of_stack.items[total->stack]);
    vms_json_end_row();
}

void vms_print_call_graph_json(const struct vms_model *model, double threshold)
{
    VMS_SCOPED(vms_json_frames_deinit) struct vms_json_frames frames = {0};
    uint64_t left_out = 0;
    VMS_EACH(process, &model->processes) {
        VMS_AUTO_VEC vms_sampled_stacks stacks = {0};
        left_out += vms_rank_cpu_samples(*process, threshold, &stacks);
        VMS_EACH(stack, &stacks)
            print_row(&frames, *process, *stack);
    }
    if (left_out)
        vms_print_note("the threshold leaves out %s", vms_quantity_label(left_out, "sample").text);
}
