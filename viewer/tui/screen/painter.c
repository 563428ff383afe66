#include "viewer/tui/screen/painter.h"

#include <curses.h>
#include <limits.h>
#include <string.h>
#include <wchar.h>

/* What was last sent. */
struct brush {
    int x, y;
    uint32_t ink, paper;
    bool strong, reverse, valid;
};

void vms_put_capability(struct vms_buffer *out, const char *name, int first, int second)
{
    char *text = tigetstr((char *)name);
    if (!text || text == (char *)-1)
        return;
    for (text = tparm(text, (long)first, (long)second, 0L, 0L, 0L, 0L, 0L, 0L, 0L); text && *text; text++) {
        /* "$<5>" asks for a delay. */
        if (text[0] == '$' && text[1] == '<' && strchr(text, '>'))
            text = strchr(text, '>');
        else
            vms_buffer_append(out, text, 1);
    }
}

static int square(int value)
{
    return value * value;
}

/* A channel's place between the colour's weakest and its strongest, in hundredths. */
static int hue_part(const int rgb[3], int channel)
{
    int least = VMS_MIN(rgb[0], VMS_MIN(rgb[1], rgb[2])), most = VMS_MAX(rgb[0], VMS_MAX(rgb[1], rgb[2]));
    return most == least ? 200 : (rgb[channel] - least) * 100 / (most - least);
}

/* Hue carries the meaning here, so it counts for more than brightness: by distance alone, dark orange is olive. */
static uint32_t nearest_of_256(const int rgb[3])
{
    enum { HUE_WEIGHT = 4, LEAST_CHROMA = 36 };
    static const int levels[] = {0, 95, 135, 175, 215, 255};
    int least = VMS_MIN(rgb[0], VMS_MIN(rgb[1], rgb[2])), most = VMS_MAX(rgb[0], VMS_MAX(rgb[1], rgb[2]));
    if (most - least < LEAST_CHROMA)
        return (uint32_t)(232 + vms_clamp(((rgb[0] + rgb[1] + rgb[2]) / 3 - 3) / 10, 0, 23));
    int best = 0, best_error = INT_MAX;
    const int hue[] = {hue_part(rgb, 0), hue_part(rgb, 1), hue_part(rgb, 2)};
    for (int cube = 0; cube < 216; cube++) {
        const int candidate[] = {levels[cube / 36], levels[cube / 6 % 6], levels[cube % 6]};
        int error = square(rgb[0] - candidate[0]) + square(rgb[1] - candidate[1]) + square(rgb[2] - candidate[2]);
        for (int i = 0; i < 3 && error < best_error; i++)
            error += HUE_WEIGHT * square(hue[i] - hue_part(candidate, i));
        if (error < best_error) {
            best_error = error;
            best = cube;
        }
    }
    return (uint32_t)(16 + best);
}

static uint32_t reduce(enum vms_palette palette, uint32_t colour, bool is_ink)
{
    const int rgb[] = {(int)(colour >> 16 & 0xff), (int)(colour >> 8 & 0xff), (int)(colour & 0xff)};
    if (palette == VMS_TRUE_COLOUR)
        return colour & VMS_RGB;
    if (palette == VMS_256_COLOURS)
        return nearest_of_256(rgb);
    int most = VMS_MAX(rgb[0], VMS_MAX(rgb[1], rgb[2]));
    uint32_t bits = 0;
    for (int i = 0; i < 3; i++)
        bits |= (uint32_t)(rgb[i] * 10 > most * 7 || rgb[i] > 110) << i;
    return palette == VMS_NO_COLOUR || most < (is_ink ? 40 : 72) ? 0 : bits;
}

static void put_colour(const struct vms_painter *painter, uint32_t colour, bool is_ink, struct vms_buffer *out)
{
    if (painter->palette == VMS_TRUE_COLOUR)
        vms_buffer_printf(out, "\033[%d;2;%u;%u;%um", is_ink ? 38 : 48, colour >> 16, colour >> 8 & 0xff,
                          colour & 0xff);
    else if (painter->palette != VMS_NO_COLOUR)
        vms_put_capability(out, is_ink ? "setaf" : "setab", (int)colour, 0);
}

static void dip(const struct vms_painter *painter, struct brush *brush, struct vms_cell cell, struct vms_buffer *out)
{
    bool strong = cell.ink & VMS_STRONG, reverse = painter->palette == VMS_NO_COLOUR && (cell.paper & VMS_MARKED);
    uint32_t ink = reduce(painter->palette, cell.ink, true), paper = reduce(painter->palette, cell.paper, false);
    if (painter->palette == VMS_8_COLOURS && ink == paper)
        ink = paper == COLOR_WHITE ? COLOR_BLACK : COLOR_WHITE;
    if (!brush->valid || strong != brush->strong || reverse != brush->reverse) {
        vms_put_capability(out, "sgr0", 0, 0);
        if (strong)
            vms_put_capability(out, "bold", 0, 0);
        if (reverse)
            vms_put_capability(out, "rev", 0, 0);
        *brush = (struct brush){brush->x, brush->y, UINT32_MAX, UINT32_MAX, strong, reverse, true};
    }
    if (ink != brush->ink && cell.glyph != ' ')
        put_colour(painter, brush->ink = ink, true, out);
    if (paper != brush->paper)
        put_colour(painter, brush->paper = paper, false, out);
}

static char nearest_ascii(uint32_t glyph)
{
    static const wchar_t glyphs[] = L"─━│┃┊▏▕├└╭╮╰╯┤…·•●○■□◆▲▼▶▸▾›←→↑↓±≈×█▉▊▋▌▍▎▁▂▃▄▅▆▇░";
    static const char letters[] = "-=||:|||`+++++~-**o#.*^v>+-><>^v~~x#####==__--=##.";
    _Static_assert(VMS_COUNT(glyphs) == VMS_COUNT(letters), "a letter for each glyph");
    const wchar_t *found = wcschr(glyphs, (wchar_t)glyph);
    return (char)(found ? letters[found - glyphs] : '?');
}

static void put_glyph(uint32_t glyph, bool unicode, struct vms_buffer *out)
{
    char bytes[16] = {(char)glyph};
    size_t size = glyph < 0x80 ? 1 : unicode ? wcrtomb(bytes, (wchar_t)glyph, &(mbstate_t){0}) : SIZE_MAX;
    if (size == SIZE_MAX)
        bytes[0] = nearest_ascii(glyph);
    vms_buffer_append(out, bytes, size == SIZE_MAX ? 1 : size);
}

void vms_paint(struct vms_painter *painter, const struct vms_canvas *canvas, struct vms_buffer *out)
{
    bool all = painter->shown.width != canvas->width || painter->shown.height != canvas->height;
    if (all)
        vms_canvas_reset(&painter->shown, canvas->width, canvas->height, canvas->blocks);
    struct brush brush = {.x = -1};
    /* Some terminals scroll once their last cell is written. */
    int count = canvas->width * canvas->height - (tigetflag("am") > 0 && tigetflag("xenl") <= 0);
    for (int i = 0; i < count; i++) {
        struct vms_cell cell = canvas->cells[i];
        if (!all && !memcmp(&cell, &painter->shown.cells[i], sizeof cell))
            continue;
        painter->shown.cells[i] = cell;
        if (!cell.glyph && painter->unicode)
            continue;
        int x = i % canvas->width, y = i / canvas->width;
        if (x != brush.x || y != brush.y)
            vms_put_capability(out, "cup", y, x);
        dip(painter, &brush, cell, out);
        put_glyph(cell.glyph ? cell.glyph : ' ', painter->unicode, out);
        bool wide = painter->unicode && i + 1 < count && !canvas->cells[i + 1].glyph;
        brush.x = wide ? -1 : x + 1;
        brush.y = y;
    }
    if (brush.valid)
        vms_put_capability(out, "sgr0", 0, 0);
}
