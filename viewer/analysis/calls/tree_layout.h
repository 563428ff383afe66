/* Ways to look at a merged tree: as an icicle, as rows, by a search and by what changed. */
#pragma once

#include "viewer/analysis/calls/merged_tree.h"

struct vms_icicle_box {
    uint32_t node, level; /* level 0 is the node zoomed to */
    uint32_t left, right; /* columns; `right` is past the last */
};

typedef VMS_VEC(struct vms_icicle_box) vms_icicle;

/* Replaces `out` with the boxes under `zoom` that fill at least a column, level by level and left to right. The time
 * that it takes follows `columns` and `levels`, not the size of the tree. */
void vms_icicle_lay_out(const struct vms_merged_tree *tree, uint32_t zoom, uint32_t columns, uint32_t levels,
                        vms_icicle *out);

enum { VMS_MARK_MATCH = 1, VMS_MARK_ABOVE_MATCH = 2, VMS_MARK_BELOW_MATCH = 4 };

struct vms_tree_search {
    uint8_t *marks; /* for each node; NULL if there is no search */
    size_t matches;
    uint64_t value[VMS_SIDES]; /* of the stacks that match, each counted once */
};

/* Finds part of a name, file or image, in any case. It replaces the search before; "" clears it. */
void vms_tree_search_run(struct vms_tree_search *search, const struct vms_merged_tree *tree, const char *text);
void vms_tree_search_deinit(struct vms_tree_search *search);

typedef VMS_VEC(uint32_t) vms_tree_rows;

/* Replaces `out` with the nodes in reading order. `collapsed` has a flag for each node. With `marks`, only matches and
 * what is above and below them remain. Either may be NULL. A `most_depth` of 0 is no limit. */
void vms_tree_list_rows(const struct vms_merged_tree *tree, const bool *collapsed, const uint8_t *marks,
                        uint32_t most_depth, vms_tree_rows *out);

struct vms_tree_change {
    uint32_t node; /* where the stack ends in the tree */
    uint32_t site; /* its innermost frame */
    uint64_t value[VMS_SIDES];
};

/* Fills `out` with the stacks that grew most, most first, and returns how many did. */
size_t vms_tree_top_growth(const struct vms_merged_tree *tree, struct vms_tree_change *out, size_t most);
