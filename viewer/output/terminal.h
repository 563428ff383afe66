/* What standard output can show, text that is safe and fits there, and the progress line that such text replaces. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/base/buffer.h"

enum vms_style {
    VMS_PLAIN,
    VMS_BOLD,
    VMS_DIM,
    VMS_RED,
    VMS_GREEN,
    VMS_YELLOW,
    VMS_BLUE,
    VMS_MAGENTA,
    VMS_CYAN,
    VMS_ORANGE,
};

#define VMS_ANY_WIDTH SIZE_MAX

struct vms_terminal {
    size_t width;  /* VMS_ANY_WIDTH if it is not a terminal */
    size_t height; /* SIZE_MAX if it has none */
    bool colour, unicode;
};

/* That of standard output. The first call sets the character locale. */
const struct vms_terminal *vms_terminal(void);
size_t vms_terminal_width_of(int fd);
/* The first where the locale is UTF-8, else the second. */
const char *vms_glyph(const char *unicode, const char *ascii);

/* These take text that is escaped already. Widths are in cells. */
size_t vms_text_width(const char *text);
/* The size in bytes of the longest start of the text that fits. */
size_t vms_text_fit(const char *text, size_t width);
/* The same, but it ends between words if it can. */
size_t vms_first_line_size(const char *text, size_t width);
void vms_buffer_styled(struct vms_buffer *out, enum vms_style style, const char *text, size_t size);

/* Escapes the text and prints it as a line, which a terminal gets wrapped between words. */
void vms_print_line(enum vms_style style, const char *format, ...) VMS_PRINTF(2);
/* The same after a label, in a column of its own. */
void vms_print_field(enum vms_style label_style, const char *label, const char *format, ...) VMS_PRINTF(3);
/* A remark on stderr, for what would otherwise go unsaid in the output. */
void vms_print_note(const char *format, ...) VMS_PRINTF(1);

/* Shows how far long work has come, in one line on stderr that appears only on a terminal, and only after a moment.
 * `done` and `total` are bytes. Without a total (0) there is no bar. */
void vms_progress_show(const char *stage, uint64_t done, uint64_t total);
/* Wipes the line, as anything must before it prints. */
void vms_progress_clear(void);
/* From now on the calling thread's progress goes to the listener instead. */
void vms_progress_divert(void (*listen)(void *context, uint64_t done, uint64_t total), void *context);
/* For output that comes in parts of lines. Afterwards any thread may call the others. */
void vms_progress_disable(void);
