/* The text that Apple's vmmap, heap, malloc_history, leaks and sample print, as snapshot elements.
 *
 * Opening is a dry run: it reads the whole text and writes nothing, so a caller can still turn to another source.
 * Writing reads the text again, and then fails only if the sink does or the file has changed. */
#pragma once

#include "common/apple/messages.h"
#include "common/snapshot/builder.h"

enum vms_apple_tool {
    VMS_APPLE_ANY,
    VMS_APPLE_VMMAP,
    VMS_APPLE_HEAP,
    VMS_APPLE_MALLOC_HISTORY,
    VMS_APPLE_LEAKS,
    VMS_APPLE_SAMPLE,
};

/* What makes a text usable. Zeroed, it accepts any report, and "missing" entries say what that lacks. */
struct vms_apple_needs {
    enum vms_apple_tool tool;
    bool uncut;  /* the report reaches its end */
    bool blocks; /* it has a list of blocks, as `heap -addresses` prints after its marker line */
    const struct vms_apple_messages *said; /* optional: the tool's stderr, if that is not in the text */
};

/* What the dry run learnt about a report. */
struct vms_apple_facts {
    enum vms_apple_tool tool;
    Vms__Header header;
    Vms__Process process;
    bool restricted; /* the tool warned that the process "is not debuggable", and carried on */
    bool cut_off;
    bool lists_blocks;
};

struct vms_apple_text;

/* Whether the file holds a report, or a tool's refusal to make one. Moves the file's offset. */
bool vms_apple_recognise(int fd);

/* Borrows the name and the descriptor, which must be seekable; it is read from its start. If the tool refused, that
 * is the error (see messages.h). Any other unusable text is VMS_ERR_INVALID. */
bool vms_apple_text_open(int fd, const char *name, struct vms_apple_needs needs, struct vms_apple_text **out,
                         struct vms_error *err);
void vms_apple_text_destroy(struct vms_apple_text *text);
VMS_DEFINE_RELEASE(vms_apple_text)

/* Of the first report; they last as long as the text. */
const struct vms_apple_facts *vms_apple_text_facts(const struct vms_apple_text *text);

/* For a process that is written from these facts: says that its footprint is rounded, or unknown. */
void vms_apple_note_footprint(const struct vms_apple_facts *facts, struct vms_builder *builder);

/* A whole snapshot, from header to end mark, for each report in the text. */
bool vms_apple_write_snapshots(struct vms_apple_text *text, struct vms_builder *builder, struct vms_error *err);

/* Only the first report's own part, into a process that is already open, with "missing" entries for that part alone:
 *   vmmap                        the region source and the regions
 *   heap, malloc_history, leaks  blocks and totals with their definitions, then the heap; one of them a process
 *   sample                       images, stacks, threads and totals of CPU samples */
bool vms_apple_write_part(struct vms_apple_text *text, struct vms_builder *builder, struct vms_error *err);

/* For reports of `heap` and `leaks` on one memory graph: whether the first lists every block, the leaks among them. */
bool vms_apple_can_mark(struct vms_apple_text *heap, struct vms_apple_text *leaks);
/* Then this is their joint part: every block, marked as reachable or lost. */
bool vms_apple_write_marked(struct vms_apple_text *heap, struct vms_apple_text *leaks, struct vms_builder *builder,
                            struct vms_error *err);
