#include "viewer/tui/screen/canvas.h"

#include <stdarg.h>
#include <wchar.h>

#include "common/base/text.h"

/* More than any row can show. */
enum { LONGEST_TEXT = 4096 };

void vms_canvas_reset(struct vms_canvas *canvas, int width, int height, bool blocks)
{
    size_t count = (size_t)width * (size_t)height;
    canvas->cells = vms_realloc(canvas->cells, count, sizeof *canvas->cells);
    canvas->width = width;
    canvas->height = height;
    canvas->blocks = blocks;
    canvas->smooth = false;
    canvas->clip = (struct vms_rect){0, 0, width, height};
    canvas->buttons.count = 0;
    for (size_t i = 0; i < count; i++)
        canvas->cells[i] = (struct vms_cell){' ', VMS_INK, VMS_PAPER};
}

void vms_canvas_deinit(struct vms_canvas *canvas)
{
    free(canvas->cells);
    vms_vec_deinit(&canvas->buttons);
    *canvas = (struct vms_canvas){0};
}

void vms_canvas_put(struct vms_canvas *canvas, int x, int y, struct vms_cell cell)
{
    if (!vms_rect_holds(canvas->clip, x, y))
        return;
    struct vms_cell *at = &canvas->cells[y * canvas->width + x];
    /* Half of a wide character cannot stay. */
    if (!at->glyph && cell.glyph && x)
        at[-1].glyph = ' ';
    if (x + 1 < canvas->width && !at[1].glyph)
        at[1].glyph = ' ';
    if (cell.paper & VMS_CLEAR)
        cell.paper = at->paper;
    *at = cell;
}

void vms_canvas_fill(struct vms_canvas *canvas, struct vms_rect area, uint32_t paper)
{
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            vms_canvas_put(canvas, x, y, (struct vms_cell){' ', VMS_INK, paper});
}

void vms_canvas_button(struct vms_canvas *canvas, struct vms_rect area, int key, size_t value)
{
    if (vms_rect_holds(canvas->clip, area.x, area.y))
        vms_vec_push(&canvas->buttons, (struct vms_button){area, key, value});
}

const struct vms_button *vms_canvas_button_at(const struct vms_canvas *canvas, int x, int y)
{
    for (size_t i = canvas->buttons.count; i--;)
        if (vms_rect_holds(canvas->buttons.items[i].area, x, y))
            return &canvas->buttons.items[i];
    return NULL;
}

static struct vms_cell join_pixels(struct vms_pixel upper, struct vms_pixel lower, bool blocks)
{
    if (!blocks) {
        struct vms_pixel shown = upper.letter ? upper : lower;
        return (struct vms_cell){shown.letter ? (uint32_t)shown.letter : ' ', shown.colour, VMS_PAPER};
    }
    uint32_t top = upper.letter ? upper.colour : VMS_PAPER, bottom = lower.letter ? lower.colour : VMS_PAPER;
    return (struct vms_cell){top == bottom ? ' ' : L'▄', bottom, top};
}

void vms_canvas_picture(struct vms_canvas *canvas, struct vms_rect area, const struct vms_pixel *pixels)
{
    for (int y = 0; y < area.height; y++, pixels += 2 * area.width)
        for (int x = 0; x < area.width; x++)
            vms_canvas_put(canvas, area.x + x, area.y + y,
                           join_pixels(pixels[x], pixels[area.width + x], canvas->blocks));
}

struct vms_pen vms_pen_at(struct vms_canvas *canvas, struct vms_rect area, int row)
{
    return (struct vms_pen){canvas, area.x, area.y + row, row < area.height ? area.x + area.width : area.x, VMS_CLEAR};
}

/* Moves past one character of escaped text, and returns its width. */
static int next_glyph(const char **text, uint32_t *glyph)
{
    *text += vms_utf8_decode(*text, glyph);
    int width = *glyph < 0x7f ? 1 : wcwidth((wchar_t)*glyph);
    return width < 0 ? 1 : width;
}

int vms_cells_of(const char *text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer safe = {0};
    vms_buffer_escaped(&safe, text);
    int cells = 0;
    uint32_t glyph;
    for (const char *at = vms_buffer_text(&safe); *at && cells < LONGEST_TEXT;)
        cells += next_glyph(&at, &glyph);
    return cells;
}

static void write_text(struct vms_pen *pen, uint32_t ink, const char *text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer safe = {0};
    vms_buffer_escaped(&safe, text);
    int start = pen->x;
    for (const char *at = vms_buffer_text(&safe); *at;) {
        uint32_t glyph;
        int width = next_glyph(&at, &glyph);
        if (pen->x + width > pen->end) {
            if (pen->end > start && glyph != ' ')
                vms_canvas_put(pen->canvas, pen->end - 1, pen->y, (struct vms_cell){L'…', ink, pen->paper});
            pen->x = VMS_MAX(pen->x, pen->end);
            return;
        }
        for (int i = 0; i < width; i++)
            vms_canvas_put(pen->canvas, pen->x++, pen->y, (struct vms_cell){i ? 0 : glyph, ink, pen->paper});
    }
}

void vms_pen_write(struct vms_pen *pen, uint32_t ink, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    write_text(pen, ink, text);
}

void vms_pen_column(struct vms_pen *pen, int width, uint32_t ink, const char *text)
{
    struct vms_pen inner = *pen;
    inner.end = VMS_MIN(pen->end, pen->x + abs(width));
    if (width > 0)
        inner.x += VMS_MAX(0, width - vms_cells_of(text));
    write_text(&inner, ink, text);
    pen->x += abs(width) + 1;
}

void vms_pen_write_last(struct vms_pen *pen, uint32_t ink, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct vms_pen inner = *pen;
    inner.x = pen->end - vms_cells_of(text);
    if (inner.x < pen->x)
        return;
    pen->end = inner.x;
    write_text(&inner, ink, text);
}

void vms_pen_button(const struct vms_pen *pen, int from, int key, size_t value)
{
    vms_canvas_button(pen->canvas, (struct vms_rect){from, pen->y, pen->x - from, 1}, key, value);
}

bool vms_rect_holds(struct vms_rect area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

struct vms_rect vms_rect_cut_top(struct vms_rect *area, int rows)
{
    struct vms_rect strip = {area->x, area->y, area->width, vms_clamp(rows, 0, area->height)};
    area->y += strip.height;
    area->height -= strip.height;
    return strip;
}

struct vms_rect vms_rect_cut_bottom(struct vms_rect *area, int rows)
{
    rows = vms_clamp(rows, 0, area->height);
    area->height -= rows;
    return (struct vms_rect){area->x, area->y + area->height, area->width, rows};
}

struct vms_rect vms_rect_cut_left(struct vms_rect *area, int columns)
{
    struct vms_rect strip = {area->x, area->y, vms_clamp(columns, 0, area->width), area->height};
    area->x += strip.width;
    area->width -= strip.width;
    return strip;
}

struct vms_rect vms_rect_cut_right(struct vms_rect *area, int columns)
{
    columns = vms_clamp(columns, 0, area->width);
    area->width -= columns;
    return (struct vms_rect){area->x + area->width, area->y, columns, area->height};
}

uint32_t vms_blend(uint32_t from, uint32_t to, double share)
{
    share = share > 0 ? VMS_MIN(share, 1) : 0;
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8)
        colour |= (uint32_t)((from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share + 0.25) << shift;
    return colour;
}

uint32_t vms_ink_on(uint32_t paper)
{
    uint32_t light = 3 * (paper >> 16 & 0xff) + 6 * (paper >> 8 & 0xff) + (paper & 0xff);
    return light > 1150 ? 0x14100c : 0xf6f8fa;
}
