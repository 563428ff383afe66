/* Blocks and totals as rows, and their conversion to and from the columns that travel. */
#pragma once

#include "common/snapshot/block.h"

/* Keys are 0 for none. */
struct vms_total {
    uint64_t bytes;
    uint64_t count;       /* or VMS_UNKNOWN */
    uint64_t mean_age_ns; /* of the blocks, to within an eighth; 0 if unknown */
    uint32_t stack, thread, block_class;
    Vms__BlockKind kind;
    Vms__LeakState leak;
    double variance; /* of `bytes`; 0 if they are exact */
};

/* The bytes, count and variance that a sampled block stands for. */
struct vms_total vms_sample_total(const struct vms_block *block);

/* The same for any block. Sum these, not sizes. */
static inline struct vms_total vms_block_total(const struct vms_block *block)
{
    return block->weight ? vms_sample_total(block) : (struct vms_total){.bytes = block->size, .count = 1};
}

/* A column's value as a number to show, or VMS_UNKNOWN. */
static inline uint64_t vms_block_figure(const struct vms_block *block, const struct vms_block_column *column)
{
    if (!vms_block_has(block, column))
        return VMS_UNKNOWN;
    return column->unit == VMS_UNIT_WEIGHT ? vms_block_total(block).bytes : vms_block_get(block, column);
}

/* The most rows that one element holds. */
enum { VMS_COLUMN_ROWS = 16384 };

/* The rows must agree in kind, and in whether their count, or a column of differences, is known. The columns live in
 * the arena. */
void vms_blocks_encode(const struct vms_block *rows, size_t count, struct vms_arena *arena, Vms__Blocks *out);
void vms_totals_encode(const struct vms_total *rows, size_t count, struct vms_arena *arena, Vms__Totals *out);

/* Cursors over a checked element: `for (struct vms_block_cursor at = {.blocks = b}; vms_blocks_next(&at);) at.row` */
struct vms_block_cursor {
    const Vms__Blocks *blocks;
    size_t next;
    struct vms_block row;
};

struct vms_total_cursor {
    const Vms__Totals *totals;
    size_t next;
    struct vms_total row;
};

bool vms_blocks_next(struct vms_block_cursor *cursor);
bool vms_totals_next(struct vms_total_cursor *cursor);
