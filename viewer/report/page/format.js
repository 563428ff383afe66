// Figures as vmclient prints them. Unknown is "?".

/** @param {Figure} value @returns {value is number} */
export const isKnown = (value) => value !== null && !Number.isNaN(value);

const grouped = new Intl.NumberFormat('en-US');

/** @param {Figure} value */
export const countText = (value) => isKnown(value) ? grouped.format(value) : '?';

/** @param {Figure} value @param {string} noun */
export const quantityText = (value, noun) => `${countText(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @param {Figure} bytes */
export function sizeText(bytes) {
  if (!isKnown(bytes)) return '?';
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let power = 1;
  while (Math.round(bytes / 1024 ** power * 10) >= 10240) power++;
  return `${(bytes / 1024 ** power).toFixed(1)} ${'KMGTPE'[power - 1]}iB`;
}

/** @param {Figure} bytes */
export const exactText = (bytes) => isKnown(bytes) ? `${countText(bytes)} B` : '?';

/** @param {Figure} value @param {Figure} margin half of the 95% interval, if it is an estimate */
export const estimateText = (value, margin, text = sizeText) =>
  margin ? `~${text(value)} ±${text(Math.round(margin))}` : text(value);

/** @param {number} change @param {Figure} margin */
export function changeText(change, margin = 0, text = sizeText) {
  if (!isKnown(change)) return '?';
  const sign = change > 0 ? '+' : change < 0 ? '−' : '±';
  return margin ? `~${sign}${text(Math.abs(change))} ±${text(Math.round(margin))}` : sign + text(Math.abs(change));
}

/** The class that colours a change. @param {number} change */
export const changeClass = (change) => change > 0 ? 'grew' : change < 0 ? 'shrank' : 'dim';

/** @param {number} part @param {number} whole */
export const shareText = (part, whole) => whole ? `${(part / whole * 100).toFixed(1)}%` : '';

/** @param {number} address */
export const addressText = (address) => isKnown(address) ? `0x${Math.floor(address).toString(16)}` : '?';

/** @param {number} seconds */
function durationText(seconds) {
  if (seconds && seconds < 1) return `${+(seconds * 1000).toPrecision(3)}ms`;
  if (seconds < 59.95) return `${+seconds.toFixed(2)}s`;
  const whole = Math.round(seconds), two = (/** @type {number} */ n) => `${Math.floor(n)}`.padStart(2, '0');
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${two(whole % 3600 / 60)}m`;
}

/** A place on a series' clock. @param {number} position @param {string} unit */
export function positionText(position, unit) {
  if (unit === '#') return `#${Math.round(position)}`;
  if (unit === 's' || unit === 'ms') return durationText(unit === 's' ? position : position / 1000);
  if (unit === 'B') return sizeText(position);
  let step = 0;
  for (; position >= 999.5 && step < 5; step++) position /= 1000;
  return `${+position.toPrecision(3)}${['', 'k', 'M', 'G', 'T', 'P'][step]} ${unit === 'i' ? 'instr' : unit}`;
}

/** A round step, of which at most `most` cover the range. @param {number} range @param {number} most @param {number} base 1000 or 1024 */
export function roundStep(range, most, base) {
  const least = range / most || 1, unit = base ** Math.floor(Math.log(least) / Math.log(base));
  return ([1, 2, 5, 10, 20, 50, 100, 200, 500].find((step) => step * unit >= least) ?? base) * unit;
}
