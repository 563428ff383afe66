// Views 6 and 7: the address space as a picture, coloured by what it holds or by what last touched it.
import { siteList } from './call_parts.js';
import { button, choice, el, emptyView, fill, styled } from './dom.js';
import { sizeText } from './format.js';
import { Painter } from './map_colours.js';
import { Folding } from './map_curve.js';
import { cellTooltip } from './map_tooltip.js';
import { regionName } from './region_parts.js';
import { clamp, firstWhere } from './search.js';
import { Surface } from './surface.js';
import { colourNumber, cssColour, mix, theme } from './theme.js';

/** The window's cells as pixels, with a seam between regions. @param {Painter} painter @param {Folding} folding @param {number} columns @param {number} rows */
function paintCells(painter, folding, columns, rows) {
  const left = Math.floor(folding.left), top = Math.floor(folding.top), image = new ImageData(columns, rows);
  const colours = new Int32Array(columns * rows).fill(-1), owners = new Int32Array(columns * rows).fill(-1);
  for (const { x, y, width, height, first, pattern } of folding.tiles(left, top, columns, rows)) {
    painter.paint({ offset: first * folding.bytes, bytes: folding.bytes, count: pattern.length });
    for (let down = Math.max(y, top); down < Math.min(y + height, top + rows); down++) {
      for (let across = Math.max(x, left), end = Math.min(x + width, left + columns); across < end; across++) {
        const cell = pattern[(down - y) * width + across - x], at = (down - top) * columns + across - left;
        colours[at] = painter.colours[cell];
        owners[at] = painter.owners[cell];
      }
    }
  }
  const panel = colourNumber(theme.panel), { data } = image, seams = folding.layout === 'hilbert';
  for (let at = 0; at < colours.length; at++) {
    if (colours[at] < 0) continue;
    const onSeam = seams && at + columns < owners.length && (owners[at] !== owners[at + 1] || owners[at] !== owners[at + columns]);
    const colour = onSeam ? mix(colours[at], panel, 0.45) : colours[at];
    data[at * 4] = colour >> 16;
    data[at * 4 + 1] = colour >> 8 & 255;
    data[at * 4 + 2] = colour & 255;
    data[at * 4 + 3] = 255;
  }
  return image;
}

/** Names the regions that have room, in the largest square that the curve fills inside each. @param {Surface} surface @param {Painter} painter @param {Folding} folding */
function labelRegions(surface, { tab, now, layer, mode }, folding) {
  if (folding.layout !== 'hilbert' || !now.region_list || mode === 'site') return;
  const { context } = surface, { from, to, count, rows } = layer(now.region_list), { bytes, scale } = folding;
  Object.assign(context, { textAlign: 'center', font: `600 11px ${theme.font}` });
  for (let row = 0; row < count; row++) {
    const first = from[row] / bytes, end = to[row] / bytes;
    if ((end - first) * scale * scale < 80 * 80) continue;
    const order = firstWhere(folding.order + 1, (n) => (Math.ceil(first / 4 ** n) + 1) * 4 ** n > end) - 1, side = 2 ** order;
    const [x, y] = folding.cellOf(Math.ceil(first / side / side) * side * side).map((cell) => cell - cell % side + side / 2);
    const at = [(x - folding.left) * scale, (y - folding.top) * scale];
    if (side * scale < 56 || at[0] < 0 || at[1] < 0 || at[0] > surface.width || at[1] > surface.height) continue;
    const name = surface.fit(regionName(tab, rows, row), Math.max(side * scale - 12, 76)), size = sizeText(rows.size[row]);
    const width = Math.max(context.measureText(name).width, context.measureText(size).width) + 12;
    context.beginPath();
    context.roundRect(at[0] - width / 2, at[1] - 17, width, 34, 6);
    Object.assign(context, { fillStyle: `${theme.panel}c8` }).fill();
    Object.assign(context, { fillStyle: theme.text }).fillText(name, at[0], at[1] - 6);
    Object.assign(context, { fillStyle: theme.dim }).fillText(size, at[0], at[1] + 8);
  }
}

/** @param {import('./space.js').Space} space @returns {View} */
export function mapView(space) {
  const { tab, tables } = space, { manifest } = tab;
  if (!tables.line.rows) return emptyView('No addresses', tab.whyMissing(['regions'], 'This source gives neither regions nor blocks by address.'));
  const painter = new Painter(space), cells = document.createElement('canvas');
  const hasPages = space.details.some((detail) => detail.pages), hasBlocks = painter.withBlocks.length > 0, calls = tab.callsOfKind.heap;
  let layout = 'hilbert', folding = new Folding(layout, painter.line.length, 1, 1), shape = '', fitted = '', pinched = 1;

  /** @param {boolean} inwards @param {number} x @param {number} y */
  function step(inwards, x = surface.width / 2, y = surface.height / 2) {
    folding.step(inwards, x, y);
    if (!folding.zoom) fitted = '';
    tab.changed();
  }

  const surface = new Surface('Address map', {
    hover(x, y) {
      const cell = { offset: folding.offsetAt(x, y), bytes: folding.bytes, count: 1 }, address = painter.line.addressAt(cell.offset, cell.bytes);
      return Number.isNaN(address) ? null : cellTooltip(painter, cell, address);
    },
    drag(dx, dy) {
      const { scale, side, squares } = folding, [across, down] = [surface.width / scale / 2, surface.height / scale / 2];
      folding.left = clamp(folding.left - dx / scale, -across, side * squares - across);
      folding.top = clamp(folding.top - dy / scale, -down, side - down);
      tab.changed();
    },
    zoom(factor, x, y) {
      pinched *= factor;
      if (Math.abs(Math.log2(pinched)) < 0.5) return;
      step(pinched > 1, x, y);
      pinched = 1;
    },
  });
  const side = el('aside.panel.side'), legend = el('div.bar.legend'), notice = el('p.notice'), cellSize = el('span.dim.cell');

  function hint() {
    if (painter.mode === 'block' && tab.baseline === null && tab.count > 1) return 'Set a baseline to see what was freed';
    if (painter.mode !== 'category' || manifest.accesses) return 'Holes are collapsed';
    return `Holes are collapsed; ${painter.now.pages ? 'pages in full colour are resident' : 'the fuller its colour, the more of a region is resident'}`;
  }

  function drawKey() {
    const entries = painter.legend().map(([title, ...colours]) => el('span', styled(el(`i.swatch${colours.length > 1 ? '.wide' : ''}`),
      { background: `linear-gradient(90deg, ${[...colours, colours[colours.length - 1]].map(cssColour).join()})` }), title));
    fill(legend, ...entries, el('span.spacer'), el('span.dim', hint()));
    fill(side, ...(painter.mode === 'site' && calls ? siteList(calls, 10) : [])).hidden = painter.mode !== 'site';
    fill(notice, tab.substitutes(painter.showsBlocks ? 'blocks' : 'regions', painter.now, painter.base), painter.caveat,
      painter.mode === 'page' && painter.now.own && !painter.now.pages && ' This snapshot does not have the state of its pages.',
      painter.showsBlocks && painter.now.own?.omits_blocks && ' This source lists only some of the blocks; the overview says why.',
      painter.showsBlocks && !!painter.now.heap.sample_interval && ' The heap was sampled, so only the sampled blocks are drawn.');
  }

  function draw() {
    painter.choose();
    drawKey();
    const context = surface.begin(), { width, height } = surface, { length } = painter.line;
    const newShape = [layout, length].join(), size = [width, height].join();
    if (shape !== newShape || !fitted || (fitted !== size && !folding.zoom)) folding = new Folding(layout, length, width, height);
    [shape, fitted] = [newShape, size];
    const { scale, left, top } = folding;
    const image = paintCells(painter, folding, Math.ceil(width / scale) + 1, Math.ceil(height / scale) + 1);
    Object.assign(cells, { width: image.width, height: image.height }).getContext('2d')?.putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(cells, (Math.floor(left) - left) * scale, (Math.floor(top) - top) * scale, image.width * scale, image.height * scale);
    labelRegions(surface, painter, folding);
    fill(cellSize, `${sizeText(folding.bytes)} a cell`);
  }

  /** @type {([string, string] | false)[]} */
  const modes = [!!manifest.accesses && ['access', 'Accesses'], tables.bands.rows > 0 && ['category', 'Category'],
    hasPages && ['page', 'Page state'], hasBlocks && ['block', 'Blocks'], hasBlocks && !!calls && ['site', 'Call site']];
  const bar = el('div.bar',
    choice(modes.filter((mode) => !!mode), () => painter.mode, (mode) => { painter.mode = mode; tab.changed(); }),
    choice([['hilbert', 'Hilbert'], ['rows', 'Rows'], ['blocks', 'Tiles']], () => layout, (value) => { layout = value; tab.changed(); }),
    el('span.spacer'), cellSize, button('', () => step(false), '−'), button('', () => step(true), '+'),
    button('', () => { fitted = ''; tab.changed(); }, 'Fit'));
  return { root: el('div.view', el('section.panel.main', bar, notice, surface.root, legend), side), draw };
}
