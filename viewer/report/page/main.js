// The frame around the views: tabs, keys, the theme, and when to draw.
import { atlasView } from './atlas.js';
import { button, choice, el, fill } from './dom.js';
import { framesView } from './frames.js';
import { mapView } from './map.js';
import { overviewView } from './overview.js';
import { unpack } from './pack.js';
import { savePicture } from './picture.js';
import { regionsView } from './regions.js';
import { makeScrubber } from './scrubber.js';
import { remembered } from './search.js';
import { ofOneProcess } from './space.js';
import { Tab } from './tab.js';
import { applyTheme, theme } from './theme.js';
import { timelineView } from './timeline.js';
import { hideTooltip } from './tooltip.js';

/** @type {[string, (tab: Tab) => View][]} */
const VIEWS = [['Overview', overviewView], ['Timeline', timelineView], ['Regions', (tab) => ofOneProcess(tab, regionsView)],
  ['Atlas', atlasView], ['Frames', framesView], ['Address map', (tab) => ofOneProcess(tab, mapView)]];

/** @param {Tab} tab */
function subtitle(tab) {
  const { process, processes, host, time } = tab.detail;
  return [process.pid !== null && `pid ${process.pid}`, processes.length > 1 && `and ${processes.length - 1} more`, host,
    time?.replace('T', ' ').replace(/\.\d+Z$/, ' UTC'), tab.manifest.snap].filter(Boolean).join(' · ');
}

/** @param {HTMLElement} app @param {Awaited<ReturnType<typeof unpack>>[]} packs */
function run(app, packs) {
  let waiting = false;
  const changed = () => {
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
    app.setAttribute('aria-busy', 'true');
  };
  const pages = packs.map((pack) => {
    const tab = new Tab(pack, changed), view = remembered(VIEWS.length, (/** @type {number} */ index) => VIEWS[index][1](tab));
    return { tab, view, scrubber: makeScrubber(tab), shown: tab.manifest.accesses ? 5 : tab.kind === 'samples' ? 3 : 0 };
  });
  let page = pages[0];
  const setTheme = (/** @type {boolean} */ dark) => { applyTheme(dark); changed(); };
  const show = (/** @type {number} */ index) => { page.shown = index; changed(); };
  const tabs = choice(pages.map((item) => [item, item.tab.manifest.snap.replace(/.*\//, '')]), () => page,
    (item) => { page.scrubber.stop(); page = item; });
  const views = choice(VIEWS.map(([name], index) => [index, name]), () => page.shown, show, 'nav');
  const title = el('h1.clip'), about = el('span.dim.clip'), notes = el('p.dim.notes'), main = el('main'), foot = el('div');
  const themeButton = button('', () => setTheme(!theme.dark));
  const save = () => savePicture(app, `${title.textContent}-${VIEWS[page.shown][0]}`.toLowerCase().replace(/\W+/g, '-'));
  fill(app, el('header', el('span.brand', el('i'), 'vmsnap'), title, about, el('span.spacer'), themeButton, button('', save, 'Save PNG')),
    el('div.bar', views, el('span.spacer'), tabs), main, notes, foot);

  function draw() {
    const began = performance.now(), { tab, scrubber } = page, view = page.view(page.shown);
    waiting = false;
    // Its figures are those of the picture that is being replaced.
    hideTooltip();
    views.sync();
    fill(title, tab.detail.process.name ?? tab.manifest.snap);
    fill(about, subtitle(tab));
    fill(themeButton, theme.dark ? 'Light' : 'Dark');
    fill(notes, tab.manifest.notes.length > 0 && `In this report, ${tab.manifest.notes.join('; ')}.`);
    document.title = `${title.textContent} · vmsnap`;
    if (main.firstChild !== view.root) fill(main, view.root);
    if (foot.firstChild !== scrubber.root) fill(foot, scrubber.root).hidden = scrubber.root.hidden;
    scrubber.draw();
    view.draw();
    app.setAttribute('aria-busy', `${waiting}`);
    performance.clearMeasures('redraw');
    performance.measure('redraw', { start: began });
  }

  addEventListener('keydown', (event) => {
    const { tab, scrubber } = page, { key, target } = event, stride = event.shiftKey ? 10 : 1;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement || event.ctrlKey || event.metaKey || event.altKey) return;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => tab.pick(tab.point - stride), ArrowRight: () => tab.pick(tab.point + stride),
      Home: () => tab.pick(0), End: () => tab.pick(tab.count), p: scrubber.toggle, b: scrubber.toggleBaseline,
      '/': () => main.querySelector('input')?.focus(),
    };
    const action = VIEWS[Number(key) - 1] ? () => show(Number(key) - 1) : actions[key];
    if (action) event.preventDefault();
    action?.();
  });
  addEventListener('resize', changed);
  const prefersDark = matchMedia('(prefers-color-scheme: dark)');
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  setTheme(prefersDark.matches);
}

export async function start() {
  const app = /** @type {HTMLElement} */ (document.getElementById('app'));
  /** @type {NodeListOf<HTMLElement>} */
  const elements = document.querySelectorAll('script[type="application/x-vmsnap"]');
  try {
    if (!elements.length) throw new Error('it has no data');
    run(app, await Promise.all([...elements].map(unpack)));
  } catch (error) {
    fill(app, el('p.empty', el('b', 'This report cannot be opened'),
      `The file is cut short or damaged, or the browser is older than Chrome 103, Firefox 113 or Safari 16.4 (${error}).`));
  }
}
