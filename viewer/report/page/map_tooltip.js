// What is at one cell of the address map.
import { el, pair } from './dom.js';
import { addressText, countText, exactText, isKnown, quantityText, sizeText } from './format.js';
import { accessName } from './map_colours.js';
import { regionName } from './region_parts.js';
import { nearestIndex, rangeAt } from './search.js';

const TOOLTIP_FRAMES = 10;

/** @param {import('./tab.js').Tab} tab @param {Columns} blocks @param {number} address */
function blockLines(tab, blocks, address) {
  const inside = rangeAt(blocks, address), row = inside < 0 ? nearestIndex(blocks.start, address) : inside;
  const tree = tab.callsOfKind.heap?.tree('callers'), stack = blocks.stack[row], merged = blocks.count[row] > 1;
  const frames = tree && isKnown(stack) ? tree.path(tree.ends[stack]).slice(1).reverse() : [];
  return [
    pair(`${inside < 0 ? 'nearest ' : ''}${merged ? quantityText(blocks.count[row], 'block') : 'block'}`,
      `${exactText(blocks.size[row] - blocks.unused[row])} at ${addressText(blocks.start[row])}`),
    merged && frames.length > 0 && el('div.dim', 'the largest is from'),
    ...frames.slice(0, TOOLTIP_FRAMES).map((node) => el('div.mono.clip', tree?.name(node), el('span.dim', ` ${tree?.place(node)}`))),
    frames.length > TOOLTIP_FRAMES && el('div.dim', `and ${quantityText(frames.length - TOOLTIP_FRAMES, 'more frame')}`),
  ];
}

/** @param {Columns} pages @param {number} address */
function pageText(pages, address) {
  const state = pages.state[rangeAt(pages, address)] ?? 0, age = (state >> 2) - 1;
  const change = age < 0 ? '' : age ? `, changed ${quantityText(age, 'snapshot')} ago` : ', just changed';
  return (state & 1 ? 'resident' : state & 2 ? 'swapped' : 'not resident') + change;
}

/** @param {import('./map_colours.js').Painter} painter @param {import('./map_line.js').Stretch} cell */
function accessLines(painter, cell) {
  const { tab, now } = painter, accesses = painter.findAccesses(cell), row = painter.rows[0];
  if (row < 0 || !tab.manifest.functions) return [pair('last access', 'untouched')];
  const functions = tab.table(tab.manifest.functions), by = accesses.function[row];
  return [pair('last access', `${accessName(accesses.operation[row])}, ${countText((now.accesses ?? 0) - accesses.time[row])} accesses ago`),
    pair('by', `${tab.texts[functions.name[by]] || '?'} ${tab.texts[functions.image[by]]}`)];
}

/** @param {import('./map_colours.js').Painter} painter @param {import('./map_line.js').Stretch} cell @param {number} address @returns {Child[]} */
export function cellTooltip(painter, cell, address) {
  const { tab, now } = painter, regions = now.region_list && tab.table(now.region_list), row = regions ? rangeAt(regions, address) : -1;
  return [
    addressText(address),
    pair('region', regions && row >= 0
      ? `${regionName(tab, regions, row)} · ${sizeText(regions.size[row])} · ${tab.texts[regions.protection[row]]}`
      : now.region_list?.rows ? 'not mapped in this snapshot' : 'unknown'),
    now.pages && pair('page', pageText(tab.table(now.pages), address)),
    ...(tab.manifest.accesses ? accessLines(painter, cell) : []),
    ...(now.blocks ? blockLines(tab, tab.table(now.blocks), address) : []),
  ];
}
