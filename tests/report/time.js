// time.js REPORT: prints the CPU seconds that all of Chromium takes to open it. Then, as CPU milliseconds of the page's
// thread with layout and painting, the slowest redraw and the slowest first drawing of a view; and which redraw that was.
import { launch, open } from './browser.js';

const browser = await launch(), system = await browser.newBrowserCDPSession();
const browserSeconds = async () => (await system.send('SystemInfo.getProcessInfo')).processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
await browser.newPage();
const launched = await browserSeconds(), report = await open(browser, process.argv[2]), opening = await browserSeconds() - launched;

const { page } = report, devtools = await page.context().newCDPSession(page);
await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
const cpuMs = async () => (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'ThreadTime').value * 1000;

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
console.log(opening.toFixed(2), slowest.toFixed(1), Math.max(...firsts).toFixed(0), step);
