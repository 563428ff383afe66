/* The "Call graph:" of sample and of malloc_history -callTree. A row's figures include those of the rows under it;
 * what is written is each row's own share. */
#pragma once

#include "common/apple/frames.h"

struct vms_call_node {
    size_t column;
    struct vms_apple_amount amount, children;
    struct vms_apple_stack stack;
};

/* Zeroed, it is ready for sample's rows. */
struct vms_call_tree {
    bool has_sizes;                     /* "count (size) frame" */
    bool ended;                         /* the tables after it repeat its frames */
    VMS_VEC(struct vms_call_node) open; /* from a root to the last row */
};

bool vms_call_tree_read(struct vms_apple_reader *reader, struct vms_call_tree *tree, char *line);
bool vms_call_tree_finish(struct vms_apple_reader *reader, struct vms_call_tree *tree);
void vms_call_tree_deinit(struct vms_call_tree *tree);
