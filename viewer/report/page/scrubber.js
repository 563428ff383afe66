// Picks the snapshot and the baseline for every view, and plays the series.
import { button, el, fill } from './dom.js';
import { countText, isKnown } from './format.js';
import { Curve } from './plot.js';
import { nearestIndex } from './search.js';
import { Surface } from './surface.js';
import { theme } from './theme.js';

const LONGEST_PLAY_MS = 15000, SLOWEST_STEP_MS = 160;

/** @param {import('./tab.js').Tab} tab */
export function makeScrubber(tab) {
  const { positions } = tab.manifest, last = tab.count - 1, inset = 6;
  const values = [tab.points.total, tab.points.footprint].find((curve) => curve.some(isKnown)) ?? tab.points.index;
  const highest = values.reduce((most, value) => Math.max(most, value || 0), 1), span = positions[last] - positions[0];
  const xOf = (/** @type {number} */ point) => inset + (positions[point] - positions[0]) / span * (surface.width - 2 * inset);
  const pointAt = (/** @type {number} */ x) => nearestIndex(positions, positions[0] + (x - inset) / (surface.width - 2 * inset) * span);
  let timer = 0;

  function stop() {
    clearInterval(timer);
    timer = 0;
    tab.changed();
  }

  function toggle() {
    if (timer || !last) return stop();
    const from = tab.point === last ? 0 : tab.point, began = performance.now();
    const stepMs = Math.min(SLOWEST_STEP_MS, LONGEST_PLAY_MS / tab.count);
    tab.pick(from);
    timer = setInterval(() => {
      const point = from + Math.floor((performance.now() - began) / stepMs);
      if (point !== tab.point) tab.pick(point);
      if (point >= last) stop();
    }, 30);
  }

  /** @type {Surface} */
  const surface = new Surface('Snapshots', {
    hover: (x) => [tab.describe(pointAt(x)), el('span.dim', 'Click to show it, or Shift-click to make it the baseline')],
    click: (x, _, event) => { stop(); tab[event.shiftKey ? 'pickBaseline' : 'pick'](pointAt(x)); },
    drag: (_, __, x) => { stop(); tab.pick(pointAt(x)); },
  });
  const play = button('.play', toggle), where = el('span.where');
  const toggleBaseline = () => tab.pickBaseline(tab.baseline === null && last ? tab.point : null);
  const baseline = button('.baseline', toggleBaseline);

  function draw() {
    if (!last) return;
    fill(play, timer ? 'Pause' : 'Play');
    fill(where, el('b', tab.describe(tab.point)), el('span.dim', ` of ${countText(tab.count)}`));
    fill(baseline, tab.baseline === null ? 'Set baseline' : el('span.shrank', `Baseline ${tab.nameOf(tab.baseline)} ✕`));
    const context = surface.begin(), { height } = surface, x = xOf(tab.point);
    const curve = new Curve(values, xOf, (value) => height - 2 - value / highest * (height - 6), surface.width);
    curve.fill(context, theme.line, height);
    context.save();
    context.beginPath();
    const from = tab.baseline === null ? 0 : xOf(tab.baseline);
    context.rect(from, 0, x - from, height);
    context.clip();
    curve.fill(context, `${theme.accent}cc`, height);
    context.restore();
    if (tab.baseline !== null) surface.rule(from, theme.shrank, 0, height);
    context.beginPath();
    context.roundRect(x - 2, 0, 4, height, 2);
    Object.assign(context, { fillStyle: theme.text }).fill();
  }

  const root = Object.assign(el('footer.panel', play, surface.root, where, baseline), { hidden: !last });
  return { root, draw, toggle, toggleBaseline, stop };
}
