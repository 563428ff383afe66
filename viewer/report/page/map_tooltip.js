// What is at one cell of the address map.
import { el, pair } from './dom.js';
import { addressText, countText, exactText, isKnown, quantityText, sizeText } from './format.js';
import { accessName } from './map_colours.js';
import { regionName } from './region_parts.js';
import { firstWhere, rangeAt } from './search.js';

const TOOLTIP_FRAMES = 10;

/** Innermost frame first. @param {import('./calls.js').Calls | undefined} calls @param {number} stack */
function stackLines(calls, stack) {
  if (!calls || !isKnown(stack)) return [];
  const tree = calls.tree('callers'), frames = tree.path(tree.ends[stack]).slice(1).reverse();
  return [
    ...frames.slice(0, TOOLTIP_FRAMES).map((node) => el('div.mono.clip', tree.name(node), el('span.dim', ` ${tree.place(node)}`))),
    frames.length > TOOLTIP_FRAMES && el('div.dim', `and ${quantityText(frames.length - TOOLTIP_FRAMES, 'more frame')}`),
  ];
}

/** @param {import('./tab.js').Tab} tab @param {Columns} blocks @param {number} row @param {boolean} isInside */
function blockLines(tab, blocks, row, isInside) {
  const frames = stackLines(tab.callsOfKind.heap, blocks.stack[row]), merged = blocks.count[row] > 1;
  return [
    pair(`${isInside ? '' : 'nearest '}${merged ? quantityText(blocks.count[row], 'block') : 'block'}`,
      `${exactText(blocks.size[row] - blocks.unused[row])} at ${addressText(blocks.start[row])}`),
    merged && frames.length > 0 && el('div.dim', 'the largest is from'),
    ...frames,
  ];
}

/** Of the blocks on either side that start within `from` and `to`, the nearer; or -1. @param {Columns} blocks @param {number} address @param {number[]} bounds */
function nearestBlock({ start, size }, address, [from, to]) {
  const next = firstWhere(start.length, (row) => start[row] > address);
  const distance = (/** @type {number} */ row) => row < next ? address - start[row] - size[row] : start[row] - address;
  return [next - 1, next].filter((row) => start[row] >= from && start[row] < to).sort((a, b) => distance(a) - distance(b))[0] ?? -1;
}

/**
 * The block that holds the address, else the raw mapping that does, else the nearest block in its region.
 * @param {import('./map_colours.js').Painter} painter @param {number} address @param {number[]} bounds of the region
 */
function allocationLines({ tab, now }, address, bounds) {
  const blocks = now.blocks && tab.table(now.blocks), block = blocks ? rangeAt(blocks, address) : -1;
  const mappings = now.mapping_list && tab.table(now.mapping_list), mapping = mappings ? rangeAt(mappings, address) : -1;
  // Merged blocks can lie on both sides of a mapping.
  if (mappings && mapping >= 0 && blocks?.count[block] !== 1) {
    return [pair('raw mapping', `${exactText(mappings.size[mapping])} at ${addressText(mappings.start[mapping])}`),
      ...stackLines(tab.callsOfKind.mappings, mappings.stack[mapping])];
  }
  const row = blocks && block < 0 ? nearestBlock(blocks, address, bounds) : block;
  return blocks && row >= 0 ? blockLines(tab, blocks, row, block >= 0) : [];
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
  const bounds = regions && row >= 0 ? [regions.start[row], regions.start[row] + regions.size[row]] : now.region_list?.rows ? [0, 0] : [0, Infinity];
  return [
    addressText(address),
    pair('region', regions && row >= 0
      ? `${regionName(tab, regions, row)} · ${sizeText(regions.size[row])} · ${tab.texts[regions.protection[row]]}`
      : now.region_list?.rows ? 'not mapped in this snapshot' : 'unknown'),
    now.pages && pair('page', pageText(tab.table(now.pages), address)),
    ...(tab.manifest.accesses ? accessLines(painter, cell) : []),
    ...allocationLines(painter, address, bounds),
  ];
}
