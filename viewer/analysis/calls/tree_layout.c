#include "viewer/analysis/calls/tree_layout.h"

#include <string.h>

static uint32_t column_of(const struct vms_tree_node *zoom, uint64_t position, uint32_t columns)
{
    uint64_t along = VMS_MIN(position - zoom->left, zoom->width);
    return (uint32_t)(((__uint128_t)along * columns + zoom->width / 2) / zoom->width);
}

void vms_icicle_lay_out(const struct vms_merged_tree *tree, uint32_t zoom, uint32_t columns, uint32_t levels,
                        vms_icicle *out)
{
    const struct vms_tree_node *nodes = tree->nodes.items, *top = &nodes[zoom];
    out->count = 0;
    if (!columns || !levels)
        return;
    vms_vec_push(out, (struct vms_icicle_box){zoom, 0, 0, columns});
    for (size_t i = 0; top->width && i < out->count && out->items[i].level + 1 < levels; i++) {
        const struct vms_icicle_box box = out->items[i];
        const struct vms_tree_node *parent = &nodes[box.node];
        for (uint32_t child = parent->first_child; child < parent->first_child + parent->child_count; child++) {
            /* Under half a column, and so are all that follow. */
            if ((__uint128_t)nodes[child].width * columns * 2 < top->width)
                break;
            uint32_t left = column_of(top, nodes[child].left, columns);
            uint32_t right = column_of(top, vms_add(nodes[child].left, nodes[child].width), columns);
            if (right > left)
                vms_vec_push(out, (struct vms_icicle_box){child, box.level + 1, left, right});
        }
    }
}

void vms_tree_search_run(struct vms_tree_search *search, const struct vms_merged_tree *tree, const char *text)
{
    vms_tree_search_deinit(search);
    if (!*text)
        return;
    VMS_AUTO_FREE bool *label_matches = vms_alloc(tree->labels.count, sizeof *label_matches);
    for (size_t i = 0; i < tree->labels.count; i++) {
        const struct vms_tree_label *label = &tree->labels.items[i];
        label_matches[i] =
            strcasestr(label->name, text) || strcasestr(label->place, text) || strcasestr(label->image, text);
    }
    uint8_t *marks = search->marks = vms_alloc(tree->nodes.count, sizeof *marks);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct vms_tree_node *node = &tree->nodes.items[i];
        if (marks[node->parent] & (VMS_MARK_MATCH | VMS_MARK_BELOW_MATCH))
            marks[i] = VMS_MARK_BELOW_MATCH;
        if (!label_matches[node->label])
            continue;
        for (int side = 0; side < VMS_SIDES && !(marks[i] & VMS_MARK_BELOW_MATCH); side++)
            search->value[side] = vms_add(search->value[side], node->value[side]);
        marks[i] |= VMS_MARK_MATCH;
        search->matches++;
        for (uint32_t above = node->parent; !(marks[above] & VMS_MARK_ABOVE_MATCH);
             above = tree->nodes.items[above].parent)
            marks[above] |= VMS_MARK_ABOVE_MATCH;
    }
}

void vms_tree_search_deinit(struct vms_tree_search *search)
{
    free(search->marks);
    *search = (struct vms_tree_search){0};
}

void vms_tree_list_rows(const struct vms_merged_tree *tree, const bool *collapsed, const uint8_t *marks,
                        uint32_t most_depth, vms_tree_rows *out)
{
    VMS_AUTO_VEC vms_tree_rows pending = {0};
    vms_vec_push(&pending, 0);
    out->count = 0;
    while (pending.count) {
        uint32_t row = pending.items[--pending.count];
        const struct vms_tree_node *node = &tree->nodes.items[row];
        vms_vec_push(out, row);
        if ((collapsed && collapsed[row]) || (most_depth && node->depth >= most_depth))
            continue;
        for (uint32_t child = node->first_child + node->child_count; child-- > node->first_child;)
            if (!marks || marks[child])
                vms_vec_push(&pending, child);
    }
}

static uint64_t growth_of(const struct vms_tree_change *change)
{
    return change->value[VMS_NOW] - VMS_MIN(change->value[VMS_NOW], change->value[VMS_BASE]);
}

size_t vms_tree_top_growth(const struct vms_merged_tree *tree, struct vms_tree_change *out, size_t most)
{
    size_t count = 0;
    for (uint32_t node = 1; most && node < tree->nodes.count; node++) {
        struct vms_tree_change change = {
            node, node, {vms_tree_own(tree, node, VMS_NOW), vms_tree_own(tree, node, VMS_BASE)}};
        if (growth_of(&change) <= (count == most ? growth_of(&out[most - 1]) : 0))
            continue;
        size_t at = count < most ? count++ : most - 1;
        for (; at && growth_of(&out[at - 1]) < growth_of(&change); at--)
            out[at] = out[at - 1];
        out[at] = change;
    }
    for (size_t i = 0; tree->options.callees_first && i < count; i++)
        while (tree->nodes.items[out[i].site].parent)
            out[i].site = tree->nodes.items[out[i].site].parent;
    return count;
}
