/* One snapshot in memory, built by a sink from checked elements. It holds everything but the blocks and their
 * contents, which are too many to keep and go to a visitor as they pass. Any string may be NULL. */
#pragma once

#include "common/base/map.h"
#include "common/snapshot/columns.h"
#include "common/snapshot/sizes.h"
#include "common/snapshot/summary.h"

struct vms_model_image {
    const char *path, *build_id; /* the id in hex */
    uint64_t address, size, file_offset;
};

struct vms_model_frame {
    const char *function, *file;
    const struct vms_model_image *image; /* or NULL */
    uint64_t address, offset;
    uint32_t line; /* or 0 */
    bool inlined;
};

/* A node of the call tree. Stacks share the nodes of their common callers, and a caller precedes what it calls. */
struct vms_model_node {
    uint32_t frame, caller;
};

struct vms_model_thread {
    uint64_t id;
    const char *name;
};

struct vms_model_region {
    uint64_t start, size, resident, dirty, swapped;
    struct vms_region_use proportional;
    uint64_t dirty_in_cache;
    uint64_t count; /* 1, unless the source gave only a total for each type */
    const char *type, *protection, *max_protection, *sharing, *detail;
    Vms__Category category; /* always a known one */
};

struct vms_model_process {
    size_t index;
    const Vms__Process *info;
    const Vms__Heap *heap; /* NULL if unknown */
    bool has_regions;
    bool proportional; /* as the summary is, once there is one */
    VMS_VEC(struct vms_model_region) regions;
    VMS_VEC(const Vms__Missing *) missing;
    VMS_VEC(struct vms_total) totals;
    VMS_VEC(struct vms_size_total) size_totals; /* empty unless it is a point of a watch */
    uint64_t listed_blocks, listed_bytes;       /* that the heap blocks which have passed stand for */
    /* Indexed by key, or by node number. Item 0 stands for "none". */
    VMS_VEC(const struct vms_model_image *) images;
    VMS_VEC(struct vms_model_frame) frames;
    VMS_VEC(struct vms_model_node) nodes;
    VMS_VEC(uint32_t) leaf_of_stack;
    VMS_VEC(struct vms_model_thread) threads;
    VMS_VEC(const char *) classes;
};

/* Make it the first member of the consumer's own struct. Either function may be NULL. */
struct vms_block_visitor {
    /* Gets heap blocks, and with `with_mappings` raw mappings after them. All that the block refers to is in the
     * process already. */
    bool (*block)(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                  const struct vms_block *block, struct vms_error *err);
    bool (*contents)(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                     const Vms__Contents *contents, struct vms_error *err);
    bool with_mappings;
};

struct vms_model {
    struct vms_sink sink;
    const Vms__Summary *summary; /* set by the end mark */
    VMS_VEC(struct vms_model_process *) processes;

    struct vms_block_visitor *visitor;
    struct vms_summarizer summarizer;
    struct vms_arena arena;
    struct vms_interner texts;
    /* Of the process being read. */
    struct vms_map node_of_call;
    VMS_VEC(uint32_t) open_stack; /* the frames of a stack of which more chunks may come */
    bool stack_is_open;
    VMS_VEC(struct vms_model_region) region_totals;
};

/* Takes the snapshots of a series one at a time, so that only one is in memory. Make it the first member of the
 * consumer's own struct. */
struct vms_model_consumer {
    /* Optional. Returns the visitor for the blocks of the next snapshot, or NULL. */
    struct vms_block_visitor *(*begin)(struct vms_model_consumer *consumer);
    /* The model lasts only as long as the call. */
    void (*add)(struct vms_model_consumer *consumer, size_t index, const struct vms_model *model);
};

/* The sink takes one snapshot. `visitor` may be NULL. A zeroed model may be released too. */
struct vms_sink *vms_model_init(struct vms_model *model, struct vms_block_visitor *visitor);
void vms_model_deinit(struct vms_model *model);

static inline const struct vms_model_frame *vms_node_frame(const struct vms_model_process *process, uint32_t node)
{
    return &process->frames.items[process->nodes.items[node].frame];
}

/* 0 above the outermost frame. */
static inline uint32_t vms_node_caller(const struct vms_model_process *process, uint32_t node)
{
    return process->nodes.items[node].caller;
}
