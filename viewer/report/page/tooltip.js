import { el, fill } from './dom.js';

const tooltipElement = () => /** @type {HTMLElement} */ (document.getElementById('tooltip'));

export function hideTooltip() { tooltipElement().hidden = true; }

/** @param {MouseEvent} event @param {Child[] | null} content its title, then its lines */
export function showTooltip(event, content) {
  const tooltip = tooltipElement();
  tooltip.hidden = !content;
  if (!content) return;
  fill(tooltip, el('b', content[0]), ...content.slice(1));
  tooltip.style.left = tooltip.style.top = '0';
  const beside = (/** @type {number} */ at, /** @type {number} */ size, /** @type {number} */ room) =>
    `${Math.max(4, at + 16 + size > room ? at - 16 - size : at + 16)}px`;
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = beside(event.clientX, offsetWidth, innerWidth);
  tooltip.style.top = beside(event.clientY, offsetHeight, innerHeight);
}
