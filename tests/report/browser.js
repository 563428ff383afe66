// Opens a report in headless Chromium, and keeps what it must never do: log an error, or ask the network.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

export function launch() {
  const executablePath = process.env.CHROMIUM ?? process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium')).find(existsSync);
  if (!executablePath) throw new Error('chromium is not on the PATH: install it, or set CHROMIUM to a Chrome');
  return chromium.launch({
    executablePath,
    args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync',
      '--host-resolver-rules=MAP * ~NOTFOUND'],
  });
}

export async function open(browser, path, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...options });
  const url = pathToFileURL(path).href, faults = [];
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('request', (request) => request.url() === url || request.url().startsWith('data:') || faults.push(`asked for ${request.url()}`));
  const drawn = async () => {
    await page.waitForFunction(() => document.querySelector('#app[aria-busy=false], #app > .empty b'), null, { timeout: 60000 })
      .catch((error) => { throw faults.length ? new Error(faults.join('\n')) : error; });
  };
  await page.goto(url);
  await drawn();
  /** A place on the view's canvas, given as shares of its sides. */
  const place = async (x, y) => {
    const box = await page.locator('main canvas').boundingBox();
    return [box.x + (x < 1 ? x * box.width : x), box.y + (y < 1 ? y * box.height : y)];
  };
  return {
    page,
    faults,
    drawn,
    place,
    text: (selector = 'main') => page.locator(selector).first().innerText(),
    async press(name) {
      await page.getByRole('button', { name, exact: typeof name === 'string' }).first().dispatchEvent('click');
      await drawn();
    },
    async keys(...keys) {
      for (const key of keys) await page.keyboard.press(key);
      await drawn();
    },
    /** The tooltip there, or "". */
    async hover(x, y) {
      await page.mouse.move(...await place(x, y));
      return page.evaluate(() => document.getElementById('tooltip').hidden ? '' : document.getElementById('tooltip').innerText);
    },
  };
}
