/* The stacks of a snapshot, and of a baseline, merged into one tree by what their frames are called. So a path is one
 * node in every process and build, wherever its images were loaded. The tree borrows nothing from the models. */
#pragma once

#include "viewer/model/call_site.h"

enum vms_side { VMS_NOW, VMS_BASE, VMS_SIDES };

struct vms_tree_options {
    Vms__BlockKind kind; /* values are samples for CPU_SAMPLE, else bytes */
    bool callees_first;
    bool by_line;                  /* calls from different lines of a function stay apart */
    struct vms_wrappers *wrappers; /* if set, a stack ends at its call site */
    size_t most_nodes;             /* callees first, where stacks share little; 0 for the default */
};

/* Unescaped, and never NULL. */
struct vms_tree_label {
    const char *name, *image;
    const char *place; /* for a node that merges several lines */
};

struct vms_tree_node {
    uint64_t value[VMS_SIDES], blocks[VMS_SIDES]; /* inclusive; blocks may be unknown */
    /* Its stretch of the root's width. The width is the larger side's value, or what its children need if more. */
    uint64_t left, width;
    uint32_t label, place; /* see the functions below */
    uint32_t parent, depth;
    uint32_t first_child, child_count; /* consecutive, widest first */
    float variance[VMS_SIDES];         /* of the value; 0 if it is exact */
    bool cut;                          /* some of its stacks go on, but the tree was full */
};

struct vms_merged_tree {
    struct vms_tree_options options;
    bool compares;
    /* Level by level, and left to right in each. Node 0 is the root, which stands for everything. */
    VMS_VEC(struct vms_tree_node) nodes;
    VMS_VEC(struct vms_tree_label) labels;
    uint32_t depth;   /* of the deepest node */
    size_t cut_nodes; /* a view must say so if there are any */

    struct vms_interner texts;
    struct vms_map node_of_total; /* of the newer side */
};

/* `base` may be NULL. Memory without a stack goes under one node, and there by class. Callers first, CPU samples go
 * under their threads. */
void vms_merged_tree_build(struct vms_merged_tree *tree, const struct vms_model *now, const struct vms_model *base,
                           const struct vms_tree_options *options);
void vms_merged_tree_deinit(struct vms_merged_tree *tree);

/* What a tree of this snapshot shows by default: its CPU samples if it has any, else its heap. */
Vms__BlockKind vms_model_main_kind(const struct vms_model *model);
bool vms_model_has_kind(const struct vms_model *model, Vms__BlockKind kind);

const char *vms_tree_name(const struct vms_merged_tree *tree, uint32_t node);
/* "file.c:12", a file, an image, or "". */
const char *vms_tree_place(const struct vms_merged_tree *tree, uint32_t node);
/* The value of the stacks that end at the node. */
uint64_t vms_tree_own(const struct vms_merged_tree *tree, uint32_t node, enum vms_side side);
/* Where the stack of a block of the newer side ends. 0 if the snapshot's totals do not cover it. */
uint32_t vms_tree_node_of_block(const struct vms_merged_tree *tree, size_t process_index,
                                const struct vms_block *block);
bool vms_tree_is_within(const struct vms_merged_tree *tree, uint32_t node, uint32_t ancestor);
/* The deepest node of `tree` on the path that `node` has in `other`, for keeping one's place between snapshots. */
uint32_t vms_tree_follow(const struct vms_merged_tree *tree, const struct vms_merged_tree *other, uint32_t node);
