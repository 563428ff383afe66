/* A live block, and the table of its columns. The codec, the checker, `blocks` and the SQLite export loop over the
 * table. A new column needs a field in Blocks (snapshot.proto), a member and a row here, and a source that sets the
 * member. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "common/base/units.h"
#include "common/snapshot/sink.h"

struct vms_block {
    uint64_t address, size;
    uint64_t age_ns;
    uint32_t stack, thread, block_class;
    Vms__BlockKind kind; /* no column: it is the same for a whole element */
    Vms__LeakState leak;
    uint64_t weight; /* of a sample: its size, or 1 if that is 0, over its chance of being one */
};

/* What a column's values mean, and so how they are checked and shown. Figures come first, then keys. */
enum vms_block_unit {
    VMS_UNIT_ADDRESS,
    VMS_UNIT_BYTES,
    VMS_UNIT_NANOSECONDS,
    VMS_UNIT_WEIGHT, /* shown as the bytes that the block stands for */
    VMS_UNIT_STACK_KEY,
    VMS_UNIT_THREAD_KEY,
    VMS_UNIT_CLASS_KEY,
    VMS_UNIT_LEAK_STATE,
};

enum vms_block_encoding {
    VMS_AS_VALUE,
    VMS_AS_DELTA, /* minus the value in the row before; known in all of an element's rows or in none */
    VMS_AS_GAP,   /* minus the end of the block before */
};

struct vms_block_column {
    const char *name;  /* in JSON and SQLite */
    const char *title; /* in the table of `blocks`, or NULL */
    enum vms_block_unit unit;
    enum vms_block_encoding encoding;
    size_t offset, width;                /* of its member of struct vms_block: 4 or 8 bytes */
    size_t length_offset, values_offset; /* of its field of Vms__Blocks */
    uint64_t unknown;                    /* an element leaves the column out if every row has this */
    bool required;                       /* it is never unknown */
    int spare;                           /* a narrow table drops the highest first, and keeps 0 */
};

/* It does not compile if the member and the field's values differ in width. */
#define VMS_STORED(member, field)                                                              \
    offsetof(struct vms_block, member),                                                        \
        sizeof(char[sizeof((struct vms_block *)0)->member == sizeof *((Vms__Blocks *)0)->field \
                        ? (int)sizeof *((Vms__Blocks *)0)->field                               \
                        : -1]),                                                                \
        offsetof(Vms__Blocks, n_##field), offsetof(Vms__Blocks, field)

/* Add a row at the end, so that the columns of the SQLite export keep their places. */
static const struct vms_block_column vms_block_columns[] = {
    {"address", "ADDRESS", VMS_UNIT_ADDRESS, VMS_AS_GAP, VMS_STORED(address, gap), .required = true},
    {"size", "SIZE", VMS_UNIT_BYTES, VMS_AS_VALUE, VMS_STORED(size, size), .required = true},
    {"stands_for", "STANDS FOR", VMS_UNIT_WEIGHT, VMS_AS_VALUE, VMS_STORED(weight, weight), .unknown = 0},
    {"age_ns", "AGE", VMS_UNIT_NANOSECONDS, VMS_AS_DELTA, VMS_STORED(age_ns, age_delta), VMS_UNKNOWN, .spare = 1},
    {"thread", "THREAD", VMS_UNIT_THREAD_KEY, VMS_AS_VALUE, VMS_STORED(thread, thread), .unknown = 0, .spare = 2},
    {"class", "CLASS", VMS_UNIT_CLASS_KEY, VMS_AS_VALUE, VMS_STORED(block_class, block_class), .unknown = 0},
    {"leak", NULL, VMS_UNIT_LEAK_STATE, VMS_AS_VALUE, VMS_STORED(leak, leak), .unknown = VMS__LEAK_STATE__NOT_SCANNED},
    {"stack", NULL, VMS_UNIT_STACK_KEY, VMS_AS_VALUE, VMS_STORED(stack, stack), .unknown = 0},
};

enum { VMS_BLOCK_COLUMNS = VMS_COUNT(vms_block_columns) };

/* The table is in this header, and the loop is unrolled, so that the compiler turns each row into plain moves. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares the name
#define VMS_EACH_BLOCK_COLUMN(column)                                                        \
    _Pragma("GCC unroll 32") for (const struct vms_block_column *column = vms_block_columns; \
                                  column != vms_block_columns + VMS_BLOCK_COLUMNS; column++)
// NOLINTEND(bugprone-macro-parentheses)

/* Whether its values are numbers in their own right. The others stand for names, and totals are kept by them. */
static inline bool vms_column_is_figure(const struct vms_block_column *column)
{
    return column->unit < VMS_UNIT_STACK_KEY;
}

/* The value at that place, which is of the column's width. */
static inline uint64_t vms_column_load(const struct vms_block_column *column, const void *place)
{
    uint32_t narrow;
    uint64_t wide;
    if (column->width == sizeof narrow) {
        memcpy(&narrow, place, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, place, sizeof wide);
    return wide;
}

static inline void vms_column_store(const struct vms_block_column *column, void *place, uint64_t value)
{
    uint32_t narrow = (uint32_t)value;
    if (column->width == sizeof narrow)
        memcpy(place, &narrow, sizeof narrow);
    else
        memcpy(place, &value, sizeof value);
}

static inline uint64_t vms_block_get(const struct vms_block *block, const struct vms_block_column *column)
{
    return vms_column_load(column, (const char *)block + column->offset);
}

static inline void vms_block_set(struct vms_block *block, const struct vms_block_column *column, uint64_t value)
{
    vms_column_store(column, (char *)block + column->offset, value);
}

static inline bool vms_block_has(const struct vms_block *block, const struct vms_block_column *column)
{
    return column->required || vms_block_get(block, column) != column->unknown;
}

/* A heap block of which nothing else is known. Sources start from this, so that a new column is unknown in them. */
static inline struct vms_block vms_new_block(uint64_t address, uint64_t size)
{
    struct vms_block block = {.address = address, .size = size};
    VMS_EACH_BLOCK_COLUMN(column) {
        if (!column->required)
            vms_block_set(&block, column, column->unknown);
    }
    return block;
}

static inline size_t vms_column_length(const struct vms_block_column *column, const Vms__Blocks *blocks)
{
    return *(const size_t *)((const char *)blocks + column->length_offset);
}

static inline const void *vms_column_values(const struct vms_block_column *column, const Vms__Blocks *blocks)
{
    const void *values;
    memcpy((void *)&values, (const char *)blocks + column->values_offset, sizeof values);
    return values;
}
