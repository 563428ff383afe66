// Light and dark, and colours for the canvas. A number is 0xRRGGBB.

/** The style sheet's colours, as of the last `applyTheme`. */
export const theme = { dark: false, panel: '', raised: '', line: '', text: '', dim: '', accent: '', shrank: '', font: '', mono: '' };

/** @param {boolean} dark */
export function applyTheme(dark) {
  for (const element of document.querySelectorAll('#app, #tooltip')) element.classList.toggle('dark', dark);
  const style = getComputedStyle(/** @type {Element} */ (document.getElementById('app')));
  for (const name of /** @type {const} */ (['panel', 'raised', 'line', 'text', 'dim', 'accent', 'shrank', 'mono']))
    theme[name] = style.getPropertyValue(`--${name}`).trim();
  theme.font = style.fontFamily;
  theme.dark = dark;
}

/** @param {number} colour */
export const cssColour = (colour) => `#${colour.toString(16).padStart(6, '0')}`;

/** @param {string} css such as "#12151e" */
export const colourNumber = (css) => parseInt(css.slice(1), 16);

/** @param {number} from @param {number} to @param {number} part from 0 to 1 */
export function mix(from, to, part) {
  const weight = part * 256 | 0, rest = 256 - weight;
  return ((from & 0xff00ff) * rest + (to & 0xff00ff) * weight) >>> 8 & 0xff00ff |
    ((from & 0xff00) * rest + (to & 0xff00) * weight) >>> 8 & 0xff00;
}

const SITE_COLOURS = [0xf97316, 0x8b5cf6, 0x06b6d4, 0xec4899, 0x84cc16, 0xfacc15, 0x3b82f6, 0x14b8a6, 0xf43f5e, 0xc084fc];

/** A call site keeps its colour in every view. @param {number} node of the first level of callees */
export const siteColour = (node) => SITE_COLOURS[(node + SITE_COLOURS.length - 1) % SITE_COLOURS.length];
