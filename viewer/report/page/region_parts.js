// The regions of one snapshot: their table, and the details of one.
import { button, el, pair, swatch } from './dom.js';
import { addressText, countText, exactText, isKnown, sizeText } from './format.js';
import { Table } from './table.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** @param {import('./tab.js').Tab} tab @param {Columns} regions or bands @param {number} row */
export function regionName({ texts }, regions, row) {
  const detail = texts[regions.detail[row]];
  return (detail.startsWith('/') ? detail.slice(detail.lastIndexOf('/') + 1) : '') || texts[regions.type[row]] || detail;
}

/** @param {import('./tab.js').Tab} tab @param {Columns} regions @param {number} row @returns {Child[]} */
export function regionTooltip(tab, regions, row) {
  const { texts } = tab, start = regions.start[row], size = regions.size[row], category = regions.category[row];
  return [
    el('span', swatch(tab.categoryColour(category)), texts[regions.type[row]] || '?'),
    el('div.dim.mono', texts[regions.detail[row]]),
    isKnown(start) ? pair('range', `${addressText(start)}–${addressText(start + size)}`) : pair('regions', countText(regions.count[row])),
    pair('kind', [tab.manifest.categories[category].name, texts[regions.protection[row]], texts[regions.sharing[row]]].filter(Boolean).join(' · ')),
    ...['size', 'resident', 'dirty', 'swapped'].map((name) => pair(name, exactText(regions[name][row]))),
  ];
}

/** @param {import('./space.js').Space} space @param {Set<number>} hidden categories @param {(start: number, size: number) => void} picked */
export function regionTable(space, hidden, picked) {
  const { tab } = space;
  let key = 'resident', reversed = false, listed = '';
  /** @type {Columns} */
  let regions = {};
  let order = new Uint32Array();
  const table = new Table((index) => {
    const row = order[index];
    return Object.assign(el('div.row', el('span.mono.dim', addressText(regions.start[row])),
      el('span', swatch(tab.categoryColour(regions.category[row])), regionName(tab, regions, row)),
      ...['size', 'resident', 'dirty', 'swapped'].map((name) => el('span.number', sizeText(regions[name][row])))), {
      onclick: () => picked(regions.start[row], regions.size[row]),
      onmousemove: (/** @type {MouseEvent} */ event) => showTooltip(event, regionTooltip(tab, regions, row)),
      onmouseleave: hideTooltip,
    });
  });

  /** Sizes go largest first, and unknown ones last. @param {SpaceDetail} detail */
  function list({ region_list: entry }) {
    regions = entry ? tab.table(entry) : {};
    order = new Uint32Array(entry?.rows ?? 0).map((_, row) => row).filter((row) => !hidden.has(regions.category[row]));
    if (entry && key === 'type') {
      const names = Array.from(regions.type, (_, row) => regionName(tab, regions, row).toLowerCase());
      order.sort((a, b) => names[a] < names[b] ? -1 : names[a] > names[b] ? 1 : a - b);
    } else if (entry && key !== 'start') {
      const ranks = regions[key].map((value) => isKnown(value) ? value : -1);
      order = Uint32Array.from([...order].sort((a, b) => ranks[b] - ranks[a]));
    }
    if (reversed) order.reverse();
  }

  /** @param {string} width @param {string} name @param {string} title @returns {[string, HTMLElement]} */
  const column = (width, name, title) => {
    const rising = name === 'start' || name === 'type';
    return [width, button(rising ? '' : '.number', () => {
      reversed = key === name && !reversed;
      key = name;
      tab.changed();
    }, title, key === name && (rising === reversed ? ' ↓' : ' ↑'))];
  };

  const draw = () => {
    const wanted = [tab.detail.point, key, reversed, ...hidden].join();
    if (wanted !== listed) list(space.detail);
    listed = wanted;
    table.draw([column('104px', 'start', 'Address'), column('1fr', 'type', 'Region'), column('70px', 'size', 'Size'),
      column('70px', 'resident', 'Resident'), column('70px', 'dirty', 'Dirty'), column('70px', 'swapped', 'Swapped')], order.length);
  };
  return { root: table.root, draw };
}
