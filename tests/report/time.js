// time.js REPORT: prints the seconds to open it and the milliseconds of its slowest redraw, as CPU time of the page's
// thread with layout and painting; then the same for the first drawing of a view, and the step that was slowest.
import { launch, open } from './browser.js';

const browser = await launch();
const cpuMs = async () => (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'ThreadTime').value * 1000;
const report = await open(browser, process.argv[2]), { page } = report;
const devtools = await page.context().newCDPSession(page);
await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
const opening = await cpuMs();

async function time(action) {
  const before = await cpuMs();
  await action();
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  return await cpuMs() - before;
}

// By script, since Playwright's own search for a button would be counted.
const press = (name) => page.evaluate((text) => [...document.querySelectorAll('button')].find((item) => item.textContent === text)?.click(), name);
const redraws = [], firsts = [];

/** The middle one of five runs, so that a pause to collect garbage does not decide it. */
async function timeRedraw(step, action) {
  const times = [];
  for (let i = 0; i < 5; i++) times.push(await time(() => action(i)));
  redraws.push([times.sort((a, b) => a - b)[2], step]);
}

for (const steps of [['Overview'], ['Timeline'], ['Regions'], ['Atlas'], ['Callees first'], ['Frames', 'Callers first'], ['Address map'], ['Blocks'], ['Call site']]) {
  for (const step of steps) firsts.push(await time(() => press(step)));
  await timeRedraw(steps[0], () => page.keyboard.press('ArrowLeft'));
  await page.mouse.move(500, 400);
  await timeRedraw(`${steps[0]}, zooming`, (i) => page.mouse.wheel(0, i < 3 ? -200 : 200));
}
await browser.close();
if (report.faults.length) throw new Error(report.faults.join('\n'));
const [slowest, step] = redraws.sort((a, b) => b[0] - a[0])[0];
console.log((opening / 1000).toFixed(2), slowest.toFixed(1), Math.max(...firsts).toFixed(0), step);
