/* Rows in aligned columns on standard output. On a terminal they are made to fit; elsewhere nothing is cut. A long
 * table is printed in pages as it fills, so it never holds more than one. */
#pragma once

#include "common/base/arena.h"
#include "common/base/units.h"
#include "common/base/vec.h"
#include "viewer/output/terminal.h"

enum vms_fit {
    VMS_LEFT,  /* never cut */
    VMS_RIGHT, /* never cut */
    VMS_TEXT,  /* may lose its end */
    VMS_PATH,  /* may lose its start */
};

/* Tables of these end with {0}. A column that is empty in every row is left out. */
struct vms_column {
    const char *title;
    enum vms_fit fit;
    int spare; /* where room is short, columns go in order of this, highest first; 0 stays */
};

enum { VMS_MOST_COLUMNS = 16 };

struct vms_table {
    const struct vms_column *columns;
    size_t column_count;
    VMS_VEC(struct vms_cell) cells;
    struct vms_arena arena;
    size_t widest[VMS_MOST_COLUMNS];
    bool dropped[VMS_MOST_COLUMNS];
    bool has_heading;
};

void vms_table_init(struct vms_table *table, const struct vms_column *columns);
void vms_table_deinit(struct vms_table *table);

/* Each of these adds the next cell, row after row. Text is escaped; NULL shows as "?". */
void vms_table_text(struct vms_table *table, enum vms_style style, const char *text);
/* `aside` follows the text, dimmed. */
void vms_table_text_aside(struct vms_table *table, enum vms_style style, const char *text, const char *aside);
void vms_table_size(struct vms_table *table, uint64_t bytes);
void vms_table_count(struct vms_table *table, uint64_t count);
/* Without separators, as ids and pids are typed. */
/* A size with its margin, and a figure with only the mark of an estimate. */
void vms_table_estimate(struct vms_table *table, uint64_t bytes, double variance);
void vms_table_figure(struct vms_table *table, uint64_t figure, struct vms_label (*label_of)(uint64_t), bool estimated);
void vms_table_id(struct vms_table *table, uint64_t id);
void vms_table_address(struct vms_table *table, uint64_t address);
void vms_table_time(struct vms_table *table, uint64_t ns);
void vms_table_share(struct vms_table *table, uint64_t part, uint64_t whole);
void vms_table_bar(struct vms_table *table, enum vms_style style, uint64_t part, uint64_t whole);
void vms_table_blanks(struct vms_table *table, size_t count);

/* Prints the rows so far, so that other text can follow them. */
void vms_table_flush(struct vms_table *table);
/* Prints the rows that remain, and names any column that had no room. */
void vms_table_finish(struct vms_table *table);
/* The line under a table that a limit cut short. `noun` is in the singular. */
void vms_print_left_out(uint64_t rows, const char *noun, uint64_t bytes, const char *hint);
