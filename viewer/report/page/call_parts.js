// What the views of call trees have in common.
import { BELOW_MATCH, MATCH } from './calls.js';
import { button, choice, el, emptyView, field, fill, meter, pair } from './dom.js';
import { changeClass, quantityText, shareText } from './format.js';
import { cssColour, siteColour } from './theme.js';

/** @typedef {import('./calls.js').Reading} CallReading */

/** @param {import('./tab.js').Tab} tab */
export const noStacksView = (tab) =>
  emptyView('No stacks', tab.whyMissing(['heap', 'stacks'], 'This snapshot has no heap and no samples.'));

/** The choice of kind, direction, lines or functions, and search, which the atlas and the table share. @param {import('./tab.js').Tab} tab */
export function treeControls(tab) {
  /** @type {Record<string, string>} */
  const titles = { heap: 'Heap', mappings: 'Raw mappings', samples: 'CPU samples' };
  const kinds = choice(Object.keys(tab.manifest.calls).map((kind) => [kind, titles[kind]]), () => tab.kind,
    (kind) => { tab.kind = kind; tab.changed(); });
  const directions = choice([[false, 'Callers first'], [true, 'Callees first']], () => tab.calleesFirst,
    (first) => { tab.calleesFirst = first; tab.changed(); });
  const chosen = () => /** @type {import('./calls.js').Calls} */ (tab.callsOfKind[tab.kind]);
  const grains = choice([[true, 'Lines'], [false, 'Functions']], () => chosen().byLine, (byLine) => { chosen().byLine = byLine; tab.changed(); });
  const search = field('search', 'Search frames', (query) => { tab.query = query; tab.changed(); });
  const found = el('span.dim.found'), notice = el('p.notice');
  return {
    parts: [kinds, directions, grains, search, found, el('span.spacer')],
    notice,
    /** Brings the controls up to date, and gives what they have chosen. */
    read() {
      const calls = chosen(), reading = calls.read(tab.calleesFirst), marks = tab.query ? reading.tree.marks(tab.query) : null;
      kinds.sync();
      directions.sync();
      grains.sync();
      if (search.value !== tab.query) search.value = tab.query;
      fill(found, marks && matchesText(reading, marks));
      fill(notice, reading.notice);
      return { calls, reading, marks };
    },
  };
}

/** @param {CallReading} reading @param {Uint8Array} marks */
function matchesText(reading, marks) {
  let frames = 0, value = 0;
  for (let node = 1; node < marks.length; node++) {
    if (!(marks[node] & MATCH) || !reading.has(node)) continue;
    frames++;
    if (!(marks[node] & BELOW_MATCH)) value += reading.now.value[node];
  }
  const about = reading.now.variance[0] ? '~' : '';
  return frames ? `${quantityText(frames, 'frame')} · ${about}${reading.brief(value)} · ${shareText(value, reading.now.value[0])}` : 'No match';
}

/** @param {CallReading} reading @param {number} node @returns {Child[]} */
export function frameTooltip(reading, node) {
  const { tree, now, base, exact } = reading;
  return [
    tree.name(node),
    el('div.dim.mono', tree.place(node)),
    pair('inclusive', `${reading.valueText(node, exact)} · ${shareText(now.value[node], now.value[0])}`),
    pair('ending here', (now.variance[node] ? '~' : '') + exact(tree.own(node, now.value))),
    reading.isBytes && pair('blocks', reading.blocksText(node)),
    base && pair('baseline', reading.valueText(node, exact, base)),
    base && pair('change', el(`span.${changeClass(reading.change(node))}`, reading.changeText(node, exact))),
  ];
}

/**
 * The innermost frames that hold the most, or that grew most if there is a baseline.
 * @param {import('./calls.js').Calls} calls @param {number} most @param {(name: string) => void} [picked]
 */
export function siteList(calls, most, picked) {
  const reading = calls.read(true), { tree, base } = reading;
  const amount = (/** @type {number} */ node) => reading.change(node), nodes = reading.top(most, amount);
  const largest = { heap: 'Largest call sites', mappings: 'Raw mappings', samples: 'Busiest functions' }[calls.kind];
  return [
    el('h2', base ? `Top growth${calls.kind === 'mappings' ? ' of raw mappings' : ''}` : largest),
    !nodes.length && el('p.dim', base ? 'Nothing grew.' : 'None.'),
    ...nodes.map((node) => {
      const cells = [
        el('span.clip', tree.name(node), el('small', tree.place(node))),
        base ? el('span.grew', reading.changeText(node)) : el('span', reading.valueText(node)),
        meter(amount(node) / amount(nodes[0]), cssColour(siteColour(tree.site(node)))),
      ];
      const item = picked ? button('.item', () => picked(tree.name(node)), ...cells) : el('div.item', ...cells);
      return Object.assign(item, { title: `${tree.name(node)} ${tree.place(node)}`.trim() });
    }),
  ];
}
