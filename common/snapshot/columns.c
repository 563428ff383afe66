#include "common/snapshot/columns.h"

#include <string.h>

_Static_assert(sizeof(Vms__LeakState) == sizeof(uint32_t), "leak states are gathered as 32-bit keys");

struct vms_total vms_sample_total(const struct vms_block *block)
{
    uint64_t size = block->size, weight = VMS_MAX(block->weight, size);
    if (!size)
        return (struct vms_total){.count = weight};
    /* The address decides which way the count is rounded, so that sums are unbiased and all views agree. */
    uint64_t hash = block->address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
    return (struct vms_total){.bytes = weight,
                              .count = weight / size + (hash % size < weight % size),
                              .variance = (double)weight * (double)(weight - size)};
}

/* Gathers one 32-bit member of each row, and returns the column's length: 0 if it is all zeros. */
static size_t gather_keys(const void *first, size_t stride, size_t count, struct vms_arena *arena, uint32_t **column)
{
    uint32_t any = 0;
    *column = vms_arena_alloc(arena, count, sizeof **column);
    for (size_t i = 0; i < count; i++) {
        memcpy(&(*column)[i], (const char *)first + i * stride, sizeof **column);
        any |= (*column)[i];
    }
    return any ? count : 0;
}

/* What the column's value in the next row is stored relative to. */
static inline uint64_t base_after(const struct vms_block *row, const struct vms_block_column *column)
{
    if (column->encoding == VMS_AS_VALUE)
        return 0;
    return vms_block_get(row, column) + (column->encoding == VMS_AS_GAP ? row->size : 0);
}

static bool is_all_unknown(const struct vms_block_column *column, const struct vms_block *first, const char *values,
                           size_t count)
{
    return !vms_block_has(first, column) &&
           (column->encoding != VMS_AS_VALUE || !memcmp(values, values + column->width, (count - 1) * column->width));
}

void vms_blocks_encode(const struct vms_block *rows, size_t count, struct vms_arena *arena, Vms__Blocks *out)
{
    char *values[VMS_BLOCK_COLUMNS];
    uint64_t bases[VMS_BLOCK_COLUMNS] = {0};
    VMS_EACH_BLOCK_COLUMN(column) {
        values[column - vms_block_columns] = vms_arena_alloc(arena, count, column->width);
    }
    /* The rows outgrow the processor's nearest caches, so they are passed over once. */
    for (size_t i = 0; i < count; i++) {
        VMS_EACH_BLOCK_COLUMN(column) {
            ptrdiff_t at = column - vms_block_columns;
            uint64_t stored = vms_block_get(&rows[i], column) - bases[at];
            bases[at] = base_after(&rows[i], column);
            vms_column_store(column, values[at] + i * column->width, stored);
        }
    }
    vms__blocks__init(out);
    VMS_SET(out, kind, rows->kind);
    VMS_EACH_BLOCK_COLUMN(column) {
        char *stored = values[column - vms_block_columns];
        *(size_t *)((char *)out + column->length_offset) = is_all_unknown(column, rows, stored, count) ? 0 : count;
        memcpy((char *)out + column->values_offset, (const void *)&stored, sizeof stored);
    }
}

/* Three bits of mantissa: exact ages would be most of a watch's point. */
static uint32_t encode_age(uint64_t ns)
{
    if (!ns)
        return 0;
    ns = VMS_MAX(ns, 9);
    uint32_t shift = 60 - (uint32_t)__builtin_clzll(ns);
    return shift * 8 + (uint32_t)(ns >> shift) % 8;
}

static uint64_t decode_age(uint32_t code)
{
    return code ? (uint64_t)(8 + code % 8) << VMS_MIN(code / 8, 60) : 0;
}

void vms_totals_encode(const struct vms_total *rows, size_t count, struct vms_arena *arena, Vms__Totals *out)
{
    vms__totals__init(out);
    VMS_SET(out, kind, rows->kind);
    out->n_bytes = out->n_stack_delta = count;
    out->n_count = rows->count == VMS_UNKNOWN ? 0 : count;
    out->bytes = vms_arena_alloc(arena, count, sizeof *out->bytes);
    out->count = vms_arena_alloc(arena, count, sizeof *out->count);
    out->stack_delta = vms_arena_alloc(arena, count, sizeof *out->stack_delta);
    out->mean_age = vms_arena_alloc(arena, count, sizeof *out->mean_age);
    out->variance = vms_arena_alloc(arena, count, sizeof *out->variance);
    for (size_t i = 0; i < count; i++) {
        out->variance[i] = rows[i].variance;
        if (rows[i].variance > 0)
            out->n_variance = count;
        out->mean_age[i] = encode_age(rows[i].mean_age_ns);
        if (out->mean_age[i])
            out->n_mean_age = count;
        out->bytes[i] = rows[i].bytes;
        out->count[i] = rows[i].count;
        out->stack_delta[i] = (int64_t)rows[i].stack - (i ? rows[i - 1].stack : 0);
    }
    out->n_thread = gather_keys(&rows->thread, sizeof *rows, count, arena, &out->thread);
    out->n_block_class = gather_keys(&rows->block_class, sizeof *rows, count, arena, &out->block_class);
    out->n_leak = gather_keys(&rows->leak, sizeof *rows, count, arena, &out->leak);
}

bool vms_blocks_next(struct vms_block_cursor *cursor)
{
    const Vms__Blocks *blocks = cursor->blocks;
    struct vms_block *row = &cursor->row;
    if (cursor->next >= blocks->n_size)
        return false;
    size_t i = cursor->next++;
    /* The address comes first in the table, while the size is still that of the row before. */
    VMS_EACH_BLOCK_COLUMN(column) {
        uint64_t value = column->unknown;
        if (column->required || vms_column_length(column, blocks))
            value = base_after(row, column) +
                    vms_column_load(column, (const char *)vms_column_values(column, blocks) + i * column->width);
        vms_block_set(row, column, value);
    }
    row->kind = blocks->kind;
    return true;
}

bool vms_totals_next(struct vms_total_cursor *cursor)
{
    const Vms__Totals *totals = cursor->totals;
    struct vms_total *row = &cursor->row;
    if (cursor->next >= totals->n_bytes)
        return false;
    size_t i = cursor->next++;
    row->bytes = totals->bytes[i];
    row->count = totals->n_count ? totals->count[i] : VMS_UNKNOWN;
    row->mean_age_ns = totals->n_mean_age ? decode_age(totals->mean_age[i]) : 0;
    row->variance = totals->n_variance && totals->variance[i] > 0 ? totals->variance[i] : 0;
    row->stack += totals->n_stack_delta ? (uint32_t)totals->stack_delta[i] : 0;
    row->thread = totals->n_thread ? totals->thread[i] : 0;
    row->block_class = totals->n_block_class ? totals->block_class[i] : 0;
    row->leak = totals->n_leak ? (Vms__LeakState)totals->leak[i] : VMS__LEAK_STATE__NOT_SCANNED;
    row->kind = totals->kind;
    return true;
}
