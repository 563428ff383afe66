// View 2: the figures of a series over time, with the heap divided among its largest call sites.
import { siteList } from './call_parts.js';
import { button, chip, el, emptyView, fill, pair, swatch } from './dom.js';
import { changeClass, changeText, estimateText, exactText, isKnown, roundStep, sizeText } from './format.js';
import { drawTimeAxis, traceCurve } from './plot.js';
import { clamp, nearestIndex } from './search.js';
import { Extent, Surface } from './surface.js';
import { cssColour, siteColour, theme } from './theme.js';

const CURVE_COLOURS = { footprint: '#38bdf8', total: '#a3a3b8', heap: '#f97316', extra: '#eab308', stacks: '#ef4444' };
const LAYERS = 8, PLOT = { left: 66, right: 12, top: 34, bottom: 26 };

/** The running sums of the largest call sites, at each snapshot that has stacks. @param {import('./calls.js').Calls} calls */
function siteLayers(calls) {
  const details = calls.details(), sites = calls.sites(), count = Math.min(LAYERS, calls.tree('callees').firstChild[1] - 1);
  const tops = Array.from({ length: count }, () => new Float64Array(details.length));
  details.forEach(({ amounts }, i) => {
    const { stack, value } = amounts.heap ? calls.tab.table(amounts.heap) : { stack: [], value: [] };
    for (let row = 0; row < stack.length; row++) if (sites[stack[row]] <= count) tops[sites[stack[row]] - 1][i] += value[row];
    for (let layer = 1; layer < count; layer++) tops[layer][i] += tops[layer - 1][i];
  });
  return { points: details.map((detail) => detail.point), tops };
}

/** @param {import('./tab.js').Tab} tab @returns {View} */
export function timelineView(tab) {
  const { points, manifest } = tab, { positions } = manifest, calls = tab.callsOfKind.heap;
  const curves = Object.entries(CURVE_COLOURS).filter(([name]) => points[name].some(isKnown));
  if (tab.count < 2) return emptyView('One snapshot has no timeline', '`vmclient watch` takes a series.');
  if (!curves.length) return emptyView('No figures over time', 'These snapshots give neither a heap nor a footprint.');
  const layers = calls && siteLayers(calls), hidden = new Set(), extent = new Extent();
  const start = positions[0], span = positions[tab.count - 1] - start;
  const width = () => surface.width - PLOT.left - PLOT.right, floor = () => surface.height - PLOT.bottom;
  const xOf = (/** @type {number} */ point) => PLOT.left + extent.shareOf((positions[point] - start) / span) * width();
  const pointAt = (/** @type {number} */ x) => nearestIndex(positions, start + extent.valueAt((x - PLOT.left) / width()) * span);
  const marginOf = (/** @type {string} */ name, /** @type {number} */ point) => name === 'heap' || name === 'total' ? points.margin[point] : 0;
  let highest = 1;
  const yOf = (/** @type {number} */ value) => floor() - value / highest * (floor() - PLOT.top);

  /** @param {number} point */
  const readings = (point) => curves.map(([name, colour]) => {
    const { baseline } = tab, change = baseline === null ? NaN : points[name][point] - points[name][baseline];
    return pair(el('span', swatch(colour), name), el('span', estimateText(points[name][point], marginOf(name, point), exactText),
      baseline !== null && el(`div.${changeClass(change)}`, changeText(change, Math.hypot(marginOf(name, point), marginOf(name, baseline))))));
  });

  /** @type {Surface} */
  const surface = new Surface('Timeline', {
    hover: (x) => [tab.describe(pointAt(x)), ...readings(pointAt(x))],
    click: (x, _, event) => event.shiftKey ? tab.pickBaseline(pointAt(x)) : tab.pick(pointAt(x)),
    drag: (dx) => { extent.pan(dx / width()); tab.changed(); },
    zoom: (factor, x) => { extent.zoom(factor, clamp((x - PLOT.left) / width(), 0, 1)); tab.changed(); },
  });
  const { context } = surface, side = el('aside.panel.side');

  function drawGrid() {
    const most = curves.reduce((best, [name]) => hidden.has(name) ? best
      : points[name].reduce((high, value, i) => Math.max(high, value + marginOf(name, i) || 0), best), 1);
    const step = Math.max(1, roundStep(most, 6, 1024));
    highest = most * 1.04;
    Object.assign(context, { textAlign: 'right', font: `11px ${theme.font}` });
    for (let value = 0; value <= highest; value += step) {
      Object.assign(context, { fillStyle: theme.line }).fillRect(PLOT.left, Math.round(yOf(value)), width(), 1);
      Object.assign(context, { fillStyle: theme.dim }).fillText(sizeText(value).replace('.0', ''), PLOT.left - 10, yOf(value));
    }
    drawTimeAxis(context, manifest.clock, { from: start + extent.valueAt(0) * span, to: start + extent.valueAt(1) * span,
      left: PLOT.left, right: PLOT.left + width(), y: floor() + 16 });
  }

  function drawLayers() {
    if (!layers || hidden.has('heap') || hidden.has('sites')) return;
    layers.tops.forEach((top, layer) => {
      const area = new Path2D(), below = layers.tops[layer - 1];
      layers.points.forEach((point, i) => area.lineTo(xOf(point), yOf(top[i])));
      for (let i = top.length; i--;) area.lineTo(xOf(layers.points[i]), yOf(below?.[i] ?? 0));
      const colour = cssColour(siteColour(layer + 1)), shade = context.createLinearGradient(0, PLOT.top, 0, floor());
      shade.addColorStop(0, `${colour}f0`);
      shade.addColorStop(1, `${colour}${layer ? 'd0' : 'b0'}`);
      Object.assign(context, { fillStyle: shade }).fill(area);
    });
  }

  /** Names each layer in the middle of where it is thick. */
  function nameLayers() {
    if (!calls || !layers || hidden.has('heap') || hidden.has('sites')) return;
    Object.assign(context, { fillStyle: '#fff', textAlign: 'center', font: `600 11px ${theme.font}`, shadowColor: '#000a', shadowBlur: 4 });
    layers.tops.forEach((top, layer) => {
      const below = (/** @type {number} */ i) => yOf(layers.tops[layer - 1]?.[i] ?? 0);
      const rise = top.map((value, i) => Math.abs(xOf(layers.points[i]) - PLOT.left - width() / 2) < width() / 2 - 70 ? below(i) - yOf(value) : 0);
      const most = Math.max(...rise), thick = [...rise.keys()].filter((i) => rise[i] > most * 0.9), at = thick[thick.length >> 1];
      if (most > 17) context.fillText(surface.fit(calls.tree('callees').name(layer + 1), 140), xOf(layers.points[at]), below(at) - rise[at] / 2);
    });
  }

  /** The 95% interval of a sampled heap. */
  function drawMargin() {
    if (hidden.has('heap') || !points.margin.some(Boolean)) return;
    const [high, low] = [1, -1].map((sign) =>
      traceCurve(points.heap.map((value, i) => Math.max(0, value + sign * points.margin[i])), xOf, yOf, floor()).area);
    high.addPath(low);
    Object.assign(context, { fillStyle: `${CURVE_COLOURS.heap}55` }).fill(high, 'evenodd');
  }

  /** @param {Figure} point @param {string} title @param {string} colour @param {number} y */
  function drawPeak(point, title, colour, y) {
    if (point === null || xOf(point) < PLOT.left - 1 || xOf(point) > PLOT.left + width() + 1) return;
    const x = xOf(point), top = yOf(points.total[point] || 0), leftwards = x > surface.width / 2;
    surface.rule(x, colour, y, top, [2, 3]);
    context.beginPath();
    context.arc(x, top, y > 10 ? 3 : 5, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: colour, textAlign: leftwards ? 'right' : 'left', font: `600 11px ${theme.font}` }).fill();
    context.fillText(`${title} ${estimateText(points.total[point], points.margin[point])}`, x + (leftwards ? -7 : 7), y);
  }

  function draw() {
    surface.begin();
    drawGrid();
    context.save();
    context.beginPath();
    context.rect(PLOT.left - 1, 0, width() + 2, surface.height);
    context.clip();
    const traced = curves.filter(([name]) => !hidden.has(name))
      .map(([name, colour]) => ({ name, colour, ...traceCurve(points[name], xOf, yOf, floor()) }));
    for (const { name, colour, area } of traced)
      if (name === 'heap' || name === 'footprint') Object.assign(context, { fillStyle: `${colour}1c` }).fill(area);
    drawLayers();
    drawMargin();
    for (const { colour, line } of traced)
      Object.assign(context, { strokeStyle: colour, lineWidth: tab.count > width() ? 1 : 2, lineJoin: 'bevel' }).stroke(line);
    if (tab.baseline !== null) surface.rule(xOf(tab.baseline), theme.shrank, PLOT.top, floor(), [5, 4]);
    surface.rule(xOf(tab.point), theme.text, PLOT.top, floor());
    nameLayers();
    context.restore();
    drawPeak(manifest.recorded_peak, 'recorded peak', theme.accent, 8);
    drawPeak(manifest.highest_total, 'highest total', theme.text, 23);
    fill(side, el('h2', tab.describe(tab.point)), ...readings(tab.point), ...(calls ? siteList(calls, LAYERS) : []),
      calls && el('p.notice', calls.read(true).notice));
  }

  const toggle = (/** @type {string} */ name) => (/** @type {boolean} */ on) => {
    hidden[on ? 'delete' : 'add'](name);
    tab.changed();
  };
  const jump = (/** @type {Figure} */ point, /** @type {string} */ title) =>
    point !== null && button('', () => tab.pick(point), `${title} ${tab.nameOf(point)}`);
  const bar = el('div.bar', ...curves.map(([name, colour]) => chip(name, colour, toggle(name))),
    layers && chip('call sites', 'linear-gradient(#8b5cf6, #06b6d4)', toggle('sites')), el('span.spacer'),
    jump(manifest.recorded_peak, 'Recorded peak'), jump(manifest.highest_total, 'Highest total'),
    button('', () => { extent.reset(); tab.changed(); }, 'Fit'));
  return { root: el('div.view', el('section.panel.main', bar, surface.root), side), draw };
}
