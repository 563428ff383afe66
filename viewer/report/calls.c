#include "viewer/report/calls.h"

#include <math.h>
#include <string.h>

#include "common/base/units.h"

/* An inverted tree can need a node for every frame of every stack, so it stops growing at this many times the limit. */
enum { INVERTED_ROOM = 4 };

static uint32_t intern(struct vms_report_calls *calls, const char *text)
{
    return vms_intern(&calls->texts, text, strlen(text), NULL);
}

static struct vms_call_node name_call(struct vms_report_calls *calls, const char *name, const char *image,
                                      const char *place)
{
    uint32_t key[] = {intern(calls, name), intern(calls, image), intern(calls, place)};
    return (struct vms_call_node){
        .site = vms_intern(&calls->sites, key, sizeof key, NULL), .name = key[0], .place = key[2]};
}

static struct vms_call_node name_the_rest(struct vms_report_calls *calls)
{
    return name_call(calls, "(smaller calls, merged)", "", "");
}

static uint64_t call_key(uint32_t parent, const struct vms_call_node *call)
{
    return (uint64_t)parent << 32 | call->site;
}

static uint32_t descend(struct vms_call_tree *tree, uint32_t parent, struct vms_call_node call)
{
    uint64_t *child = vms_map_at(&tree->child_of_call, call_key(parent, &call));
    if (!*child) {
        *child = tree->nodes.count;
        call.parent = parent;
        call.stack = 0;
        vms_vec_push(&tree->nodes, call);
    }
    return (uint32_t)*child;
}

static void tree_deinit(struct vms_call_tree *tree)
{
    vms_vec_deinit(&tree->nodes);
    vms_map_deinit(&tree->child_of_call);
}

static uint64_t own_blocks(const struct vms_merged_tree *tree, const struct vms_tree_node *node)
{
    uint64_t own = node->blocks[VMS_NOW];
    for (uint32_t i = 0; own != VMS_UNKNOWN && i < node->child_count; i++)
        own -= VMS_MIN(own, tree->nodes.items[node->first_child + i].blocks[VMS_NOW]);
    return own;
}

static double *own_variances(const struct vms_model *model, const struct vms_merged_tree *tree)
{
    double *variances = vms_alloc(tree->nodes.count, sizeof *variances);
    VMS_EACH(process, &model->processes) {
        VMS_EACH(total, &(*process)->totals) {
            struct vms_block like = {.stack = total->stack, .block_class = total->block_class};
            if (total->kind == tree->options.kind && total->variance > 0)
                variances[vms_tree_node_of_block(tree, (*process)->index, &like)] += total->variance;
        }
    }
    return variances;
}

uint32_t *vms_report_calls_add(struct vms_report_calls *calls, const struct vms_model *model,
                               const struct vms_merged_tree *tree, struct vms_pack *pack, json_t *object,
                               const char *key)
{
    if (!calls->tree.nodes.count)
        vms_vec_push(&calls->tree.nodes, name_call(calls, "all", "", ""));
    struct vms_pack_table amounts = {.names = {"+stack", "value", "blocks", "deviation"}};
    VMS_AUTO_FREE double *variances = own_variances(model, tree);
    VMS_AUTO_FREE uint32_t *shared = vms_alloc(tree->nodes.count, sizeof *shared);
    uint32_t *stacks = vms_alloc(tree->nodes.count, sizeof *stacks);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct vms_tree_node *node = &tree->nodes.items[i];
        const struct vms_tree_label *label = &tree->labels.items[node->label];
        struct vms_call_node call = name_call(calls, label->name, label->image, vms_tree_place(tree, i));
        shared[i] = descend(&calls->tree, shared[node->parent], call);
        struct vms_call_node *found = &calls->tree.nodes.items[shared[i]];

        uint64_t value = vms_tree_own(tree, i, VMS_NOW), blocks = own_blocks(tree, node);
        if (!value && (!blocks || blocks == VMS_UNKNOWN))
            continue;
        if (!found->stack) {
            vms_vec_push(&calls->stacks, (struct vms_call_stack){shared[i], 0});
            found->stack = (uint32_t)calls->stacks.count;
        }
        stacks[i] = found->stack;
        struct vms_call_stack *stack = &calls->stacks.items[found->stack - 1];
        stack->peak = VMS_MAX(stack->peak, value);
        VMS_PACK_ROW(&amounts, found->stack - 1, value, blocks, (uint64_t)ceil(sqrt(fmin(variances[i], 0x1p120))));
    }
    vms_pack_add(pack, &amounts, object, key);
    return stacks;
}

struct ranked {
    uint64_t weight;
    uint32_t group, index;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    int order = VMS_COMPARE(a->group, b->group);
    order = order ? order : VMS_COMPARE(b->weight, a->weight);
    return order ? order : VMS_COMPARE(a->index, b->index);
}

/* A tree, and where each stack ends in it. */
struct placed_stacks {
    struct vms_call_tree *tree;
    uint32_t *ends;
};

/* The nodes, heaviest first; with `by_parent`, siblings together. A weight is the sum of the peaks below. */
static struct ranked *rank_nodes(const struct vms_report_calls *calls, struct placed_stacks placed, bool by_parent)
{
    size_t count = placed.tree->nodes.count;
    struct ranked *ranks = vms_alloc(count, sizeof *ranks);
    for (size_t i = 0; i < calls->stacks.count; i++)
        ranks[placed.ends[i]].weight = vms_add(ranks[placed.ends[i]].weight, calls->stacks.items[i].peak);
    for (uint32_t i = (uint32_t)count - 1; i; i--) {
        uint32_t parent = placed.tree->nodes.items[i].parent;
        ranks[parent].weight = vms_add(ranks[parent].weight, ranks[i].weight);
        ranks[i].index = i;
        ranks[i].group = by_parent ? parent + 1 : 0;
    }
    qsort(ranks, count, sizeof *ranks, heaviest_first);
    return ranks;
}

/* Copies the heaviest nodes. Under each, one more node stands for the children that were left out. */
static void prune(struct vms_report_calls *calls, struct placed_stacks placed, size_t most, struct vms_call_tree *out)
{
    const struct vms_call_node *nodes = placed.tree->nodes.items;
    struct vms_call_node rest = name_the_rest(calls);
    VMS_AUTO_FREE struct ranked *ranks = rank_nodes(calls, placed, false);
    VMS_AUTO_FREE uint32_t *copies = vms_alloc(placed.tree->nodes.count, sizeof *copies);
    vms_vec_push(&out->nodes, nodes[0]);
    for (size_t i = 1; i < placed.tree->nodes.count; i++) {
        uint32_t node = ranks[i].index, parent = copies[nodes[node].parent];
        if (i < most)
            copies[node] = descend(out, parent, nodes[node]);
        else
            copies[node] = out->nodes.items[parent].site == rest.site ? parent : descend(out, parent, rest);
    }
    for (size_t i = 0; i < calls->stacks.count; i++)
        placed.ends[i] = copies[placed.ends[i]];
}

static uint32_t pack_text(const struct vms_report_calls *calls, uint32_t text, struct vms_pack *pack)
{
    return vms_pack_text(pack, calls->texts.entries.items[text - 1].data);
}

/* Level by level and heaviest first, so that the number of its children is all that a node needs. */
static void pack_nodes(const struct vms_report_calls *calls, struct placed_stacks placed, struct vms_pack *pack,
                       json_t *object, const char *key)
{
    size_t count = placed.tree->nodes.count;
    VMS_AUTO_FREE struct ranked *ranks = rank_nodes(calls, placed, true);
    VMS_AUTO_FREE uint32_t *first_child = vms_alloc(count, sizeof *first_child);
    VMS_AUTO_FREE uint32_t *order = vms_alloc(count, sizeof *order), *renumbered = vms_alloc(count, sizeof *renumbered);
    for (uint32_t i = (uint32_t)count - 1; i; i--)
        first_child[ranks[i].group - 1] = i;
    struct vms_pack_table table = {.names = {"name", "place", "children"}};
    for (uint32_t i = 0, next = 1; i < count; i++) {
        uint32_t node = order[i], before = next;
        for (size_t child = first_child[node]; child && child < count && ranks[child].group == node + 1; child++)
            order[next++] = ranks[child].index;
        renumbered[node] = i;
        const struct vms_call_node *call = &placed.tree->nodes.items[node];
        VMS_PACK_ROW(&table, pack_text(calls, call->name, pack), pack_text(calls, call->place, pack), next - before);
    }
    vms_pack_add(pack, &table, object, key);
    for (size_t i = 0; i < calls->stacks.count; i++)
        placed.ends[i] = renumbered[placed.ends[i]];
}

static bool pack_tree(struct vms_report_calls *calls, struct placed_stacks placed, size_t most, struct vms_pack *pack,
                      json_t *object, const char *key)
{
    VMS_SCOPED(tree_deinit) struct vms_call_tree pruned = {0};
    bool too_large = placed.tree->nodes.count > most;
    if (too_large) {
        prune(calls, placed, most, &pruned);
        placed.tree = &pruned;
    }
    pack_nodes(calls, placed, pack, object, key);
    return too_large;
}

/* If it fills up, it is the lightest stacks that are cut. Its first level is always whole. */
static void invert(struct vms_report_calls *calls, size_t most, struct placed_stacks out)
{
    const struct vms_call_node *nodes = calls->tree.nodes.items;
    struct vms_call_node rest = name_the_rest(calls);
    VMS_AUTO_FREE struct ranked *ranks = vms_alloc(calls->stacks.count + 1, sizeof *ranks);
    for (uint32_t i = 0; i < calls->stacks.count; i++)
        ranks[i] = (struct ranked){calls->stacks.items[i].peak, 0, i};
    qsort(ranks, calls->stacks.count, sizeof *ranks, heaviest_first);
    vms_vec_push(&out.tree->nodes, nodes[0]);
    for (size_t i = 0; i < calls->stacks.count; i++) {
        uint32_t at = 0;
        for (uint32_t node = calls->stacks.items[ranks[i].index].node; node; node = nodes[node].parent) {
            bool is_cut = at && out.tree->nodes.count >= most &&
                          !vms_map_get(&out.tree->child_of_call, call_key(at, &nodes[node]));
            at = descend(out.tree, at, is_cut ? rest : nodes[node]);
            if (is_cut)
                break;
        }
        out.ends[ranks[i].index] = at;
    }
}

bool vms_report_calls_pack(struct vms_report_calls *calls, size_t most_nodes, struct vms_pack *pack, json_t *object)
{
    size_t count = calls->stacks.count;
    VMS_SCOPED(tree_deinit) struct vms_call_tree inverted = {0};
    VMS_AUTO_FREE uint32_t *callers = vms_alloc(count + 1, sizeof *callers);
    VMS_AUTO_FREE uint32_t *callees = vms_alloc(count + 1, sizeof *callees);
    for (size_t i = 0; i < count; i++)
        callers[i] = calls->stacks.items[i].node;
    invert(calls, most_nodes * INVERTED_ROOM, (struct placed_stacks){&inverted, callees});
    bool merged = pack_tree(calls, (struct placed_stacks){&calls->tree, callers}, most_nodes, pack, object, "callers");
    merged |= pack_tree(calls, (struct placed_stacks){&inverted, callees}, most_nodes, pack, object, "callees");

    struct vms_pack_table ends = {.names = {"+callers", "+callees"}};
    for (size_t i = 0; i < count; i++)
        VMS_PACK_ROW(&ends, callers[i], callees[i]);
    vms_pack_add(pack, &ends, object, "ends");
    return merged;
}

void vms_report_calls_deinit(struct vms_report_calls *calls)
{
    tree_deinit(&calls->tree);
    vms_vec_deinit(&calls->stacks);
    vms_interner_deinit(&calls->texts);
    vms_interner_deinit(&calls->sites);
}
