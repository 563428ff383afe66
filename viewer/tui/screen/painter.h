/* Turns canvases into the bytes that update a terminal, by its terminfo entry. Curses' own windows are not used: they
 * have no 24-bit colour, and on macOS only 256 pairs of colours, which one address map exceeds. */
#pragma once

#include "common/base/buffer.h"
#include "viewer/tui/screen/canvas.h"

enum vms_palette { VMS_NO_COLOUR, VMS_8_COLOURS, VMS_256_COLOURS, VMS_TRUE_COLOUR };

struct vms_painter {
    enum vms_palette palette;
    bool unicode;
    struct vms_canvas shown; /* release it to have everything painted again */
};

/* Terminfo must be set up. Appends what differs from the canvas before. */
void vms_paint(struct vms_painter *painter, const struct vms_canvas *canvas, struct vms_buffer *out);
/* Appends a capability that takes up to two numbers, if the terminal has it. */
void vms_put_capability(struct vms_buffer *out, const char *name, int first, int second);
