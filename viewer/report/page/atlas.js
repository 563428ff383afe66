// View 4: the whole call tree as an icicle.
import { frameTooltip, noStacksView, siteList, treeControls } from './call_parts.js';
import { MATCH } from './calls.js';
import { button, el, fill, swatch } from './dom.js';
import { quantityText } from './format.js';
import { clamp, firstWhere } from './search.js';
import { Extent, Surface } from './surface.js';
import { colourNumber, cssColour, mix, siteColour, theme } from './theme.js';

const GREW = 0xef4444, SHRANK = 0x3b82f6, CRUMBS = 6;

/** @typedef {{node: number, left: number, right: number}} Box */

/** With a baseline, a node is as wide as its larger side, or as its children need. @param {import('./calls.js').Reading} reading */
function nodeWidths({ tree, now, base }) {
  if (!base) return now.value;
  const widths = new Float64Array(tree.count);
  for (let node = tree.count; node--;) {
    widths[node] = Math.max(widths[node], now.value[node], base.value[node]);
    if (node) widths[tree.parent[node]] += widths[node];
  }
  return widths;
}

/** For each node, the call site at the end of its heaviest path. @param {import('./calls.js').Reading} reading @param {Uint32Array} sites of each stack */
function mainSites({ tree, now: { value } }, sites) {
  const { ends, firstChild, count } = tree, main = new Uint32Array(count);
  for (let stack = 0; stack < ends.length; stack++) main[ends[stack]] = sites[stack];
  for (let node = count; node--;) {
    const child = firstChild[node];
    if (child < firstChild[node + 1] && (!main[node] || value[child] > tree.own(node, value))) main[node] = main[child];
  }
  return main;
}

/** The boxes that can be seen, level by level. @param {import('./calls.js').Tree} tree @param {Float64Array} widths @param {Box} top @param {number} room */
function layOutBoxes(tree, widths, top, room) {
  const levels = [[top]], scale = (top.right - top.left) / widths[top.node];
  for (;;) {
    /** @type {Box[]} */
    const level = [];
    for (const box of levels[levels.length - 1]) {
      for (let node = tree.firstChild[box.node], left = box.left; node < tree.firstChild[box.node + 1] && left < room; node++) {
        const right = left + widths[node] * scale;
        if (right - left >= 0.75 && right > 0) level.push({ node, left, right });
        left = right;
      }
    }
    if (!level.length) return levels;
    levels.push(level);
  }
}

/**
 * A frame has the colour of the call site that it mainly leads to, and is greyer the more of the whole passes through it.
 * @param {import('./calls.js').Reading} reading @param {number} node @param {number} site
 */
function boxColour(reading, node, site) {
  const { tree, now, base } = reading, grey = theme.dark ? 0x3a4154 : 0xd3d7e0;
  if (base) {
    const change = reading.change(node), part = Math.abs(change) / Math.max(now.value[node], base.value[node]);
    return change ? mix(grey, change > 0 ? GREW : SHRANK, 0.25 + 0.75 * part) : grey;
  }
  if (!node) return grey;
  const trunk = clamp((now.value[node] / now.value[0] - 0.4) / 0.6, 0, 1);
  return mix(mix(siteColour(site), 0xffffff, tree.depth[node] % 2 * 0.1 + (theme.dark ? 0.04 : 0.18)), grey, trunk * 0.92);
}

/** @param {number} colour */
const inkOn = (colour) => (colour >> 16) * 0.3 + (colour >> 8 & 255) * 0.59 + (colour & 255) * 0.11 > 118 ? '#14161d' : '#ffffff';

/** @param {import('./tab.js').Tab} tab @returns {View} */
export function atlasView(tab) {
  if (!tab.callsOfKind[tab.kind]) return noStacksView(tab);
  const controls = treeControls(tab), extent = new Extent();
  const crumbs = el('div.bar.crumbs'), side = el('aside.panel.side'), legend = el('span.bar.legend.dim');
  let { calls, reading } = controls.read(), focus = 0, scroll = 0, rowHeight = 24;
  /** @type {Box[][]} */
  let levels = [];

  /** @param {number} x @param {number} y */
  function nodeAt(x, y) {
    const level = levels[Math.floor((y + scroll) / rowHeight)] ?? [], box = level[firstWhere(level.length, (i) => level[i].right > x)];
    return box && box.left <= x ? box.node : -1;
  }

  /** @param {number} node */
  function zoomTo(node) {
    focus = node;
    scroll = 0;
    extent.reset();
    tab.changed();
  }

  const surface = new Surface('Atlas', {
    hover: (x, y) => nodeAt(x, y) < 0 ? null : frameTooltip(reading, nodeAt(x, y)),
    click: (x, y) => nodeAt(x, y) < 0 || zoomTo(nodeAt(x, y) === focus ? reading.tree.parent[focus] : nodeAt(x, y)),
    drag: (dx, dy) => { extent.pan(dx / surface.width); scroll -= dy; tab.changed(); },
    zoom: (factor, x, _, event) => {
      if (event.shiftKey) scroll -= Math.log2(factor) * 200;
      else extent.zoom(factor, x / surface.width);
      tab.changed();
    },
  });
  const { context } = surface;

  /** @param {Box} box @param {number} y @param {Uint8Array | null} marks @param {Uint32Array} sites */
  function drawBox({ node, left, right }, y, marks, sites) {
    const x = Math.max(left, 0), width = Math.min(right, surface.width) - x;
    let colour = boxColour(reading, node, sites[node]);
    if (marks) colour = !(marks[node] & MATCH) ? mix(colour, colourNumber(theme.panel), 0.78) : reading.base ? colour : 0xfacc15;
    context.fillStyle = cssColour(colour);
    if (width < 8) return context.fillRect(x, y, width > 2 ? width - 1 : width, rowHeight - 1);
    context.beginPath();
    context.roundRect(x, y, width - 1, rowHeight - 1, 3);
    context.fill();
    if (width < 34) return;
    // A change always has its figure; a size gives way to the name.
    const figure = reading.base ? reading.changeText(node) : reading.valueText(node), name = reading.tree.name(node);
    const figureWidth = context.measureText(figure).width, middle = y + rowHeight / 2;
    const withFigure = figureWidth + (reading.base ? 10 : Math.min(context.measureText(name).width, 160) + 24) < width;
    context.fillStyle = inkOn(colour);
    const room = width - 10 - (withFigure ? figureWidth + 8 : 0), place = reading.tree.place(node);
    context.fillText(surface.fit(name, room), x + 5, middle);
    context.globalAlpha = 0.7;
    if (/:\d+$/.test(place) && context.measureText(`${name}  ${place}`).width < room)
      context.fillText(place, x + 5 + context.measureText(`${name}  `).width, middle);
    context.globalAlpha = reading.base ? 1 : 0.7;
    if (withFigure) context.fillText(figure, x + width - 6 - figureWidth, middle);
    context.globalAlpha = 1;
  }

  function drawCrumbs() {
    const path = reading.tree.path(focus), skipped = path.splice(1, Math.max(0, path.length - CRUMBS));
    fill(crumbs, ...path.flatMap((node, i) => [i > 0 && el('span.dim', i === 1 && skipped.length ? '› … ›' : '›'),
      button('.link.clip', () => zoomTo(node), reading.tree.name(node))]), el('span.spacer'), legend);
  }

  function draw() {
    const chosen = controls.read();
    if (chosen.reading.tree !== reading.tree) { focus = scroll = 0; extent.reset(); }
    ({ calls, reading } = chosen);
    drawCrumbs();
    surface.begin();
    const { width, height } = surface, widths = nodeWidths(reading), sites = mainSites(reading, calls.sites());
    levels = layOutBoxes(reading.tree, widths, { node: focus, left: extent.shareOf(0) * width, right: extent.shareOf(1) * width }, width);
    // The levels with room for names share the height; slivers may run on below.
    const named = levels.filter((level) => level.some((box) => box.right - box.left > 20)).length;
    rowHeight = clamp(Math.floor(height / Math.min(levels.length, named + 1)), 18, 40);
    scroll = clamp(scroll, 0, Math.max(0, levels.length * rowHeight - height));
    context.font = `500 ${rowHeight < 22 ? 11 : 12}px ${theme.font}`;
    levels.forEach((level, depth) => {
      const y = depth * rowHeight - scroll;
      if (y > -rowHeight && y < height) for (const box of level) drawBox(box, y, chosen.marks, sites);
    });
    const below = Math.ceil(levels.length - (height + scroll) / rowHeight);
    fill(legend, below > 0 && el('span', `Drag for ${quantityText(below, 'more level')}`),
      reading.base && el('span', swatch(cssColour(GREW)), 'grew'), reading.base && el('span', swatch(cssColour(SHRANK)), 'shrank'));
    fill(side, ...siteList(calls, 16, (name) => { tab.query = tab.query === name ? '' : name; zoomTo(0); }));
  }

  const main = el('section.panel.main', el('div.bar', ...controls.parts), controls.notice, crumbs, surface.root);
  return { root: el('div.view', main, side), draw };
}
