// The call trees of one kind. Their shape and order come ready; this sums a snapshot's amounts over them.
import { changeText, countText, estimateText, exactText, quantityText, sizeText } from './format.js';
import { nearestIndex, remembered } from './search.js';
import { firstChildren, mergeLines } from './tree_shape.js';

export const MATCH = 1, ABOVE_MATCH = 2, BELOW_MATCH = 4;

/** Inclusive figures for each node. @typedef {{value: Float64Array, blocks: Float64Array, variance: Float64Array}} Sums */

export class Tree {
  /** @param {import('./tab.js').Tab} tab @param {string} kind @param {import('./tree_shape.js').TreeShape} shape */
  constructor(tab, kind, { name, place, children, ends, heaviest }) {
    this.count = name.length;
    this.ends = ends;
    /** The node's number in the tree by line, which gives it its colour. */
    this.site = (/** @type {number} */ node) => heaviest?.[node] ?? node;
    this.name = (/** @type {number} */ node) => tab.texts[name[node]];
    this.place = (/** @type {number} */ node) => tab.texts[place[node]];
    this.firstChild = firstChildren(children);
    this.parent = new Uint32Array(this.count);
    this.depth = new Uint32Array(this.count);
    for (let node = 0; node < this.count; node++) {
      for (let child = this.firstChild[node]; child < this.firstChild[node + 1]; child++) {
        this.parent[child] = node;
        this.depth[child] = this.depth[node] + 1;
      }
    }
    this.sums = remembered(3, (/** @type {Detail} */ detail) => {
      const amounts = detail.amounts[kind];
      return this.sum(amounts && tab.table(amounts));
    });
    this.marks = remembered(1, (/** @type {string} */ query) => {
      const found = tab.texts.map((text) => text.toLowerCase().includes(query.toLowerCase()));
      return this.mark((node) => found[name[node]] || found[place[node]]);
    });
  }

  /** @param {Columns | undefined} amounts @returns {Sums} */
  sum(amounts) {
    const [value, blocks, variance] = [0, 1, 2].map(() => new Float64Array(this.count)), { parent, ends } = this;
    for (let row = 0; amounts && row < amounts.stack.length; row++) {
      const node = ends[amounts.stack[row]];
      value[node] += amounts.value[row];
      blocks[node] += amounts.blocks[row];
      variance[node] += amounts.deviation[row] ** 2;
    }
    for (let node = this.count - 1; node; node--) {
      value[parent[node]] += value[node];
      blocks[parent[node]] += blocks[node];
      variance[parent[node]] += variance[node];
    }
    return { value, blocks, variance };
  }

  /** @param {(node: number) => boolean} matches */
  mark(matches) {
    const marks = new Uint8Array(this.count);
    for (let node = 1; node < this.count; node++)
      marks[node] = (marks[this.parent[node]] ? BELOW_MATCH : 0) | (matches(node) ? MATCH : 0);
    for (let node = this.count - 1; node; node--)
      if (marks[node] & (MATCH | ABOVE_MATCH)) marks[this.parent[node]] |= ABOVE_MATCH;
    return marks;
  }

  /** From the root down to the node. @param {number} node */
  path(node) {
    const nodes = [node];
    while (node) nodes.push(node = this.parent[node]);
    return nodes.reverse();
  }

  /** @param {number} node @param {Float64Array} value */
  own(node, value) {
    let own = value[node];
    for (let child = this.firstChild[node]; child < this.firstChild[node + 1]; child++) own -= value[child];
    return own;
  }
}

/** @param {Detail} now @param {Detail | null} base */
const wasRebuilt = (now, base) => base !== null && base.build !== now.build;

/** A tree with the figures of the chosen snapshot, and of the baseline. */
export class Reading {
  /** @param {Calls} calls @param {Tree} tree @param {Detail} detail @param {Detail | null} baseDetail */
  constructor(calls, tree, detail, baseDetail) {
    this.tree = tree;
    this.now = tree.sums(detail);
    this.base = baseDetail && tree.sums(baseDetail);
    this.notice = [calls.tab.substitutes('stacks', detail, baseDetail),
      calls.byLine && wasRebuilt(detail, baseDetail) && 'The baseline is of another build, so frames match by function and not by line.'].filter(Boolean).join(' ');
    this.isBytes = calls.kind !== 'samples';
    this.brief = this.isBytes ? sizeText : countText;
    this.exact = this.isBytes ? exactText : (/** @type {Figure} */ value) => quantityText(value, 'sample');
  }

  /** @param {number} node */
  has(node) { return this.now.value[node] > 0 || (this.base !== null && this.base.value[node] > 0); }
  /** @param {number} node */
  change(node) { return this.now.value[node] - (this.base?.value[node] ?? 0); }
  /** @param {number} node */
  valueText(node, text = this.brief, side = this.now) {
    return estimateText(side.value[node], 1.96 * Math.sqrt(side.variance[node]), text);
  }
  /** @param {number} node */
  changeText(node, text = this.brief) {
    return changeText(this.change(node), 1.96 * Math.sqrt(this.now.variance[node] + (this.base?.variance[node] ?? 0)), text);
  }
  /** @param {number} node */
  blocksText(node) { return (this.now.variance[node] ? '~' : '') + countText(this.now.blocks[node]); }

  /** The first level's nodes with the most of something. @param {number} most @param {(node: number) => number} amount */
  top(most, amount) {
    /** @type {number[]} */
    const best = [];
    for (let node = 1, least = 0; node < this.tree.firstChild[1]; node++) {
      if (amount(node) <= least) continue;
      best.push(node);
      best.sort((a, b) => amount(b) - amount(a)).splice(most);
      if (best.length === most) least = amount(best[most - 1]);
    }
    return best;
  }
}

export class Calls {
  /** @param {import('./tab.js').Tab} tab @param {string} kind */
  constructor(tab, kind) {
    this.tab = tab;
    this.kind = kind;
    const shape = (/** @type {'callers' | 'callees'} */ first) => {
      const entry = tab.manifest.calls[kind], { name, place, children } = tab.table(entry[first]);
      return { name, place, children, ends: tab.table(entry.ends)[first] };
    };
    this.tree = remembered(2, (/** @type {'callers' | 'callees'} */ first) => new Tree(tab, kind, shape(first)));
    this.treeByFunction = remembered(2, (/** @type {'callers' | 'callees'} */ first) => new Tree(tab, kind, mergeLines(shape(first), tab.texts)));
    /** Whether the lines of a function stay apart. Where time goes is asked of functions, and where memory goes of lines. */
    this.byLine = kind !== 'samples';
    /** For each stack, its innermost frame in the tree of callees. */
    this.sites = remembered(1, (/** @type {void} */ _) => {
      const { ends, parent, count } = this.tree('callees'), top = new Uint32Array(count);
      for (let node = 1; node < count; node++) top[node] = parent[node] ? top[parent[node]] : node;
      return Uint32Array.from(ends, (node) => top[node]);
    });
    /** The snapshots that have stacks, or all if none has. */
    this.details = remembered(1, (/** @type {void} */ _) => {
      const usable = tab.manifest.details.filter((detail) => this.hasStacks(detail));
      return usable.some((detail) => detail.amounts[kind]) ? usable : tab.manifest.details.filter((d) => d.amounts[kind]);
    });
  }

  /** @param {Detail} detail */
  hasStacks(detail) {
    const amounts = detail.amounts[this.kind];
    if (!amounts) return (this.kind === 'mappings' ? detail.mappings : detail.heap.bytes) === 0;
    if (amounts.rows !== 1) return true;
    const tree = this.tree('callers');
    return tree.name(tree.ends[this.tab.table(amounts).stack[0]]) !== '(no stack)';
  }

  /** @param {boolean} calleesFirst */
  read(calleesFirst) {
    const details = this.details(), points = details.map((detail) => detail.point), { point, baseline } = this.tab;
    const now = details[nearestIndex(points, point)], base = baseline === null ? null : details[nearestIndex(points, baseline)];
    const treeOf = this.byLine && !wasRebuilt(now, base) ? this.tree : this.treeByFunction;
    return new Reading(this, treeOf(calleesFirst ? 'callees' : 'callers'), now, base);
  }
}
