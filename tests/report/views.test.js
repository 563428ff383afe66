// Drives the report in Chromium through each view. Every test also fails on a console error or a network request.
import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { launch, open } from './browser.js';
import { client, HOSTILE, rebuild, scratch, takeSteps, target, watchAround, withFamily, withLeakd, writeLeaks, writeMassif, writeXtree } from './inputs.js';

const SIZE = /[\d.]+ [KM]?i?B/.source;
const exact = (bytes) => `${bytes.toLocaleString('en-US')} B`;
const includes = (text, ...parts) => parts.forEach((part) => assert.ok(text.includes(part), `no "${part}" in:\n${text}`));
let browser, newest;

before(async () => {
  writeMassif('massif.out');
  writeLeaks('lost.txt');
  writeXtree('xtree.ms');
  const series = withLeakd([], async (pid, load) => {
    for (const batches of [10, 100, 100]) {
      await load(batches);
      [newest] = await client('take', pid, '--name', 'leakd', '--find-leaks');
    }
    await watchAround(() => load(5), pid, '--name', 'pages', '--pages');
    await withFamily(async (parent, endChild) => {
      await client('take', parent, '--tree', '--name', 'family');
      await endChild();
      await client('take', parent, '--tree', '--name', 'family');
    });
    await client('sample', pid, '--duration', '100ms', '-o', 'cpu.vmsnap');
  });
  const sampled = withLeakd(['--sample', '64K'], async (pid, load) => {
    await load(50);
    await client('take', pid, '--name', 'sampled');
  });
  const rebuilt = takeSteps(target('two_lines'), 'rebuilt', 1).then(async () => takeSteps(await rebuild('two_lines'), 'rebuilt', 2));
  [browser] = await Promise.all([launch(), series, sampled, rebuilt, takeSteps(target('reuser'), 'reuse', 2), takeSteps(target('two_lines'), 'lines', 3),
    client('trace', '-o', 'trace.vmsnap', '--', 'true')]);
  await client('report', 'leakd', 'pages', 'sampled', 'family', 'reuse', 'lines', 'rebuilt', './massif.out', './xtree.ms', './lost.txt',
    './cpu.vmsnap', './trace.vmsnap', '-o', 'all.html');
});

after(async () => {
  await browser?.close();
  rmSync(scratch, { recursive: true });
});

function inView(tab, view, title, check, options) {
  test(`${view}: ${title}`, async () => {
    const report = await open(browser, join(scratch, 'all.html'), options);
    try {
      await report.press(tab);
      await report.press(view);
      await check(report);
    } finally {
      await report.page.close();
      assert.deepEqual(report.faults, []);
    }
  });
}

/** How many pixels of the view's canvas are near a colour or one of several, and the place of one well inside them. */
const pixels = ({ page }, colour) => page.locator('main canvas').evaluate((canvas, wanted) => {
  const { data, width } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height), found = [];
  const near = (at) => data[at * 4 + 3] > 200 && wanted.some((rgb) => [16, 8, 0].every((shift, i) => Math.abs(data[at * 4 + i] - (rgb >> shift & 255)) < 14));
  for (let at = 0; at < data.length / 4; at++) if (near(at) && near(at - 1) && near(at + 1) && near(at - width) && near(at + width)) found.push(at);
  const middle = found[found.length >> 1];
  return { count: found.length, at: [middle % width + 0.5, Math.floor(middle / width) + 0.5] };
}, [colour].flat());

async function hoverOver(report, colour) {
  const { count, at } = await pixels(report, colour);
  assert.ok(count, `nothing is ${[colour].flat().map((rgb) => `#${rgb.toString(16)}`)}`);
  return report.hover(...at);
}

async function wheel(report, x, y, amount) {
  await report.hover(x, y);
  await report.page.mouse.wheel(0, amount);
  await report.page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
  await report.drawn();
}

async function type(report, label, text) {
  await report.page.getByLabel(label).fill(text);
  await report.drawn();
}

const rows = ({ page }) => page.locator('.window .row').allInnerTexts();

inView('leakd', 'Overview', 'says where the footprint went', async (report) => {
  const text = await report.text();
  includes(text, 'live heap', 'allocator slack', 'cache_put', 'scratch_map', 'nothing points to it', `${newest.heap.blocks.toLocaleString('en-US')} blocks`);
  assert.equal(await report.page.locator('.figures .panel').nth(1).getAttribute('title'), exact(newest.heap.bytes));
  await report.keys('Home', 'b', 'End');
  assert.match(await report.text(), /TOP GROWTH\s+cache_put.*\s+\+[\d.]+ MiB/);
});

inView('massif.out', 'Overview', 'shows what is unknown and missing, and views say why they are empty', async (report) => {
  await report.keys('End');
  assert.match(await report.text(), /FOOTPRINT\s+unknown[^]*MISSING/);
  await report.keys('3');
  includes(await report.text(), 'No regions');
  await report.keys('6');
  includes(await report.text(), 'No addresses');
});

inView('family', 'Overview', 'says how shared pages count', async (report) => {
  await report.keys('Home');
  assert.match(await report.text(), /FOOTPRINT\s+.*\s+.*counting each shared page once/);
});

inView('sampled', 'Overview', 'marks estimates, with error bars, in every view', async (report) => {
  const estimate = new RegExp(`~${SIZE} ±${SIZE}`);
  assert.match(await report.text(), new RegExp(`HEAP\\s+~${SIZE}\\s+±${SIZE}.*sampled`));
  await report.keys('4');
  assert.match(await report.hover(0.5, 10), /~[\d,]+ B ±[\d,]+ B/);
  await report.keys('5');
  assert.match((await rows(report))[0], estimate);
  await report.keys('6');
  await report.press('Blocks');
  includes(await report.text(), 'only the sampled blocks');
});

inView('massif.out', 'Timeline', 'marks both peaks, gives exact values, picks, zooms and plays', async (report) => {
  includes(await report.text(), 'Recorded peak @1', 'Highest total @2');
  assert.match(await report.hover(0.98, 0.5), /@2 · 2s\s+total\s+7,400 B\s+heap\s+6,900 B\s+extra\s+500 B/);
  await report.page.locator('main canvas').click({ position: { x: 70, y: 200 }, modifiers: ['Shift'] });
  await report.press('Highest total @2');
  includes(await report.text('aside'), '+2.8 KiB', 'no stacks for @2; these are of @1');
  await wheel(report, 70, 0.5, -400);
  includes(await report.hover(0.98, 0.5), '@1', 'steady', '5.9 KiB');
  await report.keys('Home');
  includes(await report.text('.where'), '@0');
  await report.press('Play');
  await report.page.locator('.where', { hasText: '@2' }).waitFor();
  await report.page.getByRole('button', { name: 'Play' }).waitFor();
});

inView('leakd', 'Regions', 'draws bands, and filters and sorts its table', async (report) => {
  const reds = [0xef4444, 0xf15a5a, 0xf37171]; // neighbours take turns, so a band's shade depends on how many come before it
  assert.match(await hoverOver(report, reds), /stack[^]*range\s+0x[0-9a-f]+–0x[^]*lives\s+@0.* to @2/);
  const [largest] = await client('regions', 'leakd', '--largest');
  includes((await rows(report))[0], `0x${BigInt(largest.start).toString(16)}`);
  await report.press(/^Address( [↑↓])?$/);
  const addresses = (await rows(report)).map((row) => BigInt(row.split(/\s/)[0]));
  assert.ok(addresses.length > 10 && addresses.every((address, i) => !i || addresses[i - 1] < address));
  await report.press(/^Address [↑↓]$/);
  includes((await rows(report))[0], `0x${BigInt((await client('regions', 'leakd')).at(-1).start).toString(16)}`);
  const stack = await pixels(report, reds);
  await wheel(report, ...stack.at, -400);
  assert.ok((await pixels(report, reds)).count > stack.count * 1.5);
  await report.press('stack');
  assert.equal((await pixels(report, reds)).count, 0);
});

inView('family', 'Regions', 'shows each process of a tree, here and on the map', async (report) => {
  const list = report.page.getByLabel('Process'), names = async () => (await rows(report)).join();
  await report.keys('Home');
  includes(await report.text(), 'One of 2 processes');
  await report.press(/^Address( [↑↓])?$/);
  assert.doesNotMatch(await names(), /\bcat\b/);
  await list.selectOption({ index: 1 });
  await report.drawn();
  await report.press(/^Address( [↑↓])?$/);
  assert.match(await names(), /\bcat\b/);
  await report.keys('6');
  assert.match(await list.inputValue(), /^cat · pid \d+/);
  assert.match(await hoverOver(report, 0x3b82f6), /region.*\s+.*r-x/);
  await report.keys('End');
  includes(await report.text(), 'This process is not in @1');
  assert.equal((await pixels(report, 0x3b82f6)).count, 0);
  await report.keys('3');
  assert.equal(await names(), '');
});

inView('massif.out', 'Atlas', 'zooms, searches and inverts, and a name stays text', async (report) => {
  includes(await report.hover(0.3, 100), HOSTILE, '6,000 B · 85.7%');
  assert.equal(await report.page.locator('img').count(), 0);
  await report.page.mouse.click(...await report.place(0.95, 100));
  await report.drawn();
  assert.match(await report.text('.crumbs'), /all\s+›\s+main\s+›\s+steady/);
  includes(await report.hover(0.1, 10), 'steady');
  await report.press('all');
  await type(report, 'Search frames', 'STEAD');
  assert.equal(await report.text('.found'), '1 frame · 1000 B · 14.3%');
  includes(await hoverOver(report, 0xfacc15), 'steady');
  await report.press('Callees first');
  includes(await report.hover(0.3, 60), HOSTILE);
  includes(await report.hover(0.3, 100), 'main');
});

inView('massif.out', 'Atlas', 'compares, and keeps new and released paths', async (report) => {
  await report.keys('Home', 'b', 'ArrowRight');
  includes(await hoverOver(report, 0xef4444), HOSTILE, '+6,000 B');
  includes(await hoverOver(report, 0x3b82f6), 'released', '−3,000 B');
  includes(await report.hover(0.95, 100), 'steady', '±0 B');
  includes(await report.text('aside'), 'TOP GROWTH', '+5.9 KiB');
});

inView('leakd', 'Atlas', 'agrees with top, and shows raw mappings and CPU samples', async (report) => {
  const [largest] = await client('top', 'leakd', '--by', 'function');
  await report.press('Callees first');
  includes(await report.hover(0.3, 60), 'cache_put', exact(largest.bytes));
  await report.press('Raw mappings');
  includes(await report.hover(0.3, 60), 'scratch_map', '131,072 B');
  await report.press('cpu.vmsnap');
  assert.match(await report.hover(0.5, 60), /^thread \d+[^]*\d+ samples? · 100.0%/);
});

inView('massif.out', 'Frames', 'collapses, limits its depth, and keeps ancestors in a search', async (report) => {
  const names = async () => (await rows(report)).map((row) => /all|main|steady|script/.exec(row)[0]).join();
  assert.equal(await names(), 'all,main,script,steady');
  await report.press('Collapse all');
  assert.equal(await names(), 'all,main');
  await report.page.locator('.window .row').nth(1).click();
  await report.drawn();
  assert.equal(await names(), 'all,main,script,steady');
  await type(report, 'Depth', '1');
  assert.equal(await names(), 'all,main');
  await type(report, 'Depth', '');
  await type(report, 'Search frames', 'steady');
  assert.equal(await names(), 'all,main,steady');
});

const siteOf = ({ frames: [frame] }) => `${frame.function} ${basename(frame.file)}:${frame.line}`;

/** The first level of Frames with callees first, which must be the call sites of `top`, each with its bytes. */
async function assertSitesOfTop(report, snap) {
  const sums = new Map(), shown = new Map();
  for (const row of await client('top', snap, '--limit', '0')) sums.set(siteOf(row), (sums.get(siteOf(row)) ?? 0) + row.bytes);
  await report.press('Callees first');
  await report.press('Collapse all');
  for (const row of (await report.page.locator('.window .row').all()).slice(1)) {
    await row.hover();
    const [, name, place, bytes] = /(.*)\s+(.*)\s+inclusive\s+([\d,]+) B/.exec(await report.text('#tooltip'));
    shown.set(`${name} ${place}`, Number(bytes.replaceAll(',', '')));
  }
  assert.deepEqual(shown, sums);
}

inView('lines', 'Frames', 'names the lines that top and growth name, or merges them by function', async (report) => {
  await assertSitesOfTop(report, 'lines');
  await report.press('Functions');
  assert.match((await rows(report)).join(), /4\.3 MiB[^,]*store two_lines\.c,[^,]*main two_lines\.c,[^]*request two_lines\.c:\d+,/);
  await report.press('Lines');
  await report.keys('Home', 'b', 'End', '1');
  const [grown] = await client('growth', 'lines');
  assert.match(await report.text(), new RegExp(`TOP GROWTH\\s+${siteOf(grown).replace(' ', '\\s*')}\\s+\\+197\\.3 KiB\\s+RESIDENT`));
});

inView('rebuilt', 'Overview', 'takes no line that has moved for growth', async (report) => {
  await report.keys('Home', 'b', 'ArrowRight');
  includes(await report.text(), 'Nothing grew', 'another build');
  await report.keys('b', 'b', 'End');
  assert.match(await report.text(), /TOP GROWTH\s+store\s*two_lines\.c:\d+\s+\+98\.6 KiB/);
  assert.doesNotMatch(await report.text(), /another build/);
});

async function assertMassifLinesAreNamed(path, page) {
  await client('report', path, '-o', page);
  const report = await open(browser, join(scratch, page));
  await report.press('Frames');
  await assertSitesOfTop(report, path);
}

test('Frames: names the lines of a massif file', () =>
  assertMassifLinesAreNamed(fileURLToPath(new URL('../fixtures/reports/massif/milliseconds.out', import.meta.url)), 'own.html'));

test('Frames: names the lines of a real massif file', { skip: !process.env.VMSNAP_SAMPLES && 'VMSNAP_SAMPLES names no folder of real output' }, () =>
  assertMassifLinesAreNamed(join(process.env.VMSNAP_SAMPLES, 'massif/msparser-time-ms.out'), 'real.html'));

inView('xtree.ms', 'Timeline', 'draws no counts as bytes, here or in any view', async (report) => {
  includes(await report.text(), 'An xtree file has no timeline');
  await report.keys('1', 'ArrowRight');
  assert.match(await report.text(), /HEAP\s+2\.0 KiB/);
  includes(await report.text('.notes'), 'currently allocated Bytes');
  await assert.rejects(client('report', './xtree.ms@1', '-o', 'counts.html'), ({ stdout, stderr }) => /xtree\.ms@0 has the same in bytes/.test(stdout + stderr));
  includes((await client('report', './xtree.ms@2', '-o', 'total.html'))[0].notes[0], 'total allocated Bytes');
});

inView('leakd', 'Atlas', 'leaves no tooltip over another snapshot, baseline, tab or view', async (report) => {
  const changes = [() => report.keys('ArrowLeft'), () => report.keys('b'), () => report.press('Callees first'), () => report.press('Play'),
    () => report.press('massif.out'), () => report.keys('5')];
  for (const [index, change] of changes.entries()) {
    await report.keys('4');
    includes(await report.hover(100 + index, 10), 'inclusive');
    await change();
    assert.ok(await report.page.locator('#tooltip').isHidden(), `it stays after ${change}`);
    if (await report.page.getByRole('button', { name: 'Pause' }).count()) await report.press('Pause');
  }
  await report.page.locator('.window .row').first().hover();
  includes(await report.text('#tooltip'), 'inclusive');
  await report.keys('Home');
  assert.ok(await report.page.locator('#tooltip').isHidden());
});

inView('massif.out', 'Timeline', 'shows a tooltip for a tap, until the snapshot changes again', async (report) => {
  await report.page.touchscreen.tap(...await report.place(0.98, 0.5));
  await report.page.locator('#tooltip', { hasText: '@2' }).waitFor();
  includes(await report.text('.where'), '@2');
  await report.keys('Home');
  assert.ok(await report.page.locator('#tooltip').isHidden());
}, { hasTouch: true });

inView('leakd', 'Address map', 'gives a raw mapping its own stack, and no region that of a block elsewhere', async (report) => {
  await report.press('Rows');
  const tooltips = await report.page.locator('main canvas').evaluate((canvas) => {
    const { left, top, width, height } = canvas.getBoundingClientRect(), found = new Set(), tooltip = document.getElementById('tooltip');
    for (let y = 0; y < height; y += 2) {
      for (let x = 0; x < width; x += 100) {
        canvas.dispatchEvent(new PointerEvent('pointermove', { clientX: left + x, clientY: top + y }));
        if (!tooltip.hidden) found.add(tooltip.textContent.replace(/^0x[0-9a-f]+/, ''));
      }
    }
    return [...found];
  });
  const mapped = tooltips.filter((text) => text.includes('raw mapping')), code = tooltips.filter((text) => text.includes('r-x'));
  assert.ok(mapped.length && code.length);
  for (const text of mapped) assert.match(text, /raw mapping65,536 B at 0x\w+?scratch_map leakd\.c:\d+/);
  for (const text of [...mapped, ...code]) assert.doesNotMatch(text, /block/);
});

inView('leakd', 'Address map', 'names what is under the cursor in each layout, and zooms around it', async (report) => {
  for (const layout of ['Rows', 'Tiles', 'Hilbert']) {
    await report.press(layout);
    assert.match(await hoverOver(report, 0x3b82f6), /^0x[0-9a-f]+\s+region.*\s+.*r-x/);
  }
  await report.press('Blocks');
  const { at } = await pixels(report, 0xf97316), address = async () => Number(/^0x\w+/.exec(await report.hover(...at))[0]);
  assert.match(await report.hover(...at), /block\s+[\d,]+ B at 0x\w+\s+cache_put leakd.c:\d+/);
  const cell = async () => parseInt(await report.text('.cell')), [before, cellBefore] = [await address(), await cell()];
  await wheel(report, ...at, -200);
  assert.equal(await cell(), cellBefore / 4);
  assert.ok(Math.abs(await address() - before) <= cellBefore, 'the address under the cursor stays');
  await report.press('Fit');
  await report.keys('b', 'Home');
  includes(await report.text('.legend'), 'freed since the baseline');
  assert.ok((await pixels(report, 0x3b82f6)).count > (await pixels(report, 0xf97316)).count, 'most blocks are missing from the first');
});

inView('reuse', 'Address map', 'shows a block in the place of a freed one as new', async (report) => {
  await report.press('Blocks');
  await report.keys('Home', 'b', 'End');
  assert.equal(await report.text('.notice'), '');
  includes(await hoverOver(report, 0xfde047), '70,000 B');
  const [fresh, freed, kept] = await Promise.all([0xfde047, 0x3b82f6, 0xf97316].map(async (colour) => (await pixels(report, colour)).count));
  assert.ok(fresh > freed && freed > kept, `${fresh} pixels are new, ${freed} freed and ${kept} as before`);
});

inView('lost.txt', 'Address map', 'says that it has only some of the blocks', async (report) => {
  includes(await report.text(), 'only some of the blocks');
});

inView('pages', 'Address map', 'shows the state of pages', async (report) => {
  await report.press('Page state');
  assert.match(await hoverOver(report, 0x0d9488), /page\s+resident/);
  while (!(await pixels(report, 0xfde047)).count && !(await report.text('.where')).startsWith('@0')) await report.keys('ArrowLeft');
  assert.match(await hoverOver(report, 0xfde047), /page\s+resident, just changed/);
});

inView('trace.vmsnap', 'Address map', 'plays a trace', async (report) => {
  includes(await report.text('.legend'), 'read', 'write', 'fetch', 'untouched', 'released');
  assert.match(await hoverOver(report, 0x52525b), /last access\s+untouched/);
  assert.match(await hoverOver(report, 0x581c87), /last access\s+fetch, [\d,]+ accesses ago\s+by\s+\S+ ld-/);
  const fetched = (await pixels(report, 0x581c87)).count;
  await report.keys('Home');
  assert.ok((await pixels(report, 0x581c87)).count < fetched, 'less had been fetched at the start');
});

inView('leakd', 'Address map', 'zooms by a pinch', async (report) => {
  const cell = await report.text('.cell'), [x, y] = await report.place(0.5, 0.5), touch = await report.page.context().newCDPSession(report.page);
  for (const [type, apart] of [['touchStart', 40], ['touchMove', 60], ['touchMove', 90], ['touchEnd', 0]])
    await touch.send('Input.dispatchTouchEvent', { type, touchPoints: apart ? [{ x: x - apart, y, id: 0 }, { x: x + apart, y, id: 1 }] : [] });
  await report.page.waitForFunction((before) => document.querySelector('.cell').textContent !== before, cell);
}, { hasTouch: true });

inView('leakd', 'Overview', 'follows the system theme, and saves any view as a PNG', async (report) => {
  const background = () => report.page.locator('#app').evaluate((app) => getComputedStyle(app).backgroundColor);
  assert.equal(await background(), 'rgb(10, 12, 18)');
  await report.press('Light');
  assert.equal(await background(), 'rgb(244, 245, 248)');
  for (const [key, name, colour] of [['1', 'overview', 0xf97316], ['6', 'address-map', 0x3b82f6]]) {
    await report.keys(key);
    const [download] = await Promise.all([report.page.waitForEvent('download'), report.press('Save PNG')]);
    assert.equal(download.suggestedFilename(), `leakd-${name}.png`);
    const matching = await report.page.evaluate(async ([png, wanted]) => {
      const image = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0))]));
      const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
      context.drawImage(image, 0, 0);
      const { data } = context.getImageData(0, 0, image.width, image.height);
      let count = 0;
      for (let i = 0; i < data.length; i += 4) count += (data[i] << 16 | data[i + 1] << 8 | data[i + 2]) === wanted;
      return count;
    }, [readFileSync(await download.path(), 'base64'), colour]);
    assert.ok(matching > 5000, `${name} has ${matching} pixels of its colour`);
  }
}, { colorScheme: 'dark' });

test('a file that was cut short says so', async () => {
  const html = readFileSync(join(scratch, 'all.html'), 'utf8');
  writeFileSync(join(scratch, 'cut.html'), html.slice(0, -2000));
  const report = await open(browser, join(scratch, 'cut.html'));
  includes(await report.text('#app'), 'cut short or damaged');
});
