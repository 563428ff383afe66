// Drawing over a series' time, for the timeline, the regions and the scrubber.
import { isKnown, positionText, roundStep } from './format.js';
import { firstWhere } from './search.js';
import { theme } from './theme.js';

/** A curve as columns of pixels, each with the range of its points, so that no spike is lost. An unknown value is a gap. */
export class Curve {
  /** @param {ArrayLike<number>} values @param {(point: number) => number} xOf @param {(value: number) => number} yOf @param {number} width */
  constructor(values, xOf, yOf, width) {
    /** @type {{x: number, top: number, bottom: number, last: number, joined: boolean}[]} */
    this.columns = [];
    const from = Math.max(0, firstWhere(values.length, (point) => xOf(point) >= 0) - 1);
    const to = Math.min(values.length, firstWhere(values.length, (point) => xOf(point) > width) + 1);
    for (let point = from; point < to; point++) {
      if (!isKnown(values[point])) continue;
      const x = Math.round(xOf(point)), y = yOf(values[point]), column = this.columns.at(-1);
      if (column?.x === x) Object.assign(column, { top: Math.min(column.top, y), bottom: Math.max(column.bottom, y), last: y });
      else this.columns.push({ x, top: y, bottom: y, last: y, joined: point > from && isKnown(values[point - 1]) });
    }
    // A path with a corner in most columns takes far longer to draw than a bar in each.
    this.isDense = this.columns.length > width / 4;
  }

  /** Visits each column of pixels, with those between points. @param {number} width @param {(x: number, top: number, bottom: number) => void} visit */
  eachBar(width, visit) {
    this.columns.forEach(({ x, top, bottom, joined }, i) => {
      const before = joined ? this.columns[i - 1] : { x: x - 1, last: top }, slope = (top - before.last) / (x - before.x);
      for (let at = Math.max(before.x + 1, 0); at <= Math.min(x, width); at++) {
        const y = before.last + slope * (at - before.x - 1), next = y + slope;
        visit(at, Math.round(Math.min(y, next)), Math.round(Math.max(y, at === x ? bottom : next)));
      }
    });
  }

  /** @param {CanvasRenderingContext2D} context @param {string} colour */
  stroke(context, colour) {
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 2, lineJoin: 'round', lineCap: 'round' });
    if (this.isDense) return this.eachBar(context.canvas.width, (x, top, bottom) => context.fillRect(x, top - 1, 1, bottom - top + 2));
    context.beginPath();
    for (const { x, top, bottom, last, joined } of this.columns) {
      if (!joined) context.moveTo(x - 0.5, top);
      for (const y of top === bottom ? [top] : [top, bottom, last]) context.lineTo(x, y);
    }
    context.stroke();
  }

  /** Fills down to a height, or to a curve that has the same points. @param {CanvasRenderingContext2D} context @param {string} colour @param {number | Curve} floor */
  fill(context, colour, floor) {
    context.fillStyle = colour;
    if (this.isDense) {
      const floors = new Float64Array(context.canvas.width + 1).fill(typeof floor === 'number' ? floor : 0);
      if (typeof floor !== 'number') floor.eachBar(context.canvas.width, (x, top) => { floors[x] = top; });
      return this.eachBar(context.canvas.width, (x, top) => context.fillRect(x, top, 1, floors[x] - top));
    }
    context.beginPath();
    for (let first = 0, end = 1; first < this.columns.length; first = end++) {
      while (this.columns[end]?.joined) end++;
      context.moveTo(this.columns[first].x, this.columns[first].top);
      for (let i = first; i < end; i++) context.lineTo(this.columns[i].x, this.columns[i].top);
      for (let i = end; i-- > first;) context.lineTo(this.columns[i].x, typeof floor === 'number' ? floor : floor.columns[i].top);
    }
    context.fill();
  }
}

/**
 * Labels the stretch of the clock from `from` to `to`, which lies between `left` and `right`.
 * @param {CanvasRenderingContext2D} context @param {string} clock
 * @param {{from: number, to: number, left: number, right: number, y: number}} axis
 */
export function drawTimeAxis(context, clock, { from, to, left, right, y }) {
  const most = Math.max(2, (right - left) / 110), second = clock === 's' ? 1 : clock === 'ms' ? 1000 : NaN;
  const least = (to - from) / most / second;
  const clockStep = least > 20 ? [30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400].find((step) => step >= least) : 0;
  const step = Math.max(clockStep ? clockStep * second : roundStep(to - from, most, clock === 'B' ? 1024 : 1000), clock === '#' ? 1 : 0);
  Object.assign(context, { fillStyle: theme.dim, textAlign: 'center', font: `11px ${theme.font}` });
  for (let i = 0, first = Math.ceil(from / step); i <= most && (first + i) * step <= to; i++) {
    const at = (first + i) * step, x = left + (at - from) / (to - from) * (right - left);
    if (x < right - 20) context.fillText(positionText(at, clock), x, y);
  }
}
