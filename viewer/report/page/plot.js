// Drawing over a series' time, for the timeline, the regions and the scrubber.
import { isKnown, positionText, roundStep } from './format.js';
import { theme } from './theme.js';

/**
 * Traces a curve with at most three corners in a column of pixels, so that no spike is lost and a long series is quick.
 * @param {ArrayLike<number>} values @param {(point: number) => number} xOf @param {(value: number) => number} yOf
 * @param {number} floor where the area under it ends
 */
export function traceCurve(values, xOf, yOf, floor) {
  const line = new Path2D(), area = new Path2D();
  for (let point = 0, open = false; point < values.length;) {
    if (!isKnown(values[point])) { point++; continue; }
    const x = xOf(point);
    let low = Infinity, high = -Infinity;
    const first = point;
    for (; point < values.length && isKnown(values[point]) && xOf(point) < x + 1; point++) {
      low = Math.min(low, values[point]);
      high = Math.max(high, values[point]);
    }
    if (!open) {
      line.moveTo(x - 0.5, yOf(values[first]));
      area.moveTo(x, floor);
    }
    for (const value of low === high ? [low] : [low, high, values[point - 1]]) {
      line.lineTo(x, yOf(value));
      area.lineTo(x, yOf(value));
    }
    open = point < values.length && isKnown(values[point]);
    if (!open) area.lineTo(x, floor);
  }
  return { line, area };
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
