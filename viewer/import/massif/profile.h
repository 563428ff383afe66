/* The text of a massif file. Opening checks all of it and keeps a few figures for each snapshot; a tree is read again
 * when it is wanted, so memory does not follow the size of the file. */
#pragma once

#include "common/base/arena.h"
#include "common/base/lines.h"
#include "common/base/vec.h"

enum { VMS_MASSIF_MOST_SNAPSHOTS = 1000000, VMS_MASSIF_MOST_NODES = 20000000, VMS_MASSIF_DEEPEST = 4096 };
/* The tree shares allocation sites and the model shares callers, so each path is spelt out on the way. */
enum { VMS_MASSIF_MOST_FRAMES = 50000000 };

struct vms_massif_snapshot {
    double time;
    uint64_t heap, extra, stacks;
    uint64_t explained; /* the bytes under the root's children */
    const char *metric; /* the root's label in an xtree report, else NULL */
    struct vms_lines_place tree;
    bool has_tree, is_peak, counts_pages;
};

struct vms_massif_profile {
    const char *description, *command, *time_unit; /* each may be NULL */
    VMS_VEC(struct vms_massif_snapshot) snapshots;
    struct vms_lines lines;
    struct vms_arena arena;
};

/* Make it the first member of the consumer's own struct. The root has depth 0. */
struct vms_massif_visitor {
    /* It may change the label. */
    void (*enter)(struct vms_massif_visitor *visitor, size_t depth, char *label);
    /* `own_bytes` are those that the node's children do not account for. */
    void (*leave)(struct vms_massif_visitor *visitor, size_t depth, uint64_t own_bytes);
};

bool vms_massif_recognise(int fd);
/* `profile` starts zeroed, and is released even if this fails. It borrows the descriptor and the name. */
bool vms_massif_open(struct vms_massif_profile *profile, int fd, const char *name, struct vms_error *err);
void vms_massif_deinit(struct vms_massif_profile *profile);
/* The snapshot must have a tree. */
bool vms_massif_walk(struct vms_massif_profile *profile, size_t index, struct vms_massif_visitor *visitor,
                     struct vms_error *err);
/* Valgrind's --xtree-memory borrows the format, with a metric in place of each moment. */
bool vms_massif_is_xtree(const struct vms_massif_profile *profile);
