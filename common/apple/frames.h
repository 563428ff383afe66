/* Images, frames and stacks, in the notations of malloc_history, leaks and sample. The readers take their text apart.
 */
#pragma once

#include "common/apple/reader.h"

enum { VMS_APPLE_DEEPEST_STACK = 16384 };

/* A row under "Binary Images:". Other lines are ignored. */
void vms_apple_read_image(struct vms_apple_report *report, struct vms_arena *arena, char *line);
void vms_apple_sort_images(struct vms_apple_report *report);

/* The strings are borrowed, and NULL when unknown. */
struct vms_apple_frame {
    uint64_t address; /* or VMS_UNKNOWN */
    char *image, *function, *file;
    uint32_t line;
};

/* "symbol  (in image) + 12  [0xADDRESS]  file:line" */
bool vms_apple_read_tree_frame(char *text, struct vms_apple_frame *frame);
/* "3   image   0xADDRESS symbol + 12  file:line" */
bool vms_apple_read_numbered_frame(char *text, struct vms_apple_frame *frame);

/* Zeroed, it has no frames. */
struct vms_apple_stack {
    uint32_t key, thread, depth;
    Vms__BlockKind kind; /* MAPPING if its innermost frame asks the kernel for memory */
};

/* Goes one call deeper. Equal stacks get one key, and share their callers. */
bool vms_apple_call(struct vms_apple_reader *reader, struct vms_apple_stack *stack,
                    const struct vms_apple_frame *frame);
/* "thread_1f | outermost | ... | innermost", each frame a symbol or "0xADDRESS (image) symbol  file:line". */
bool vms_apple_read_stack(struct vms_apple_reader *reader, char *text, struct vms_apple_stack *stack);
