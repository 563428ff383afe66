#include "viewer/analysis/calls/merged_tree.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/model/matching.h"

enum { DEFAULT_MOST_NODES = 2000000, MOST_INVERTED_DEPTH = 1024 };

struct frame_identity {
    uint32_t label, place;
};

/* A node of the process's own tree that has been merged, and the node under which that was. */
struct merged {
    uint32_t node, root;
};

/* Where the stack of a total of the newer side ends. */
struct ending {
    uint64_t key;
    uint32_t node;
};

struct merging {
    struct vms_merged_tree *tree;
    struct vms_interner label_keys;
    struct vms_map child_of_call;
    struct vms_buffer text;
    VMS_VEC(uint32_t) pending;
    VMS_VEC(struct ending) endings;
    /* Of the process being merged. */
    const struct vms_model_process *process;
    struct frame_identity *identities;
    struct merged *merged;
};

static const char *text_of(const struct vms_merged_tree *tree, uint32_t id)
{
    return tree->texts.entries.items[id - 1].data;
}

static uint32_t take_text(struct merging *merging)
{
    uint32_t id = vms_intern(&merging->tree->texts, vms_buffer_text(&merging->text), merging->text.size, NULL);
    merging->text.size = 0;
    return id;
}

static uint32_t intern(struct merging *merging, const char *text)
{
    return vms_intern(&merging->tree->texts, text, strlen(text), NULL);
}

static uint32_t add_label(struct merging *merging, uint32_t name, uint32_t image, uint32_t line, const char *place)
{
    struct vms_merged_tree *tree = merging->tree;
    bool added;
    uint32_t id = vms_intern(&merging->label_keys, (uint32_t[]){name, image, line}, 3 * sizeof name, &added);
    if (added) {
        place = text_of(tree, intern(merging, place));
        vms_vec_push(&tree->labels, (struct vms_tree_label){text_of(tree, name), text_of(tree, image), place});
    }
    return id - 1;
}

static struct frame_identity made_up_frame(struct merging *merging, const char *name)
{
    return (struct frame_identity){add_label(merging, intern(merging, name), intern(merging, ""), 0, ""), 0};
}

static struct frame_identity identify(struct merging *merging, uint32_t node)
{
    struct frame_identity *identity = &merging->identities[merging->process->nodes.items[node].frame];
    if (identity->place)
        return *identity;
    const struct vms_model_frame *frame = vms_node_frame(merging->process, node);
    const char *image = frame->image && frame->image->path ? vms_basename(frame->image->path) : "";
    vms_frame_name(frame, &merging->text);
    if (frame->function)
        merging->text.size = vms_stable_name_length(frame->function);
    uint32_t name = take_text(merging);
    vms_frame_place(frame, &merging->text);
    identity->place = take_text(merging);
    identity->label =
        add_label(merging, name, intern(merging, image), merging->tree->options.by_line ? identity->place : 0,
                  frame->file ? vms_basename(frame->file) : image);
    return *identity;
}

static uint64_t call_key(uint32_t parent, struct frame_identity frame)
{
    return (uint64_t)parent << 32 | frame.label;
}

static uint32_t descend(struct merging *merging, uint32_t parent, struct frame_identity frame)
{
    struct vms_merged_tree *tree = merging->tree;
    uint64_t *child = vms_map_at(&merging->child_of_call, call_key(parent, frame));
    if (!*child) {
        *child = tree->nodes.count;
        vms_vec_push(&tree->nodes,
                     (struct vms_tree_node){.label = frame.label, .place = frame.place, .parent = parent});
    } else if (tree->nodes.items[*child].place != frame.place) {
        tree->nodes.items[*child].place = 0;
    }
    return (uint32_t)*child;
}

static uint32_t add_callers_first(struct merging *merging, uint32_t root, uint32_t leaf)
{
    uint32_t node = leaf;
    for (; node && !(merging->merged[node].node && merging->merged[node].root == root);
         node = vms_node_caller(merging->process, node))
        vms_vec_push(&merging->pending, node);
    uint32_t at = node ? merging->merged[node].node : root;
    while (merging->pending.count) {
        node = merging->pending.items[--merging->pending.count];
        at = descend(merging, at, identify(merging, node));
        merging->merged[node] = (struct merged){at, root};
    }
    return at;
}

/* Inverted, a tree can need a node for every frame of every stack, so it has bounds. Its first level is always whole.
 */
static uint32_t add_callees_first(struct merging *merging, uint32_t leaf)
{
    struct vms_merged_tree *tree = merging->tree;
    uint32_t at = 0;
    for (uint32_t node = leaf, depth = 0; node; node = vms_node_caller(merging->process, node), depth++) {
        struct frame_identity frame = identify(merging, node);
        bool full = at && tree->nodes.count >= tree->options.most_nodes;
        if (depth == MOST_INVERTED_DEPTH || (full && !vms_map_get(&merging->child_of_call, call_key(at, frame)))) {
            tree->cut_nodes += !tree->nodes.items[at].cut;
            tree->nodes.items[at].cut = true;
            break;
        }
        at = descend(merging, at, frame);
    }
    return at;
}

static uint32_t add_thread(struct merging *merging, const struct vms_model_thread *thread)
{
    VMS_AUTO_FREE char *id = thread->id == VMS_UNKNOWN ? vms_strdup("") : vms_format(" %" PRIu64, thread->id);
    VMS_AUTO_FREE char *name =
        vms_format("thread%s%s%s", id, thread->name ? " " : "", thread->name ? thread->name : "");
    return descend(merging, 0, made_up_frame(merging, name));
}

static uint32_t add_stack(struct merging *merging, const struct vms_total *total)
{
    const struct vms_tree_options *options = &merging->tree->options;
    const struct vms_model_process *process = merging->process;
    bool samples = options->kind == VMS__BLOCK_KIND__CPU_SAMPLE;
    uint32_t leaf = process->leaf_of_stack.items[total->stack], root = 0;
    if (samples && total->thread && !options->callees_first)
        root = add_thread(merging, &process->threads.items[total->thread]);
    if (!leaf) {
        const char *class_name = process->classes.items[total->block_class];
        root = descend(merging, root, made_up_frame(merging, "(no stack)"));
        return class_name ? descend(merging, root, made_up_frame(merging, class_name)) : root;
    }
    if (options->wrappers && !samples)
        leaf = vms_call_site(options->wrappers, process, leaf);
    return options->callees_first ? add_callees_first(merging, leaf) : add_callers_first(merging, root, leaf);
}

static uint64_t total_key(size_t process_index, uint32_t stack, uint32_t block_class)
{
    return (uint64_t)process_index << 33 | (stack ? stack : UINT64_C(1) << 32 | block_class);
}

static uint64_t value_of(const struct vms_total *total)
{
    uint64_t value = total->kind == VMS__BLOCK_KIND__CPU_SAMPLE ? total->count : total->bytes;
    return value == VMS_UNKNOWN ? 0 : value;
}

static int heaviest_total_first(const void *left, const void *right)
{
    const struct vms_total *a = *(const struct vms_total *const *)left, *b = *(const struct vms_total *const *)right;
    int order = VMS_COMPARE(value_of(b), value_of(a));
    return order ? order : VMS_COMPARE(a, b);
}

static void add_process(struct merging *merging, const struct vms_model_process *process, enum vms_side side)
{
    struct vms_merged_tree *tree = merging->tree;
    VMS_AUTO_FREE struct frame_identity *identities = vms_alloc(process->frames.count, sizeof *identities);
    VMS_AUTO_FREE struct merged *merged = vms_alloc(process->nodes.count, sizeof *merged);
    merging->process = process;
    merging->identities = identities;
    merging->merged = merged;

    VMS_AUTO_VEC VMS_VEC(const struct vms_total *) totals = {0};
    VMS_EACH(total, &process->totals) {
        if (total->kind == tree->options.kind)
            vms_vec_push(&totals, total);
    }
    /* If the tree fills up, it is the lightest stacks that are cut. */
    if (tree->options.callees_first)
        vms_vec_sort(&totals, heaviest_total_first);
    VMS_EACH(item, &totals) {
        const struct vms_total *total = *item;
        uint32_t end = add_stack(merging, total);
        struct vms_tree_node *node = &tree->nodes.items[end];
        node->value[side] = vms_add(node->value[side], value_of(total));
        node->blocks[side] = vms_add(node->blocks[side], total->count);
        node->variance[side] += (float)total->variance;
        if (side == VMS_NOW)
            vms_vec_push(&merging->endings,
                         (struct ending){total_key(process->index, total->stack, total->block_class), end});
    }
}

/* A parent precedes its children. Until a node's turn, its width is the sum of theirs. */
static void sum_upwards(struct vms_merged_tree *tree)
{
    for (size_t i = tree->nodes.count; i--;) {
        struct vms_tree_node *node = &tree->nodes.items[i], *parent = &tree->nodes.items[node->parent];
        node->width = VMS_MAX(node->width, VMS_MAX(node->value[VMS_NOW], node->value[VMS_BASE]));
        if (!i)
            break;
        for (int side = 0; side < VMS_SIDES; side++) {
            parent->value[side] = vms_add(parent->value[side], node->value[side]);
            parent->blocks[side] = vms_add(parent->blocks[side], node->blocks[side]);
            parent->variance[side] += node->variance[side];
        }
        parent->width = vms_add(parent->width, node->width);
        parent->child_count++;
    }
}

struct sibling {
    uint64_t width;
    const char *name;
    uint32_t node;
};

static int widest_first(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    int order = VMS_COMPARE(b->width, a->width);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : VMS_COMPARE(a->node, b->node);
}

/* Puts the nodes in their final order, and returns each one's new number. */
static uint32_t *arrange(struct vms_merged_tree *tree)
{
    size_t count = tree->nodes.count;
    VMS_AUTO_FREE struct vms_tree_node *old = tree->nodes.items;
    VMS_AUTO_FREE struct sibling *siblings = vms_alloc(count, sizeof *siblings);
    for (uint32_t i = 0, end = 0; i < count; i++)
        old[i].first_child = end += old[i].child_count;
    for (uint32_t i = 1; i < count; i++)
        siblings[--old[old[i].parent].first_child] = (struct sibling){old[i].width, vms_tree_name(tree, i), i};

    struct vms_tree_node *nodes = vms_alloc(count, sizeof *nodes);
    uint32_t *renumbered = vms_alloc(count, sizeof *renumbered);
    nodes[0] = old[0];
    for (uint32_t i = 0, next = 1; i < count; i++) {
        struct vms_tree_node *node = &nodes[i];
        struct sibling *children = &siblings[node->first_child];
        if (node->child_count > 1)
            qsort(children, node->child_count, sizeof *children, widest_first);
        node->first_child = next;
        uint64_t left = node->left;
        for (uint32_t k = 0; k < node->child_count; k++, next++) {
            renumbered[children[k].node] = next;
            nodes[next] = old[children[k].node];
            nodes[next].parent = i;
            nodes[next].depth = tree->depth = node->depth + 1;
            nodes[next].left = left;
            left = vms_add(left, children[k].width);
        }
    }
    tree->nodes.items = nodes;
    tree->nodes.capacity = count;
    return renumbered;
}

void vms_merged_tree_build(struct vms_merged_tree *tree, const struct vms_model *now, const struct vms_model *base,
                           const struct vms_tree_options *options)
{
    *tree = (struct vms_merged_tree){.options = *options, .compares = base != NULL};
    if (!options->most_nodes)
        tree->options.most_nodes = DEFAULT_MOST_NODES;
    struct merging merging = {.tree = tree};
    uint32_t root_label = made_up_frame(&merging, "all").label;
    vms_vec_push(&tree->nodes, (struct vms_tree_node){.label = root_label});
    const struct vms_model *models[] = {[VMS_NOW] = now, [VMS_BASE] = base};
    for (enum vms_side side = VMS_NOW; side < VMS_SIDES && models[side]; side++) {
        VMS_EACH(process, &models[side]->processes)
            add_process(&merging, *process, side);
    }
    vms_interner_deinit(&merging.label_keys);
    vms_map_deinit(&merging.child_of_call);
    vms_buffer_deinit(&merging.text);
    vms_vec_deinit(&merging.pending);

    sum_upwards(tree);
    VMS_AUTO_FREE uint32_t *renumbered = arrange(tree);
    VMS_EACH(ending, &merging.endings)
        *vms_map_at(&tree->node_of_total, ending->key) = renumbered[ending->node];
    vms_vec_deinit(&merging.endings);
    tree->options.wrappers = NULL;
}

void vms_merged_tree_deinit(struct vms_merged_tree *tree)
{
    vms_vec_deinit(&tree->nodes);
    vms_vec_deinit(&tree->labels);
    vms_interner_deinit(&tree->texts);
    vms_map_deinit(&tree->node_of_total);
}

bool vms_model_has_kind(const struct vms_model *model, Vms__BlockKind kind)
{
    VMS_EACH(process, &model->processes) {
        VMS_EACH(total, &(*process)->totals) {
            if (total->kind == kind)
                return true;
        }
    }
    return false;
}

Vms__BlockKind vms_model_main_kind(const struct vms_model *model)
{
    return vms_model_has_kind(model, VMS__BLOCK_KIND__CPU_SAMPLE) ? VMS__BLOCK_KIND__CPU_SAMPLE
                                                                  : VMS__BLOCK_KIND__MALLOC;
}

const char *vms_tree_name(const struct vms_merged_tree *tree, uint32_t node)
{
    return tree->labels.items[tree->nodes.items[node].label].name;
}

const char *vms_tree_place(const struct vms_merged_tree *tree, uint32_t node)
{
    const struct vms_tree_node *item = &tree->nodes.items[node];
    return item->place ? text_of(tree, item->place) : tree->labels.items[item->label].place;
}

uint64_t vms_tree_own(const struct vms_merged_tree *tree, uint32_t node, enum vms_side side)
{
    const struct vms_tree_node *item = &tree->nodes.items[node];
    uint64_t own = item->value[side];
    for (uint32_t i = 0; i < item->child_count; i++)
        own -= VMS_MIN(own, tree->nodes.items[item->first_child + i].value[side]);
    return own;
}

uint32_t vms_tree_node_of_block(const struct vms_merged_tree *tree, size_t process_index, const struct vms_block *block)
{
    return (uint32_t)vms_map_get(&tree->node_of_total, total_key(process_index, block->stack, block->block_class));
}

bool vms_tree_is_within(const struct vms_merged_tree *tree, uint32_t node, uint32_t ancestor)
{
    while (node > ancestor)
        node = tree->nodes.items[node].parent;
    return node == ancestor;
}

/* The child of `parent` that is called as `node` is in `other`, or 0. */
static uint32_t find_namesake(const struct vms_merged_tree *tree, uint32_t parent, const struct vms_merged_tree *other,
                              uint32_t node)
{
    const struct vms_tree_node *item = &tree->nodes.items[parent];
    uint32_t found = 0;
    for (uint32_t child = item->first_child; child < item->first_child + item->child_count; child++) {
        if (strcmp(vms_tree_name(tree, child), vms_tree_name(other, node)) != 0)
            continue;
        if (!strcmp(vms_tree_place(tree, child), vms_tree_place(other, node)))
            return child;
        found = found ? found : child;
    }
    return found;
}

uint32_t vms_tree_follow(const struct vms_merged_tree *tree, const struct vms_merged_tree *other, uint32_t node)
{
    VMS_AUTO_VEC VMS_VEC(uint32_t) path = {0};
    for (; node; node = other->nodes.items[node].parent)
        vms_vec_push(&path, node);
    uint32_t at = 0;
    for (uint32_t child; path.count && (child = find_namesake(tree, at, other, path.items[--path.count]));)
        at = child;
    return at;
}
