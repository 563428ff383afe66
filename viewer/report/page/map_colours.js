// What colour each cell of the address map has, in each mode.
import { Layer, Line } from './map_line.js';
import { nearestIndex, remembered } from './search.js';
import { colourNumber, mix, siteColour, theme } from './theme.js';

/** @typedef {import('./map_line.js').Stretch} MapStretch */

const TILE_CELLS = 4096, OLDEST_CHANGE = 16, ROUNDING = 1e-6;
const RESIDENT = 0x0d9488, SWAPPED = 0xa855f7, CHANGED = 0xfde047, ALLOCATED = 0xf97316, FRESH = 0xfde047, FREED = 0x3b82f6;
const UNTOUCHED = 0x52525b, RELEASED = 0x18181b;
/** When fresh and when old, as in viewer/analysis/space/access_state.c. */
const ACCESS_COLOURS = { read: [0x33ff66, 0x14328c], write: [0xffee33, 0x8b1010], fetch: [0xff8ad8, 0x581c87] };

/** @param {number} operation */
export const accessName = (operation) => operation & 2 ? (operation & 1 ? 'modify' : 'write') : operation & 1 ? 'read' : 'fetch';

/** Flags the rows for which `other` has a block of the same address and size. @param {Columns} blocks @param {Columns} other */
function sameBlocks({ start, size }, other) {
  const same = new Uint8Array(start.length);
  for (let row = 0, next = 0; row < start.length; row++) {
    while (other.start[next] < start[row]) next++;
    same[row] = +(other.start[next] === start[row] && other.size[next] === size[row]);
  }
  return same;
}

export class Painter {
  /** @param {import('./space.js').Space} space */
  constructor(space) {
    const { tab } = space;
    this.space = space;
    this.tab = tab;
    this.layersOf = remembered(2, (/** @type {TableEntry} */ spans) => {
      const line = new Line(tab.table(spans));
      return { line, layer: remembered(6, (/** @type {TableEntry} */ entry) => new Layer(line, tab.table(entry))) };
    });
    this.withBlocks = space.details.filter((detail) => detail.blocks);
    /** Of the stretch that was painted last: each cell's colour or -1, and its region or -1. */
    this.colours = new Int32Array(TILE_CELLS);
    this.owners = new Int32Array(TILE_CELLS);
    this.rows = new Int32Array(TILE_CELLS);
    this.scratch = [0, 1, 2, 3].map(() => new Float64Array(TILE_CELLS));
    this.mode = tab.manifest.accesses ? 'access' : space.tables.bands.rows ? 'category' : 'block';
    this.now = space.detail;
    /** @type {SpaceDetail | null} */
    this.base = null;
    /** Of each block, whether the baseline has it too; null where merged blocks cannot be told apart. @type {Uint8Array | null} */
    this.kept = null;
    this.compared = '';
    /** Why the baseline is not compared block by block. */
    this.caveat = '';
  }

  get showsBlocks() { return this.mode === 'block' || this.mode === 'site'; }
  /** Blocks get a line of their own, so that they fill the picture. */
  get spans() { return this.showsBlocks ? this.space.tables.heap_line : this.space.tables.line; }
  get line() { return this.layersOf(this.spans).line; }
  get layer() { return this.layersOf(this.spans).layer; }

  /** Finds the snapshots that can be shown in this mode. */
  choose() {
    const { tab, space, withBlocks } = this, points = withBlocks.map((detail) => detail.point);
    const near = (/** @type {number} */ point) => {
      const detail = space.detailAt(point);
      return this.showsBlocks && detail.own && detail.heap.bytes !== 0 && withBlocks.length ? withBlocks[nearestIndex(points, point)] : detail;
    };
    this.now = near(tab.point);
    this.base = tab.baseline === null || this.mode !== 'block' ? null : near(tab.baseline);
    this.compare();
  }

  compare() {
    const { tab, now, base } = this, pair = [now.point, base?.point].join();
    const comparable = base?.own && now.own && base.own.pid === now.own.pid && base.host === now.host;
    if (!comparable) this.base = null;
    if (pair === this.compared) return;
    this.compared = pair;
    this.kept = null;
    this.caveat = base && now.own && !comparable ? ' The baseline lists no blocks of this process.' : '';
    if (!comparable || !now.blocks || !base.blocks) return;
    const tables = [tab.table(now.blocks), tab.table(base.blocks)];
    if (tables.some(({ count }) => count.some((blocks) => blocks > 1))) this.caveat = ' Blocks are merged, so new and freed are only the net change of each cell.';
    else this.kept = sameBlocks(tables[0], tables[1]);
  }

  /** @returns {[string, ...number[]][]} each meaning, with its colour or its range of colours */
  legend() {
    const { manifest } = this.tab;
    if (this.mode === 'category')
      return this.now.categories.map(({ category }) => [manifest.categories[category].name, manifest.categories[category].colour]);
    if (this.mode === 'page') return [['resident', RESIDENT], ['swapped', SWAPPED], ['changed, fading with age', CHANGED, RESIDENT]];
    if (this.mode === 'block')
      return this.base ? [['allocated', ALLOCATED], ['new since the baseline', FRESH], ['freed since the baseline', FREED]] : [['allocated', ALLOCATED]];
    if (this.mode === 'site') return [];
    const { read, write, fetch } = ACCESS_COLOURS;
    return [['read', ...read], ['write', ...write], ['fetch', ...fetch], ['untouched', UNTOUCHED], ['released', mix(UNTOUCHED, RELEASED, 0.7)]];
  }

  /** @param {MapStretch} stretch */
  paint(stretch) {
    const { colours, owners, tab } = this, panel = colourNumber(theme.panel), isTrace = this.mode === 'access';
    const unmapped = isTrace ? mix(UNTOUCHED, RELEASED, 0.7) : mix(panel, 0x808aa0, 0.08), [most] = this.cleared();
    colours.fill(-1);
    owners.fill(-1);
    this.layer(this.spans).sweep(stretch, (cell) => { colours[cell] = unmapped; });
    if (this.now.region_list) {
      const regions = this.layer(this.now.region_list), { categories } = tab.manifest, { category, resident, size } = regions.rows;
      const plain = isTrace ? UNTOUCHED : mix(panel, 0x808aa0, 0.2);
      // Without pages, all of a region is as bright as the share of it that is resident.
      const brightness = (/** @type {number} */ row) => !this.now.pages && resident[row] < size[row] ? 0.3 + 0.7 * Math.sqrt(resident[row] / size[row]) : 1;
      let lastRow = -1, colour = plain;
      regions.sweep(stretch, (cell, share, row) => {
        if (share <= most[cell]) return;
        most[cell] = share;
        owners[cell] = row;
        if (row !== lastRow && this.mode === 'category') colour = mix(panel, categories[category[row]].colour, brightness(row));
        lastRow = row;
        colours[cell] = colour;
      });
    }
    if (isTrace) this.paintAccesses(stretch);
    else if (this.showsBlocks) this.paintBlocks(stretch);
    else this.paintPages(stretch, panel);
  }

  cleared() {
    for (const values of this.scratch) values.fill(0);
    return this.scratch;
  }

  /** @param {MapStretch} stretch @param {number} panel */
  paintPages(stretch, panel) {
    if (!this.now.pages) return;
    const { colours, owners } = this, pages = this.layer(this.now.pages), { state } = pages.rows, [resident, swapped, heat] = this.cleared();
    pages.sweep(stretch, (cell, share, row) => {
      if (state[row] & 1) resident[cell] += share;
      if (state[row] & 2) swapped[cell] += share;
      if (state[row] >> 2) heat[cell] = Math.max(heat[cell], (1 - ((state[row] >> 2) - 1) / OLDEST_CHANGE) ** 2);
    });
    for (let cell = 0; cell < stretch.count; cell++) {
      if (owners[cell] < 0) continue;
      colours[cell] = this.mode === 'category' ? mix(panel, colours[cell], 0.3 + 0.7 * Math.min(1, resident[cell]))
        : mix(mix(mix(colours[cell], RESIDENT, Math.min(1, resident[cell])), SWAPPED, Math.min(1, swapped[cell])), CHANGED, heat[cell]);
    }
  }

  /** Adds up how much of each cell is in blocks. @param {SpaceDetail | null} detail @param {MapStretch} stretch @param {Float64Array} covered @param {Float64Array} [most] @param {Float64Array} [kept] */
  cover(detail, stretch, covered, most, kept) {
    if (!detail?.blocks) return;
    const blocks = this.layer(detail.blocks), { size, unused, stack } = blocks.rows, { rows } = this;
    blocks.sweep(stretch, (cell, share, row) => {
      covered[cell] += unused[row] ? share * (1 - unused[row] / size[row]) : share;
      if (kept && this.kept?.[row]) kept[cell] += share;
      if (!most || share <= most[cell]) return;
      most[cell] = share;
      rows[cell] = stack[row] >= 0 ? stack[row] : -1;
    });
  }

  /** @param {MapStretch} stretch */
  paintBlocks(stretch) {
    const { colours, rows, base } = this, [now, before, most, kept] = this.cleared();
    const sites = this.mode === 'site' ? this.tab.callsOfKind.heap?.sites() : undefined;
    this.cover(this.now, stretch, now, sites && most, kept);
    this.cover(base, stretch, before);
    for (let cell = 0; cell < stretch.count; cell++) {
      const covered = Math.min(1, Math.max(now[cell], before[cell]));
      if (!covered) continue;
      const same = !base ? now[cell] : this.kept ? kept[cell] : Math.min(now[cell], before[cell]);
      // The larger of the two shows, so that a block that took a freed one's place is new.
      const added = now[cell] - same, gone = base ? before[cell] - same : 0;
      const colour = sites ? (rows[cell] < 0 ? 0x94a3b8 : siteColour(sites[rows[cell]]))
        : mix(ALLOCATED, gone > added + ROUNDING ? FREED : FRESH, Math.min(1, Math.max(added, gone) / covered));
      colours[cell] = mix(Math.max(0, colours[cell]), colour, 0.2 + 0.8 * covered);
    }
  }

  /** Leaves the row of each cell's last access in `rows`, or -1. @param {MapStretch} stretch */
  findAccesses(stretch) {
    const accesses = this.layer(/** @type {TableEntry} */ (this.tab.manifest.accesses)), { time, delay, operation } = accesses.rows;
    const { rows } = this, clock = this.now.accesses ?? 0, [latest] = this.cleared();
    rows.fill(-1);
    accesses.sweep(stretch, (cell, _, row) => {
      // A row without an operation wipes what came up to its time, once the range is mapped again.
      const order = operation[row] ? time[row] : time[row] + 0.5;
      if (order <= latest[cell] || time[row] + delay[row] > clock) return;
      latest[cell] = order;
      rows[cell] = operation[row] ? row : -1;
    });
    return accesses.rows;
  }

  /** @param {MapStretch} stretch */
  paintAccesses(stretch) {
    const { colours, owners, rows } = this, { time, operation } = this.findAccesses(stretch), clock = this.now.accesses ?? 0;
    for (let cell = 0; cell < stretch.count; cell++) {
      const row = rows[cell];
      if (row < 0) continue;
      const ends = operation[row] & 2 ? ACCESS_COLOURS.write : operation[row] & 1 ? ACCESS_COLOURS.read : ACCESS_COLOURS.fetch;
      const colour = mix(ends[0], ends[1], Math.log2(1 + 255 * (clock - time[row]) / clock) / 8);
      colours[cell] = owners[cell] < 0 && this.now.region_list?.rows ? mix(colour, RELEASED, 0.7) : colour;
    }
  }
}
