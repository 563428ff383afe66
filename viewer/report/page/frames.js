// View 5: the call tree as a table.
import { frameTooltip, noStacksView, treeControls } from './call_parts.js';
import { MATCH } from './calls.js';
import { button, el, field, meter, styled } from './dom.js';
import { changeClass, shareText } from './format.js';
import { Table } from './table.js';
import { theme } from './theme.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** Deeper rows are indented no further, and give their depth instead. */
const DEEPEST_INDENT = 40;

/**
 * The nodes in reading order, largest sibling first.
 * @param {import('./calls.js').Reading} reading @param {Uint8Array | null} marks @param {(node: number) => boolean} isOpen
 */
function listFrames(reading, marks, isOpen) {
  const { firstChild, count } = reading.tree, { value } = reading.now, rows = new Uint32Array(count), pending = new Uint32Array(count);
  let length = 0;
  for (let waiting = 1; waiting;) {
    const node = rows[length++] = pending[--waiting], first = waiting;
    if (!isOpen(node)) continue;
    let sorted = true;
    for (let child = firstChild[node + 1] - 1; child >= firstChild[node]; child--) {
      if (!reading.has(child) || (marks && !marks[child])) continue;
      sorted &&= waiting === first || value[pending[waiting - 1]] <= value[child];
      pending[waiting++] = child;
    }
    if (!sorted) pending.subarray(first, waiting).sort((a, b) => value[a] - value[b] || b - a);
  }
  return rows.subarray(0, length);
}

/** @param {import('./tab.js').Tab} tab @returns {View} */
export function framesView(tab) {
  if (!tab.callsOfKind[tab.kind]) return noStacksView(tab);
  const controls = treeControls(tab);
  let { reading, marks } = controls.read(), collapsed = new Uint8Array(reading.tree.count), deepest = Infinity, query = tab.query;
  /** @type {Uint32Array} */
  let rows = new Uint32Array();
  const isOpen = (/** @type {number} */ node) => !collapsed[node] && reading.tree.depth[node] < deepest;

  const table = new Table((index) => {
    const node = rows[index], { tree, now, base } = reading, depth = tree.depth[node];
    const own = tree.own(node, now.value), isParent = tree.firstChild[node + 1] > tree.firstChild[node];
    const name = el('span', el('span.twist', isParent && (isOpen(node) ? '▾' : '▸')), depth > DEEPEST_INDENT && el('span.dim', `${depth} `),
      el(marks && marks[node] & MATCH ? 'mark' : 'span', tree.name(node)), el('span.dim.mono', ` ${tree.place(node)}`));
    return Object.assign(el('div.row', el('span.number', reading.valueText(node)),
      base && el(`span.number.${changeClass(reading.change(node))}`, reading.changeText(node)),
      meter(now.value[node] / now.value[0], theme.accent), el('span.number.dim', shareText(now.value[node], now.value[0])),
      el('span.number', own > 0 && (now.variance[node] ? '~' : '') + reading.brief(own)),
      reading.isBytes && el('span.number.dim', reading.blocksText(node)),
      styled(name, { paddingLeft: `${Math.min(depth, DEEPEST_INDENT) * 12 + 8}px` })), {
      onclick: () => { collapsed[node] ^= 1; tab.changed(); },
      onmousemove: (/** @type {MouseEvent} */ event) => showTooltip(event, frameTooltip(reading, node)),
      onmouseleave: hideTooltip,
    });
  });

  function draw() {
    ({ reading, marks } = controls.read());
    if (shownTree !== reading.tree || query !== tab.query) collapsed = new Uint8Array(reading.tree.count);
    shownTree = reading.tree;
    query = tab.query;
    rows = listFrames(reading, marks, isOpen);
    const wide = reading.now.variance[0] ? '156px' : '84px';
    /** @type {([string, HTMLElement] | false)[]} */
    const columns = [[wide, el('span.number', reading.isBytes ? 'Inclusive' : 'Samples')], !!reading.base && [wide, el('span.number', 'Change')],
      ['90px', el('span')], ['52px', el('span.number', 'Share')], ['84px', el('span.number', 'Own')],
      reading.isBytes && ['80px', el('span.number', 'Blocks')], ['1fr', styled(el('span', 'Frame'), { paddingLeft: '24px' })]];
    table.draw(columns.filter((column) => !!column), rows.length);
  }

  let shownTree = reading.tree;
  const bar = el('div.bar', ...controls.parts,
    field('number', 'Depth', (text) => { deepest = Number(text) > 0 ? Number(text) : Infinity; tab.changed(); }),
    button('', () => { collapsed.fill(1, 1); tab.changed(); }, 'Collapse all'),
    button('', () => { collapsed.fill(0); tab.changed(); }, 'Expand all'));
  return { root: el('div.view', el('section.panel.main', bar, controls.notice, table.root)), draw };
}
