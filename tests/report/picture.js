// picture.js REPORT PNG: four views of a series in one picture, for deploy/pictures/report.sh.
import { launch, open } from './browser.js';

const [width, height, gap] = [1180, 720, 14], browser = await launch();
const report = await open(browser, process.argv[2], { viewport: { width, height }, colorScheme: 'dark' }), shots = [];

async function shoot(...names) {
  for (const name of names) await report.press(name);
  shots.push(`<img src="data:image/png;base64,${(await report.page.screenshot()).toString('base64')}">`);
}

await shoot('Timeline');
await shoot('Address map', 'Call site');
await shoot('Page state');
await shoot('Light', 'Atlas');
if (report.faults.length) throw new Error(report.faults.join('\n'));

const sheet = await browser.newPage({ viewport: { width: 2 * width + gap, height: 2 * height + gap } });
await sheet.setContent(`<style>body { margin: 0; display: grid; grid-template-columns: 1fr 1fr; gap: ${gap}px } img { border-radius: 14px }</style>${shots.join('')}`);
await sheet.screenshot({ path: process.argv[3], omitBackground: true });
await browser.close();
