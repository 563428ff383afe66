// A canvas that fills its place at the screen's density, and turns mouse and touch into a few gestures.
import { el } from './dom.js';
import { clamp } from './search.js';
import { theme } from './theme.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/**
 * Places are in CSS pixels from the canvas's corner.
 * @typedef {object} Gestures
 * @property {(x: number, y: number) => Child[] | null} [hover] gives the tooltip
 * @property {(x: number, y: number, event: MouseEvent) => void} [click]
 * @property {(dx: number, dy: number, x: number) => void} [drag]
 * @property {(factor: number, x: number, y: number, event: MouseEvent) => void} [zoom] by wheel or pinch
 */

export class Surface {
  /** @param {string} label @param {Gestures} gestures */
  constructor(label, gestures) {
    this.canvas = document.createElement('canvas');
    this.canvas.setAttribute('role', 'img');
    this.canvas.setAttribute('aria-label', label);
    this.root = el('div.surface', this.canvas);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
    this.width = this.height = 0;
    this.listen(gestures);
  }

  /** Clears it for a new picture. */
  begin() {
    const { canvas, context } = this, density = devicePixelRatio;
    this.width = Math.max(1, this.root.clientWidth);
    this.height = Math.max(1, this.root.clientHeight);
    const width = Math.round(this.width * density), height = Math.round(this.height * density);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(density, 0, 0, density, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.font = `12px ${theme.font}`;
    // Any spacing turns off ligatures, which would make "0x5" a product.
    context.letterSpacing = '0.01px';
    context.textBaseline = 'middle';
    context.textAlign = 'left';
    return context;
  }

  /** The text, cut to fit. @param {string} text @param {number} room */
  fit(text, room) {
    for (let length = text.length, shown = text; length > 1; shown = `${text.slice(0, length)}…`) {
      const { width } = this.context.measureText(shown);
      if (width <= room) return shown;
      length = Math.min(length - 1, Math.floor(length * room / width));
    }
    return text.length === 1 ? text : '';
  }

  /** @param {number} x @param {string} colour @param {number} top @param {number} bottom @param {number[]} dashes */
  rule(x, colour, top, bottom, dashes = []) {
    const { context } = this;
    context.beginPath();
    context.moveTo(x, top);
    context.lineTo(x, bottom);
    context.setLineDash(dashes);
    Object.assign(context, { strokeStyle: colour, lineWidth: 1.5 }).stroke();
    context.setLineDash([]);
  }

  /** @param {Gestures} gestures */
  listen({ hover, click, drag, zoom }) {
    const { canvas } = this;
    /** @type {Map<number, {x: number, y: number}>} */
    const pressed = new Map();
    let travelled = 0, pointer = { x: 0, y: 0 };
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      pressed.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
      travelled = pressed.size > 1 ? Infinity : 0;
    };
    canvas.onpointermove = (event) => {
      const { offsetX: x, offsetY: y } = event, last = pressed.get(event.pointerId);
      pointer = { x, y };
      if (!last) return showTooltip(event, hover?.(x, y) ?? null);
      const other = [...pressed.values()].find((place) => place !== last);
      travelled += Math.hypot(x - last.x, y - last.y);
      hideTooltip();
      if (other) {
        const factor = Math.hypot(x - other.x, y - other.y) / Math.hypot(last.x - other.x, last.y - other.y);
        if (factor > 0 && factor < Infinity) zoom?.(factor, (x + other.x) / 2, (y + other.y) / 2, event);
      } else {
        drag?.(x - last.x, y - last.y, x);
      }
      Object.assign(last, { x, y });
    };
    canvas.onpointerup = (event) => {
      if (!pressed.delete(event.pointerId) || travelled > 4) return;
      const tapped = event.pointerType === 'touch' && hover ? hover(event.offsetX, event.offsetY) : null;
      hideTooltip();
      click?.(event.offsetX, event.offsetY, event);
      // A finger cannot hover, so a tap does both. This waits for the click's redraw, which hides any tooltip.
      if (tapped) requestAnimationFrame(() => showTooltip(event, tapped));
    };
    canvas.onpointercancel = (event) => pressed.delete(event.pointerId);
    canvas.onpointerleave = (event) => event.pointerType === 'touch' || hideTooltip();
    canvas.addEventListener('wheel', (event) => {
      if (!zoom) return;
      event.preventDefault();
      hideTooltip();
      // A pinch on a trackpad comes as small steps with Ctrl. Shift turns a wheel sideways.
      const pixels = (event.deltaY || (event.shiftKey ? event.deltaX : 0)) * (event.deltaMode ? 32 : 1);
      // A wheel's place is rounded, which on the map can be another cell than the one under the cursor.
      const { x, y } = Math.hypot(pointer.x - event.offsetX, pointer.y - event.offsetY) < 2 ? pointer : { x: event.offsetX, y: event.offsetY };
      zoom(2 ** clamp(-pixels / (event.ctrlKey ? 70 : 200), -1, 1), x, y, event);
    }, { passive: false });
  }
}

/** The visible part of an axis that runs from 0 to 1. Arguments are shares of that part. */
export class Extent {
  from = 0;
  size = 1;

  /** @param {number} factor @param {number} around */
  zoom(factor, around) {
    const fixed = this.valueAt(around);
    this.size = clamp(this.size / factor, 1e-7, 1);
    this.from = clamp(fixed - around * this.size, 0, 1 - this.size);
  }
  /** @param {number} by */
  pan(by) { this.from = clamp(this.from - by * this.size, 0, 1 - this.size); }
  /** @param {number} share */
  valueAt(share) { return this.from + share * this.size; }
  /** @param {number} value */
  shareOf(value) { return (value - this.from) / this.size; }
  reset() { Object.assign(this, { from: 0, size: 1 }); }
}
