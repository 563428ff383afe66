/* A screenful of cells. Views draw in UTF-8 and 24-bit colour, and the screen makes do with what the terminal has. */
#pragma once

#include <stdint.h>

#include "common/base/memory.h"
#include "common/base/vec.h"

/* Colours are 0xRRGGBB, with these flags. */
enum {
    VMS_RGB = 0xffffff,
    VMS_STRONG = 1 << 24, /* of ink: bold */
    VMS_MARKED = 1 << 25, /* of paper: it means something, so without colour the cell is shown in reverse */
    VMS_CLEAR = 1 << 26,  /* as paper: whatever is there already */
};

enum {
    VMS_PAPER = 0x0d1117,
    VMS_PANEL = 0x161b22,
    VMS_RULE = 0x30363d,
    VMS_CHOSEN = 0x1f3a5f | VMS_MARKED,
    VMS_INK = 0xd0d7de,
    VMS_BRIGHT = 0xffffff | VMS_STRONG,
    VMS_FAINT = 0x7d8590,
    VMS_ACCENT = 0x58a6ff,
    VMS_WARM = 0xf97316,
    VMS_GOOD = 0x3fb950,
    VMS_WARNING = 0xe3b341,
    VMS_GROWN = 0xf85149,
    VMS_SHRUNK = 0x4493f8,
};

struct vms_rect {
    int x, y, width, height;
};

struct vms_cell {
    uint32_t glyph; /* 0 for the second half of a wide one */
    uint32_t ink, paper;
};

/* A place where a click counts as a key. */
struct vms_button {
    struct vms_rect area;
    int key;
    size_t value;
};

struct vms_canvas {
    int width, height;
    bool blocks; /* the terminal has colour and block characters, so a cell can show two pixels */
    bool smooth; /* and enough colours for gradients; false unless set after a reset */
    struct vms_cell *cells;
    struct vms_rect clip;
    VMS_VEC(struct vms_button) buttons;
};

/* Blanks it for a new frame. Zeroed is empty. */
void vms_canvas_reset(struct vms_canvas *canvas, int width, int height, bool blocks);
void vms_canvas_deinit(struct vms_canvas *canvas);

void vms_canvas_put(struct vms_canvas *canvas, int x, int y, struct vms_cell cell);
void vms_canvas_fill(struct vms_canvas *canvas, struct vms_rect area, uint32_t paper);
void vms_canvas_button(struct vms_canvas *canvas, struct vms_rect area, int key, size_t value);
/* Or NULL. */
const struct vms_button *vms_canvas_button_at(const struct vms_canvas *canvas, int x, int y);

struct vms_pixel {
    uint32_t colour;
    char letter; /* stands for it where there are no blocks; 0 for an empty pixel */
};

/* `pixels` has two rows for each of the area's. */
void vms_canvas_picture(struct vms_canvas *canvas, struct vms_rect area, const struct vms_pixel *pixels);

/* Writes along a row. Text is escaped, and ends in an ellipsis where it is cut. */
struct vms_pen {
    struct vms_canvas *canvas;
    int x, y, end;
    uint32_t paper;
};

struct vms_pen vms_pen_at(struct vms_canvas *canvas, struct vms_rect area, int row);
void vms_pen_write(struct vms_pen *pen, uint32_t ink, const char *format, ...) VMS_PRINTF(3);
/* A column and a gap after it. As in printf, a negative width aligns to the left. */
void vms_pen_column(struct vms_pen *pen, int width, uint32_t ink, const char *text);
/* Writes at the row's end, which then moves before it. Nothing is written unless all fits. */
void vms_pen_write_last(struct vms_pen *pen, uint32_t ink, const char *format, ...) VMS_PRINTF(3);
/* Makes a button of what the pen has written since it was at `from`. */
void vms_pen_button(const struct vms_pen *pen, int from, int key, size_t value);
int vms_cells_of(const char *text);

bool vms_rect_holds(struct vms_rect area, int x, int y);
/* These take a strip off the area and return it. */
struct vms_rect vms_rect_cut_top(struct vms_rect *area, int rows);
struct vms_rect vms_rect_cut_bottom(struct vms_rect *area, int rows);
struct vms_rect vms_rect_cut_left(struct vms_rect *area, int columns);
struct vms_rect vms_rect_cut_right(struct vms_rect *area, int columns);

/* `share` of the way from one colour to the other. */
uint32_t vms_blend(uint32_t from, uint32_t to, double share);
/* Dark or light, whichever can be read on it. */
uint32_t vms_ink_on(uint32_t paper);

static inline int vms_clamp(int value, int least, int most)
{
    return value > most ? VMS_MAX(least, most) : VMS_MAX(value, least);
}
