// View 2: the figures of a series over time, with the heap divided among its largest call sites.
import { siteList } from './call_parts.js';
import { button, chip, el, emptyView, fill, pair, swatch } from './dom.js';
import { changeClass, changeText, estimateText, exactText, isKnown, roundStep, sizeText } from './format.js';
import { Curve, drawTimeAxis } from './plot.js';
import { clamp, firstWhere, nearestIndex } from './search.js';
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
  const points = details.map((detail) => detail.point);
  return calls.tab.count > calls.tab.detailed.length ? { points, tops } : spreadLayers(calls.tab, points, tops);
}

/**
 * Between snapshots with stacks it is each layer's share that is interpolated, so that the layers stay within the heap.
 * @param {import('./tab.js').Tab} tab @param {number[]} known @param {Float64Array[]} tops
 */
function spreadLayers({ points: { heap }, manifest: { positions } }, known, tops) {
  const points = [...heap.keys()].slice(known[0], known[known.length - 1] + 1);
  const spread = tops.map((top) => Float64Array.from(points, (point) => {
    const after = firstWhere(known.length, (i) => known[i] >= point), share = (/** @type {number} */ i) => top[i] / heap[known[i]] || 0;
    if (known[after] === point) return top[after];
    const along = (positions[point] - positions[known[after - 1]]) / (positions[known[after]] - positions[known[after - 1]]) || 0;
    return (share(after - 1) * (1 - along) + share(after) * along) * heap[point] || 0;
  }));
  return { points, tops: spread };
}

/** @param {import('./tab.js').Tab} tab @returns {View} */
export function timelineView(tab) {
  const { points, manifest } = tab, { positions } = manifest, calls = tab.callsOfKind.heap;
  const curves = Object.entries(CURVE_COLOURS).filter(([name]) => points[name].some(isKnown));
  if (manifest.metric) return emptyView('An xtree file has no timeline', 'It holds several metrics of one moment. `valgrind --tool=massif` records a series.');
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

  /** Top layer first, and only where the snapshot has stacks of its own. @param {number} point */
  function layerReadings(point) {
    const at = layers?.points.indexOf(point) ?? -1, about = points.margin[point] ? '~' : '';
    if (!calls || !layers || !calls.details().some((detail) => detail.point === point)) return [];
    return layers.tops.map((top, layer) => {
      const bytes = top[at] - (layers.tops[layer - 1]?.[at] ?? 0), tree = calls.tree('callees'), site = layer + 1;
      const name = el('span.clip', swatch(cssColour(siteColour(site))), tree.name(site), el('span.dim', ` ${tree.place(site)}`));
      return bytes > 0 && el('div.item', name, el('span', about + sizeText(bytes)));
    }).reverse();
  }

  /** @type {Surface} */
  const surface = new Surface('Timeline', {
    hover: (x) => [tab.describe(pointAt(x)), ...readings(pointAt(x)), ...layerReadings(pointAt(x))],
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
    const tops = layers.tops.map((top) => new Curve(top, (i) => xOf(layers.points[i]), yOf, surface.width));
    tops.forEach((top, layer) => top.fill(context, `${cssColour(siteColour(layer + 1))}dd`, tops[layer - 1] ?? floor()));
  }

  /** Names each layer where the name fits inside it best. */
  function nameLayers() {
    if (!calls || !layers || hidden.has('heap') || hidden.has('sites')) return;
    Object.assign(context, { fillStyle: '#fff', textAlign: 'center', font: `600 11px ${theme.font}`, shadowColor: '#000a', shadowBlur: 4 });
    const xs = layers.points.map(xOf), tree = calls.tree('callees'), names = layers.tops.map((_, layer) => tree.name(layer + 1));
    layers.tops.forEach((top, layer) => {
      const hasNamesake = names.some((other, i) => i !== layer && other === names[layer]);
      const name = surface.fit(names[layer], 150) + (hasNamesake ? ` ${tree.place(layer + 1)}` : ''), half = context.measureText(name).width / 2;
      let best = { room: 13, x: NaN, y: NaN };
      for (let x = PLOT.left + half + 8; x < PLOT.left + width() - half - 8; x += 16) {
        const from = firstWhere(xs.length, (i) => xs[i] > x - half) - 1, to = firstWhere(xs.length, (i) => xs[i] >= x + half);
        if (from < 0 || to === xs.length) continue;
        const upper = yOf(Math.min(...top.subarray(from, to + 1))), lower = yOf(Math.max(0, ...layers.tops[layer - 1]?.subarray(from, to + 1) ?? []));
        if (lower - upper > best.room * 1.1) best = { room: lower - upper, x, y: (lower + upper) / 2 };
      }
      if (best.x) context.fillText(name, best.x, best.y);
    });
  }

  /** The 95% interval of a sampled heap. */
  function drawMargin() {
    if (hidden.has('heap') || !points.margin.some(Boolean)) return;
    const [high, low] = [1, -1].map((sign) =>
      new Curve(points.heap.map((value, i) => Math.max(0, value + sign * points.margin[i])), xOf, yOf, surface.width));
    high.fill(context, `${theme.text}26`, low);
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
      .map(([name, colour]) => ({ name, colour, curve: new Curve(points[name], xOf, yOf, surface.width) }));
    for (const { name, colour, curve } of traced)
      if (name === 'heap' || name === 'footprint') curve.fill(context, `${colour}1c`, floor());
    drawLayers();
    drawMargin();
    for (const { colour, curve } of traced) curve.stroke(context, colour);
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
