// View 1: where the footprint went, and what is missing.
import { siteList } from './call_parts.js';
import { el, fill, meter, styled, swatch } from './dom.js';
import { changeClass, changeText, estimateText, exactText, isKnown, quantityText, shareText, sizeText } from './format.js';
import { colourNumber, cssColour, mix, theme } from './theme.js';

/** @param {Detail} now @param {Detail | null} base */
function headlineFigures(now, base) {
  const { heap, regions } = now, none = () => 0, summing = now.sum_remark.replace(/^, /, '');
  /** @param {string} title @param {(detail: Detail) => Figure} value @param {(detail: Detail) => Figure} margin @param {Child} remark */
  const figure = (title, value, margin, remark) => {
    const change = (value(now) ?? NaN) - (base ? value(base) ?? NaN : NaN), error = margin(now);
    return Object.assign(el('div.panel', el('h2', title),
      el('b', isKnown(value(now)) ? (error ? '~' : '') + sizeText(value(now)) : 'unknown'),
      el('span.dim', error ? `±${sizeText(error)} · ` : '', remark),
      base && isKnown(change) &&
        el(`span.${changeClass(change)}`, changeText(change, Math.hypot(error ?? 0, margin(base) ?? 0)))),
    { title: exactText(value(now)) });
  };
  const blocks = isKnown(heap.blocks) && (heap.sample_interval ? '~' : '') + quantityText(heap.blocks, 'block');
  return el('div.figures.whole',
    figure('Footprint', (d) => d.footprint, none,
      [isKnown(regions.swapped) && `${sizeText(regions.swapped)} swapped`, summing].filter(Boolean).join(' · ')),
    figure('Heap', (d) => d.heap.bytes, (d) => d.heap.margin,
      [blocks, heap.sample_interval ? 'sampled' : heap.source].filter(Boolean).join(' · ')),
    isKnown(now.lost) && figure('Lost', (d) => d.lost, (d) => d.lost_margin, 'nothing points to it'),
    !!now.mappings && figure('Raw mappings', (d) => d.mappings, none, 'outside the allocator'),
    isKnown(regions.resident) && figure('Resident', (d) => d.regions.resident, none, summing || 'shared pages included'),
    isKnown(regions.virtual) && figure('Virtual', (d) => d.regions.virtual, none, quantityText(regions.count, 'region')));
}

/** @param {import('./tab.js').Tab} tab @param {Detail} detail */
function footprintPanel(tab, { footprint_parts: parts }) {
  const whole = parts.reduce((sum, part) => sum + part.size, 0);
  const colours = parts.map(({ category }, i) => cssColour(mix(tab.manifest.categories[category].colour,
    colourNumber(theme.panel), parts[i - 1]?.category === category ? 0.5 : 0)));
  return whole > 0 && el('section.panel.whole', el('h2', 'Where the footprint went'),
    el('div.stacked', ...parts.map((part, i) => part.size > 0 &&
      Object.assign(styled(el('i'), { flex: `${part.size / whole * 100} 0 2px`, background: colours[i] }), { title: part.title }))),
    el('div.bar.parts', ...parts.map((part, i) => el('span', swatch(colours[i]), `${part.title} `,
      el('b', estimateText(part.size, part.margin)), el('span.dim', ` ${shareText(part.size, whole)}`)))));
}

/** @param {import('./tab.js').Tab} tab @param {Detail} detail */
function categoryPanel(tab, { categories }) {
  const byUse = categories.every((sum) => isKnown(sum.resident));
  const amounts = categories.map((sum) => (byUse ? sum.resident : sum.size) ?? NaN);
  return categories.length > 0 && el('section.panel', el('h2', `${byUse ? 'Resident' : 'Virtual'} memory by category`),
    ...categories.map((sum, i) => el('div.item',
      el('span.clip', tab.manifest.categories[sum.category].name,
        el('small', `${sizeText(sum.dirty)} dirty · ${sizeText(sum.swapped)} swapped · ${sizeText(sum.size)} virtual`)),
      el('span', sizeText(amounts[i])),
      meter(amounts[i] / Math.max(...amounts.filter(isKnown)), tab.categoryColour(sum.category)))));
}

/** @param {Detail} detail */
function processPanel({ processes }) {
  const sorted = [...processes].sort((a, b) => (b.footprint ?? -1) - (a.footprint ?? -1));
  return processes.length > 1 && el('section.panel', el('h2', 'Footprint by process'), ...sorted.map((process) =>
    el('div.item', el('span.clip', process.name ?? '?', el('small', `${process.role ? `${process.role}, ` : ''}pid ${process.pid ?? '?'}`)),
      el('span', sizeText(process.footprint)), meter((process.footprint ?? 0) / (sorted[0].footprint ?? 0), theme.accent))));
}

/** @param {Detail} detail */
function missingPanel({ missing }) {
  return missing.length > 0 && el('section.panel.whole', el('h2', 'Missing'), ...missing.map(({ what, why, hint }) =>
    el('p', el('b.notice', `${what ?? '?'}: `), why ?? 'no reason given', hint && el('span.dim', ` · ${hint}`))));
}

/** @param {import('./tab.js').Tab} tab @returns {View} */
export function overviewView(tab) {
  const root = el('div.view.overview');
  const draw = () => {
    const { detail, baseDetail } = tab, notice = tab.substitutes('details', detail, baseDetail);
    const panels = [
      ...Object.values(tab.callsOfKind).map((calls) => calls &&
        el('section.panel', ...siteList(calls, 8), !notice && el('p.notice', calls.read(true).notice))),
      processPanel(detail),
    ].filter((panel) => !!panel);
    const categories = categoryPanel(tab, detail);
    if (categories) panels.splice(1, 0, categories);
    if (panels.length % 2) panels[panels.length - 1].classList.add('whole');
    fill(root, notice && el('p.notice.whole', notice), headlineFigures(detail, baseDetail),
      detail.sharing && el('p.notice.whole', detail.sharing), detail.leak_coverage && el('p.notice.whole', `Lost blocks: ${detail.leak_coverage}.`),
      footprintPanel(tab, detail), ...panels, missingPanel(detail));
  };
  return { root, draw };
}
