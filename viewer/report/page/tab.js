// One SNAP, and what is chosen in it. Views change the choice here, and are drawn again.
import { Calls } from './calls.js';
import { cssColour } from './theme.js';
import { positionText } from './format.js';
import { clamp, nearestIndex } from './search.js';

export class Tab {
  /** @param {Awaited<ReturnType<import('./pack.js').unpack>>} pack @param {() => void} changed */
  constructor({ manifest, table }, changed) {
    this.manifest = manifest;
    this.table = table;
    this.changed = changed;
    this.texts = manifest.texts;
    this.points = table(manifest.points);
    this.count = manifest.positions.length;
    this.point = manifest.chosen;
    /** @type {number | null} */
    this.baseline = null;
    this.detailed = manifest.details.map((detail) => detail.point);
    /** @type {Record<string, Calls | undefined>} */
    this.callsOfKind = Object.fromEntries(Object.keys(manifest.calls).map((kind) => [kind, new Calls(this, kind)]));
    this.kind = ['samples', 'heap', 'mappings'].find((kind) => kind in manifest.calls) ?? 'heap';
    this.calleesFirst = false;
    this.query = '';
    /** The process of the regions and the map. */
    this.space = this.detail.processes[0]?.space ?? 0;
  }

  /** The nearest snapshot that the report has in detail. @param {number} point */
  detailAt(point) { return this.manifest.details[nearestIndex(this.detailed, point)]; }
  get detail() { return this.detailAt(this.point); }
  get baseDetail() { return this.baseline === null ? null : this.detailAt(this.baseline); }

  /** @param {number} point */
  pick(point) {
    this.point = clamp(point, 0, this.count - 1);
    this.changed();
  }

  /** @param {number | null} point */
  pickBaseline(point) {
    this.baseline = point;
    this.changed();
  }

  /** As a SNAP would name it. @param {number} point */
  nameOf(point) { return `@${this.points.index[point]}`; }

  /** @param {number} point */
  describe(point) {
    const { clock, positions } = this.manifest;
    return clock === '#' ? this.nameOf(point) : `${this.nameOf(point)} · ${positionText(positions[point], clock)}`;
  }

  /** Says so if a view shows other snapshots than the chosen ones. @param {string} what @param {Detail} now @param {Detail | null} base */
  substitutes(what, now, base) {
    return [[this.point, now.point], [this.baseline, base?.point]].flatMap(([wanted, shown]) =>
      typeof wanted === 'number' && typeof shown === 'number' && wanted !== shown
        ? [`There are no ${what} for ${this.nameOf(wanted)}; these are of ${this.nameOf(shown)}.`] : []).join(' ');
  }

  /** The snapshot's own word on why it lacks one of these. @param {string[]} whats @param {string} otherwise */
  whyMissing(whats, otherwise) {
    const entry = this.detail.missing.find((missing) => whats.includes(missing.what ?? ''));
    return entry ? [entry.why, entry.hint].filter(Boolean).join('; ') : otherwise;
  }

  /** @param {number} category */
  categoryColour(category) { return cssColour(this.manifest.categories[category].colour); }
}
