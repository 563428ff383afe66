/* The stacks of one kind over a whole series. Each stack has one number and one place in each of two trees, callers
 * first and callees first, so a snapshot is only a list of amounts, and the page can compare any two. */
#pragma once

#include "viewer/analysis/calls/merged_tree.h"
#include "viewer/report/pack.h"

struct vms_call_node {
    uint32_t parent;
    uint32_t site;        /* numbers a name, its image and its place */
    uint32_t name, place; /* texts, of `vms_report_calls.texts` */
    uint32_t stack;       /* 1 + the number of the stack that ends here, or 0 */
};

struct vms_call_tree {
    VMS_VEC(struct vms_call_node) nodes; /* a parent precedes its children */
    struct vms_map child_of_call;
};

struct vms_call_stack {
    uint32_t node;
    uint64_t peak;
};

/* Zeroed is empty. */
struct vms_report_calls {
    struct vms_call_tree tree;
    VMS_VEC(struct vms_call_stack) stacks;
    struct vms_interner texts, sites;
};

/* Adds a snapshot's tree, which is callers first and by line, and puts its amounts in `object` under `key`. Returns the
 * number of the stack that ends at each of the tree's nodes, plus 1, or 0. The caller frees that. */
uint32_t *vms_report_calls_add(struct vms_report_calls *calls, const struct vms_model *model,
                               const struct vms_merged_tree *tree, struct vms_pack *pack, json_t *object,
                               const char *key);
/* Puts both trees in `object`, each with about `most_nodes` at most. True if that took merging. */
bool vms_report_calls_pack(struct vms_report_calls *calls, size_t most_nodes, struct vms_pack *pack, json_t *object);
void vms_report_calls_deinit(struct vms_report_calls *calls);
