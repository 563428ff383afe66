/* What the parsers of the five tools share. Each runs twice over a report: in the dry run, and to write it. */
#pragma once

#include "common/apple/apple.h"
#include "common/apple/scan.h"
#include "common/base/lines.h"
#include "common/base/map.h"

struct vms_apple_amount {
    uint64_t count, bytes;
};

/* One run of a tool. The dry run fills in what writing needs to know before the text says it. */
struct vms_apple_report {
    struct vms_apple_facts facts;
    const struct vms_apple_parser *parser;
    uint64_t first_line, last_line; /* of its body, which lies between the header and "Binary Images:" */
    bool has_image_list;
    VMS_VEC(Vms__Image) images; /* in order of address, once the dry run is over */
    const char *code_type;
    bool counts_pages;     /* vmmap -pages */
    uint64_t page_of_rows; /* the size of those pages as its rows show it, or 0 */
    bool logging_began_late;
    struct vms_apple_amount stackless_blocks, stackless_mappings; /* that a call tree leaves out */
    struct vms_apple_zones unexamined;
};

/* The blocks that leaks reports, which are kept and not written, to mark those that heap lists. */
struct vms_apple_marks {
    VMS_VEC(struct vms_block) leaks;
    struct vms_map index_by_address; /* plus 1 */
    size_t used;
    bool has_unlisted; /* one of the reports counts blocks that need a mark, and does not list them */
};

struct vms_apple_reader {
    struct vms_apple_report *report;
    struct vms_builder *builder;
    const struct vms_lines *lines;
    struct vms_error *err;
    void *state;                            /* the parser's own, zeroed at first */
    bool whole;                             /* nothing else writes to this snapshot */
    size_t indent;                          /* the blanks taken off the current line */
    uint64_t elision_line;                  /* the first mark such as "...", or 0 */
    uint64_t skipped_line, skipped_lines;   /* the first that was not understood, and how many */
    struct vms_apple_amount heap, mappings; /* written so far */
    struct vms_map stacks;                  /* from a caller and a frame to their stack */
    struct vms_apple_marks *marks;          /* or NULL */
};

struct vms_apple_parser {
    enum vms_apple_tool tool;
    const char *name;
    size_t state_size;
    /* Whether a report's body can begin with this line. */
    bool (*begins)(const char *line);
    /* Whether a line in the body begins another report, which has no header. May be NULL. */
    bool (*begins_again)(const void *state, const char *line);
    /* Gets each line that is not empty, without its indentation, and may change it. */
    bool (*read)(struct vms_apple_reader *reader, char *line);
    bool (*finish)(struct vms_apple_reader *reader);
    void (*deinit)(void *state);
};

extern const struct vms_apple_parser vms_vmmap_parser, vms_heap_parser, vms_malloc_history_parser, vms_leaks_parser,
    vms_sample_parser;

/* Fails with "cannot read this WHAT", unless the file ends within the line: then the report counts as cut off. */
bool vms_apple_unreadable(struct vms_apple_reader *reader, const char *what);
/* Passes over a line that is no row, where only rows belong. The snapshot will say so. Returns true. */
bool vms_apple_skip(struct vms_apple_reader *reader);
bool vms_apple_fail_overflow(struct vms_apple_reader *reader);
bool vms_apple_add(struct vms_apple_reader *reader, struct vms_apple_amount *sum, struct vms_apple_amount more);
/* What is left, and never less than nothing. */
struct vms_apple_amount vms_apple_minus(struct vms_apple_amount whole, struct vms_apple_amount part);
void vms_apple_missing(struct vms_apple_reader *reader, const char *what, const char *hint, const char *why_format, ...)
    VMS_PRINTF(4);

/* The key of a class by the name that a tool prints, which it may change. */
uint32_t vms_apple_class(struct vms_apple_reader *reader, char *name);
bool vms_apple_write_block(struct vms_apple_reader *reader, const struct vms_block *block);
bool vms_apple_write_total(struct vms_apple_reader *reader, const struct vms_total *total);
/* Makes the totals reach `stated`, with one of no stack or class for what the rows left out. */
bool vms_apple_write_rest(struct vms_apple_reader *reader, struct vms_apple_amount stated, Vms__LeakState leak);
/* The same where `stated` is exact, so that rows which add up to less or more deserve a "missing" entry. */
bool vms_apple_reconcile(struct vms_apple_reader *reader, struct vms_apple_amount stated, Vms__LeakState leak);
/* Closes the heap, as the sum of all that was written, and names the zones that it lacks. */
void vms_apple_write_heap(struct vms_apple_reader *reader);
