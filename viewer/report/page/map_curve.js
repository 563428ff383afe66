// Folds the address line into a picture of cells, in the layouts of viewer/analysis/space/address_map.h.

const FIT_ORDER = 8, HILBERT_TILE = 64, BLOCK_SIDE = 8;

/** @param {number} order @param {number} x @param {number} y */
function hilbertIndex(order, x, y) {
  let index = 0;
  for (let bit = order; bit--;) {
    const right = x >> bit & 1, lower = y >> bit & 1, flip = right ? (1 << bit) - 1 : 0;
    index = index * 4 + (3 * right ^ lower);
    if (!lower) [x, y] = [y ^ flip, x ^ flip];
  }
  return index;
}

/** @param {number} order @param {number} index */
function hilbertPoint(order, index) {
  let x = 0, y = 0;
  for (let bit = 0; bit < order; bit++, index = Math.floor(index / 4)) {
    const right = index % 4 >> 1, lower = (index % 4 ^ right) & 1, flip = right ? (1 << bit) - 1 : 0;
    if (!lower) [x, y] = [y ^ flip, x ^ flip];
    x |= right << bit;
    y |= lower << bit;
  }
  return [x, y];
}

/** For each cell of a tile, row by row, its index from the tile's first. @type {Map<string, Uint16Array>} */
const tilePatterns = new Map();

export class Folding {
  /** The whole line, as large as fits. @param {string} layout @param {number} length @param {number} width @param {number} height */
  constructor(layout, length, width, height) {
    const side = 2 ** FIT_ORDER;
    this.layout = layout;
    this.order = FIT_ORDER;
    this.zoom = 0;
    /** A cell is so many bytes of the line, and so many CSS pixels wide. The window's corner is in cells. */
    this.bytes = this.scale = this.squares = 1;
    this.left = this.top = 0;
    for (let bytes = 1, best = 0; bytes === 1 || length / bytes > side * side / 4; bytes *= 2) {
      const filled = length / bytes / side / side, squares = Math.ceil(filled);
      const across = side * (layout === 'hilbert' ? Math.ceil(filled * 2) / 2 : squares);
      const down = layout === 'hilbert' ? side : Math.ceil(side * filled / squares / BLOCK_SIDE) * BLOCK_SIDE;
      const scale = Math.min(width / across, height / down), area = filled * scale * scale;
      if (squares > 3 || area <= best) continue;
      best = area;
      Object.assign(this, { bytes, scale, squares, left: (across - width / scale) / 2, top: (down - height / scale) / 2 });
    }
  }

  get side() { return 2 ** this.order; }
  get block() { return this.layout === 'blocks' ? BLOCK_SIDE : 1; }

  /** The index of a cell along the line; NaN outside the picture. @param {number} x @param {number} y */
  indexAt(x, y) {
    const { side, block } = this, width = side * this.squares;
    if (x < 0 || y < 0 || x >= width || y >= side) return NaN;
    if (this.layout === 'hilbert') return Math.floor(x / side) * side * side + hilbertIndex(this.order, x % side, y);
    return (y - y % block) * width + (x - x % block) * block + y % block * block + x % block;
  }

  /** @param {number} index */
  cellOf(index) {
    const { side, block } = this;
    if (this.layout === 'hilbert') {
      const [x, y] = hilbertPoint(this.order, index % (side * side));
      return [x + Math.floor(index / side / side) * side, y];
    }
    const number = Math.floor(index / block / block), perRow = side * this.squares / block;
    return [number % perRow * block + index % block, Math.floor(number / perRow) * block + Math.floor(index / block) % block];
  }

  /** Where on the line the cell under a pixel starts. @param {number} x @param {number} y */
  offsetAt(x, y) { return this.indexAt(Math.floor(this.left + x / this.scale), Math.floor(this.top + y / this.scale)) * this.bytes; }

  /** Doubles or halves the picture's sides around a pixel. @param {boolean} inwards @param {number} x @param {number} y */
  step(inwards, x, y) {
    if (inwards ? this.bytes < 4 : !this.zoom) return;
    const offset = this.offsetAt(x, y) + this.bytes / 2, factor = inwards ? 2 : 0.5, [dx, dy] = [x / this.scale, y / this.scale];
    this.zoom += inwards ? 1 : -1;
    this.order = FIT_ORDER + this.zoom;
    this.bytes /= factor * factor;
    const [across, down] = Number.isNaN(offset) ? [(this.left + dx) * factor, (this.top + dy) * factor]
      : this.cellOf(Math.floor(offset / this.bytes)).map((cell) => cell + 0.5);
    this.left = across - dx;
    this.top = down - dy;
  }

  /** The tiles that touch a window of cells. Each is one stretch of the line. @param {number} left @param {number} top @param {number} columns @param {number} rows */
  *tiles(left, top, columns, rows) {
    const [width, height] = this.layout === 'hilbert' ? [HILBERT_TILE, HILBERT_TILE] : [2 ** FIT_ORDER, this.block];
    for (let y = Math.max(0, top - top % height); y < Math.min(top + rows, this.side); y += height) {
      for (let x = Math.max(0, left - left % width); x < Math.min(left + columns, this.side * this.squares); x += width) {
        const corner = this.indexAt(x, y), first = corner - corner % (width * height);
        const key = `${this.layout} ${corner - first} ${this.indexAt(x + width - 1, y) - first}`;
        const pattern = tilePatterns.get(key) ??
          new Uint16Array(width * height).map((_, i) => this.indexAt(x + i % width, y + Math.floor(i / width)) - first);
        tilePatterns.set(key, pattern);
        yield { x, y, width, height, first, pattern };
      }
    }
  }
}
