/* What every export needs to know about a snapshot's totals and blocks. */
#pragma once

#include "viewer/model/model.h"

typedef VMS_VEC(struct vms_total) vms_amounts;

/* Replaces `out` with the process's totals of the kinds that this version knows, and one more for what they leave of
 * its heap. */
void vms_amounts_of(const struct vms_model_process *process, vms_amounts *out);

/* What a block stands for, with its keys. */
struct vms_total vms_amount_of_block(const struct vms_block *block);

/* Over all the processes. A figure is 0 if there is none of it. */
struct vms_amount_sums {
    bool has_heap, has_stacks_or_classes;
    uint64_t heap_bytes, heap_blocks; /* the count may be unknown */
    uint64_t mapping_bytes, cpu_samples;
};

struct vms_amount_sums vms_amount_sums(const struct vms_model *model);

/* What stands in place of a stack for an amount that has none: "[CLASS]", else "(no stack)". */
void vms_stackless_name(const struct vms_model_process *process, uint32_t block_class, struct vms_buffer *out);
/* "NAME[ID]", or the part that is known. */
void vms_name_with_id(const char *name, uint64_t id, struct vms_buffer *out);
/* Appends a sentence if the heap's figures are estimates, and says whether they are. */
bool vms_describe_sampling(const struct vms_model *model, struct vms_buffer *out);

/* A sink for a second reading of the snapshot in `model`, which passes on its blocks and its mappings. Make it the
 * first member of the consumer's own struct. */
struct vms_block_pass {
    struct vms_sink sink;
    const struct vms_model *model;
    bool (*block)(struct vms_block_pass *pass, const struct vms_model_process *process, const struct vms_block *block,
                  struct vms_error *err);
    size_t processes_seen;
};

/* Call it with `model` and `block` set. */
struct vms_sink *vms_block_pass_start(struct vms_block_pass *pass);
