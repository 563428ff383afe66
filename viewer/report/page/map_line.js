// The address line, which is the address space without its holes, and ranges of addresses laid along it.
import { firstWhere } from './search.js';

/** A stretch of the line, cut into cells. @typedef {{offset: number, bytes: number, count: number}} Stretch */

export class Line {
  /** @param {Columns} spans */
  constructor(spans) {
    this.spans = spans;
    this.count = spans.start.length;
    this.length = spans.offset[this.count - 1] + spans.length[this.count - 1];
  }

  /** The first address in a cell; NaN in a gap. @param {number} at @param {number} bytes */
  addressAt(at, bytes) {
    const { start, size, offset, length } = this.spans, span = firstWhere(this.count, (i) => offset[i] + length[i] > at);
    return offset[span] < at + bytes ? start[span] + Math.floor(Math.max(0, at - offset[span]) * (size[span] / length[span])) : NaN;
  }

  /** @param {number} span @param {number} address */
  offsetIn(span, address) {
    const { start, size, offset, length } = this.spans;
    return offset[span] + Math.max(0, Math.min(address - start[span], size[span])) * (length[span] / size[span]);
  }
}

/** The rows of a table with `start` and `size`, which are in order of address, as places on the line. */
export class Layer {
  /** @param {Line} line @param {Columns} rows */
  constructor(line, rows) {
    const { start, size } = line.spans, last = line.count - 1;
    this.rows = rows;
    this.count = firstWhere(rows.start.length, (row) => Number.isNaN(rows.start[row]));
    this.from = new Float64Array(this.count);
    this.to = new Float64Array(this.count);
    /** The furthest that any row up to this one goes, since rows may overlap. */
    this.reach = new Float64Array(this.count);
    for (let row = 0, span = 0, reach = 0; row < this.count; row++) {
      const address = rows.start[row], end = address + (rows.size[row] || 0);
      while (span < last && start[span] + size[span] <= address) span++;
      let endSpan = span;
      while (endSpan < last && start[endSpan + 1] < end) endSpan++;
      this.from[row] = line.offsetIn(span, address);
      this.to[row] = line.offsetIn(endSpan, end);
      this.reach[row] = reach = Math.max(reach, this.to[row]);
    }
  }

  /** Visits each cell that each row touches, with the share of the cell that it covers. @param {Stretch} stretch @param {(cell: number, share: number, row: number) => void} visit */
  sweep({ offset, bytes, count }, visit) {
    const { from, to, reach } = this, end = offset + bytes * count, perByte = 1 / bytes;
    for (let row = firstWhere(this.count, (i) => reach[i] > offset); row < this.count && from[row] < end; row++) {
      const left = Math.max(0, (from[row] - offset) * perByte), right = Math.min(count, (to[row] - offset) * perByte);
      for (let cell = left | 0; cell < right; cell++) visit(cell, Math.min(cell + 1, right) - Math.max(cell, left), row);
    }
  }
}
