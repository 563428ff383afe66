// View 3: time across, addresses down, and each region a band for as long as it lives.
import { button, chip, el, emptyView, fill, pair } from './dom.js';
import { addressText, isKnown, sizeText } from './format.js';
import { drawTimeAxis } from './plot.js';
import { regionName, regionTable, regionTooltip } from './region_parts.js';
import { clamp, firstWhere, rangeAt } from './search.js';
import { Extent, Surface } from './surface.js';
import { colourNumber, cssColour, mix, theme } from './theme.js';

const BAND_PLOT = { left: 116, bottom: 24 };

/** The ready-made scale from addresses to 0..1, closed up where only hidden bands lie. */
class AddressScale {
  /** @param {Columns} edges @param {Columns} bands */
  constructor(edges, bands) {
    this.edges = edges;
    this.bands = bands;
    this.top = bands.start.map((start) => this.edgeAt(start));
    this.bottom = bands.start.map((start, band) => this.edgeAt(start + bands.size[band]));
    this.position = edges.position;
    this.hide(new Set());
  }

  /** @param {number} address */
  edgeAt(address) { return firstWhere(this.edges.address.length - 1, (i) => this.edges.address[i] >= address); }

  /** @param {Set<number>} hidden */
  hide(hidden) {
    const { position } = this.edges, opened = [new Int32Array(position.length), new Int32Array(position.length)];
    this.bands.category.forEach((category, band) => {
      opened[+hidden.has(category)][this.top[band]]++;
      opened[+hidden.has(category)][this.bottom[band]]--;
    });
    const sums = new Float64Array(position.length);
    for (let i = 1, shown = 0, unshown = 0, afterShown = false; i < sums.length; i++) {
      shown += opened[0][i - 1];
      unshown += opened[1][i - 1];
      sums[i] = sums[i - 1] + (shown || (!unshown && afterShown) ? position[i] - position[i - 1] : 0);
      afterShown = shown > 0;
    }
    this.position = sums.map((sum) => sum / (sums[sums.length - 1] || 1));
  }

  /** The edge at or above a place. @param {number} place */
  edgeAbove(place) { return Math.max(0, firstWhere(this.position.length, (i) => this.position[i] > place) - 1); }
}

/** @param {import('./space.js').Space} space @returns {View} */
export function regionsView(space) {
  const { tab } = space, { manifest } = tab, bands = tab.table(space.tables.bands), { positions } = manifest;
  if (!space.details.some((detail) => detail.region_list?.rows))
    return emptyView('No regions', tab.whyMissing(['regions'], 'This source does not list them.'));
  /** @type {Set<number>} */
  const hidden = new Set();
  const scale = new AddressScale(tab.table(space.tables.edges), bands), across = new Extent(), down = new Extent();
  // A snapshot lasts until the next, and the last as long as the average.
  const span = (positions[tab.count - 1] - positions[0]) * tab.count / (tab.count - 1) || 1;
  const times = [...positions.map((position) => (position - positions[0]) / span), 1];
  const width = () => surface.width - BAND_PLOT.left, height = () => surface.height - BAND_PLOT.bottom;
  const xOf = (/** @type {number} */ point) => BAND_PLOT.left + clamp(across.shareOf(times[point]), 0, 1) * width();
  const yOf = (/** @type {number} */ edge) => Math.round(clamp(down.shareOf(scale.position[edge]), 0, 1) * height());
  const pointAt = (/** @type {number} */ x) =>
    Math.max(0, firstWhere(tab.count, (i) => times[i] > across.valueAt((x - BAND_PLOT.left) / width())) - 1);
  const byStart = Uint32Array.from([...bands.start.keys()].sort((a, b) => bands.start[a] - bands.start[b]));

  /** @param {number} x @param {number} y */
  function hover(x, y) {
    const point = pointAt(x), detail = space.details[firstWhere(tab.detailed.length, (i) => tab.detailed[i] > point) - 1];
    if (x < BAND_PLOT.left || y > height() || !detail?.region_list) return null;
    const regions = tab.table(detail.region_list);
    const row = rangeAt(regions, scale.edges.address[scale.edgeAbove(down.valueAt((Math.floor(y) + 0.5) / height()))]);
    if (row < 0 || hidden.has(regions.category[row])) return null;
    const band = byStart[firstWhere(byStart.length, (i) =>
      (bands.start[byStart[i]] - regions.start[row] || bands.last[byStart[i]] - detail.point) >= 0)];
    return [...regionTooltip(tab, regions, row),
      tab.count > 1 && pair('lives', `${tab.describe(bands.first[band])} to ${tab.describe(bands.last[band])}`)];
  }

  /** @type {Surface} */
  const surface = new Surface('Regions over time', {
    hover,
    click: (x, _, event) => event.shiftKey ? tab.pickBaseline(pointAt(x)) : tab.pick(pointAt(x)),
    drag: (dx, dy) => { across.pan(dx / width()); down.pan(dy / height()); tab.changed(); },
    zoom: (factor, x, y, event) => {
      if (event.shiftKey) across.zoom(factor, clamp((x - BAND_PLOT.left) / width(), 0, 1));
      else down.zoom(factor, clamp(y / height(), 0, 1));
      tab.changed();
    },
  });
  const table = regionTable(space, hidden, (start, size) => {
    if (!isKnown(start + size)) return;
    const top = scale.position[scale.edgeAt(start)], room = scale.position[scale.edgeAt(start + size)] - top;
    down.size = clamp(room * 8, 1e-7, 1);
    down.from = clamp(top + room / 2 - down.size / 2, 0, 1 - down.size);
    tab.changed();
  });
  const { context } = surface, notice = el('p.notice');

  function drawBands() {
    const panel = colourNumber(theme.panel);
    const shades = manifest.categories.map(({ colour }) => [0, 0.12, 0.24].map((part) => cssColour(mix(colour, panel, part))));
    context.font = `500 11px ${theme.font}`;
    for (let band = 0; band < bands.start.length; band++) {
      const top = yOf(scale.top[band]), rise = yOf(scale.bottom[band]) - top;
      if (!rise || hidden.has(bands.category[band])) continue;
      const left = Math.round(xOf(bands.first[band])), run = Math.round(xOf(bands.last[band] + 1)) - left;
      if (!run) continue;
      context.fillStyle = shades[bands.category[band]][(scale.top[band] + bands.first[band]) % 3];
      context.fillRect(left, top, run, rise > 4 ? rise - 1 : rise);
      if (rise < 13 || run < 70) continue;
      context.fillStyle = '#fff';
      context.fillText(surface.fit(`${regionName(tab, bands, band)}  ${sizeText(bands.size[band])}`, run - 12), left + 6, top + rise / 2);
    }
  }

  function drawAxes() {
    Object.assign(context, { font: `11px ${theme.mono}`, textAlign: 'right', fillStyle: theme.dim });
    for (let y = 6; y < height() - 6;) {
      const edge = firstWhere(scale.position.length, (i) => yOf(i) >= y);
      if (edge === scale.position.length || (y = yOf(edge)) > height() - 6) break;
      context.fillText(addressText(scale.edges.address[scale.edgeAbove(scale.position[edge])]), BAND_PLOT.left - 9, y, BAND_PLOT.left - 10);
      context.fillRect(BAND_PLOT.left - 5, y, 4, 1);
      y += 34;
    }
    if (tab.count < 2) return;
    drawTimeAxis(context, manifest.clock, { from: positions[0] + across.valueAt(0) * span, to: positions[0] + across.valueAt(1) * span,
      left: BAND_PLOT.left, right: surface.width, y: height() + 15 });
    const middle = (/** @type {number} */ point) => (xOf(point) + xOf(point + 1)) / 2;
    if (tab.baseline !== null) surface.rule(middle(tab.baseline), theme.text, 0, height(), [5, 4]);
    surface.rule(middle(tab.point), theme.text, 0, height());
  }

  function draw() {
    fill(notice, bands.start.length ? tab.substitutes('regions', tab.detail, null) : 'This source gives only a total for each type, without addresses.');
    surface.begin();
    drawBands();
    drawAxes();
    table.draw();
  }

  const present = new Set([...bands.category, ...tab.detail.categories.map((sum) => sum.category)]);
  const bar = el('div.bar', ...manifest.categories.map(({ name }, category) => present.has(category) &&
    chip(name, tab.categoryColour(category), (on) => {
      hidden[on ? 'delete' : 'add'](category);
      scale.hide(hidden);
      tab.changed();
    })), el('span.spacer'), button('', () => { across.reset(); down.reset(); tab.changed(); }, 'Fit'));
  const root = bands.start.length
    ? el('div.view', el('section.panel.main', bar, notice, surface.root), el('aside.panel.side.wide', table.root))
    : el('div.view', el('section.panel.main', bar, notice, table.root));
  return { root, draw };
}
