"""Draws screens saved by `tmux capture-pane -e -N -p` as one PNG, two to a row.

Usage: terminal_to_png.py OUT.png SCREEN...
"""
import re
import sys
import unicodedata

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT, MARGIN, PADDING = 8, 16, 16, 8
PAPER, INK, DESK, EDGE = (13, 17, 23), (208, 215, 222), (1, 4, 9), (48, 54, 61)
FONTS = [ImageFont.truetype(name, 13) for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")]
# Terminals draw these themselves, so that they join up. Each is rectangles within a cell.
SHAPES = {
    "─": [(0, 8, 8, 9)], "━": [(0, 6, 8, 10)], "╸": [(0, 6, 4, 10)], "│": [(4, 0, 5, 16)],
    "├": [(4, 0, 5, 16), (4, 8, 8, 9)], "└": [(4, 0, 5, 9), (4, 8, 8, 9)], "┊": [(4, 1, 5, 6), (4, 9, 5, 14)],
    "▏": [(0, 0, 1, 16)], "▎": [(0, 0, 2, 16)], "▕": [(7, 0, 8, 16)], "▀": [(0, 0, 8, 8)],
}
SHAPES.update({chr(0x2580 + n): [(0, 16 - 2 * n, 8, 16)] for n in range(1, 9)})
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
SHAPES.update({
    chr(0x2800 + bits): [(1 + 4 * x, 1 + 4 * y, 3 + 4 * x, 3 + 4 * y) for i, (x, y) in enumerate(DOTS) if bits >> i & 1]
    for bits in range(256)
})


def indexed(number):
    if number < 16:
        return tuple(205 if number >> bit & 1 else 0 for bit in range(3))
    if number >= 232:
        return (8 + 10 * (number - 232),) * 3
    return tuple(55 + 40 * level if level else 0 for level in ((number - 16) // step % 6 for step in (36, 6, 1)))


def apply_codes(style, codes):
    numbers = iter(int(code or 0) for code in codes.split(";"))
    for code in numbers:
        side = "ink" if code // 10 == 3 else "paper"
        if code == 0:
            style.clear()
        elif code in (1, 7):
            style[code] = True
        elif code in (38, 48):
            style[side] = tuple(next(numbers) for _ in range(3)) if next(numbers) == 2 else indexed(next(numbers))
        elif code in (39, 49):
            style.pop(side, None)
        elif 30 <= code < 48:
            style[side] = indexed(code % 10)


def read_cells(path):
    style, cells = {}, []
    with open(path, encoding="utf-8") as file:
        for row, line in enumerate(file.read().splitlines()):
            column = 0
            for codes, glyph in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
                if not glyph:
                    apply_codes(style, codes)
                    continue
                colours = style.get("ink", INK), style.get("paper", PAPER)
                cells.append((column, row, glyph, *(reversed(colours) if 7 in style else colours), 1 in style))
                column += 2 if unicodedata.east_asian_width(glyph) in "WF" else 1
    return cells


def draw_screen(cells):
    columns, rows = (1 + max(cell[axis] for cell in cells) for axis in (0, 1))
    image = Image.new("RGB", (columns * WIDTH, rows * HEIGHT), PAPER)
    draw = ImageDraw.Draw(image)
    for column, row, _, _, paper, _ in cells:
        image.paste(paper, (column * WIDTH, row * HEIGHT, (column + 1) * WIDTH, (row + 1) * HEIGHT))
    for column, row, glyph, ink, _, bold in cells:
        x, y = column * WIDTH, row * HEIGHT
        for left, top, right, bottom in SHAPES.get(glyph, []):
            image.paste(ink, (x + left, y + top, x + right, y + bottom))
        if glyph not in SHAPES:
            draw.text((x, y), glyph, font=FONTS[bold], fill=ink)
    return image


def main(out, *paths):
    screens = [draw_screen(read_cells(path)) for path in paths]
    width, height = (max(screen.size[axis] for screen in screens) + 2 * PADDING for axis in (0, 1))
    across, down = min(2, len(screens)), (len(screens) + 1) // 2
    sheet = Image.new("RGB", (across * (width + MARGIN) + MARGIN, down * (height + MARGIN) + MARGIN), DESK)
    for number, screen in enumerate(screens):
        x, y = MARGIN + number % 2 * (width + MARGIN), MARGIN + number // 2 * (height + MARGIN)
        ImageDraw.Draw(sheet).rounded_rectangle((x, y, x + width - 1, y + height - 1), 8, PAPER, EDGE)
        sheet.paste(screen, (x + PADDING, y + PADDING))
    sheet.save(out, optimize=True)


main(*sys.argv[1:])
