// The address space of one process, and the choice among those of a tab.
import { el, emptyView, fill } from './dom.js';
import { quantityText, sizeText } from './format.js';
import { nearestIndex, remembered } from './search.js';

export class Space {
  /** @param {import('./tab.js').Tab} tab @param {number} index */
  constructor(tab, index) {
    this.tab = tab;
    this.tables = tab.manifest.spaces[index];
    /** @type {SpaceDetail[]} */
    this.details = tab.manifest.details.map((detail) => {
      const own = detail.processes.find((process) => process.space === index);
      return { ...detail, own, region_list: own?.region_list, pages: own?.pages, blocks: own?.blocks, mapping_list: own?.mapping_list };
    });
  }

  /** @param {number} point */
  detailAt(point) { return this.details[nearestIndex(this.tab.detailed, point)]; }
  get detail() { return this.detailAt(this.tab.point); }
}

/** A view of one process at a time, under a list of them if there are several. @param {import('./tab.js').Tab} tab @param {(space: Space) => View} make @returns {View} */
export function ofOneProcess(tab, make) {
  const { spaces } = tab.manifest;
  if (!spaces.length) return emptyView('No addresses', 'This source has no process.');
  if (spaces.length === 1) return make(new Space(tab, 0));
  const viewOf = remembered(4, (/** @type {number} */ index) => make(new Space(tab, index)));
  const options = spaces.map(() => el('option')), list = /** @type {HTMLSelectElement} */ (el('select', ...options));
  list.setAttribute('aria-label', 'Process');
  list.onchange = () => { tab.space = list.selectedIndex; list.blur(); tab.changed(); };
  const remark = el('span'), holder = el('div.view');

  function draw() {
    const { processes, point } = tab.detail, present = new Map(processes.map((process) => [process.space, process]));
    spaces.forEach((space, index) => {
      const process = present.get(index), { name, pid } = process ?? space;
      const role = process?.role ? ` · ${process.role}` : '';
      fill(options[index], `${name ?? '?'}${role} · pid ${pid ?? '?'} · ${process ? sizeText(process.footprint) : 'absent'}`);
      // The attribute is what a saved picture shows.
      options[index].toggleAttribute('selected', index === tab.space);
    });
    list.selectedIndex = tab.space;
    remark.className = present.has(tab.space) ? 'dim' : 'notice';
    fill(remark, present.has(tab.space) ? `One of ${spaces.length} processes, each with addresses of its own`
      : `This process is not in ${tab.nameOf(point)}, which has ${quantityText(processes.length, 'other')}.`);
    const view = viewOf(tab.space);
    if (holder.firstChild !== view.root) fill(holder, view.root);
    view.draw();
  }

  return { root: el('div.view.process', el('div.bar', list, remark), holder), draw };
}
