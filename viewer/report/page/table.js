// A table of any length, of which only the visible rows exist.
import { el, fill } from './dom.js';
import { hideTooltip } from './tooltip.js';

const ROW_HEIGHT = 24;

export class Table {
  /** @param {(index: number) => HTMLElement} makeRow */
  constructor(makeRow) {
    this.makeRow = makeRow;
    this.count = 0;
    this.head = el('div.row.head');
    this.window = el('div.window');
    this.track = el('div', this.window);
    this.scroller = el('div.scroller', this.track);
    this.root = el('div.table', this.head, this.scroller);
    this.scroller.onscroll = () => { hideTooltip(); this.drawRows(); };
    this.scroller.tabIndex = 0;
  }

  /** @param {[string, HTMLElement][]} columns the width and the title of each @param {number} count */
  draw(columns, count) {
    this.root.style.setProperty('--columns', columns.map(([width]) => width).join(' '));
    fill(this.head, ...columns.map(([, title]) => title));
    this.count = count;
    this.track.style.height = `${count * ROW_HEIGHT}px`;
    this.drawRows();
  }

  drawRows() {
    const { clientHeight, clientWidth, offsetWidth, scrollTop } = this.scroller, fitting = Math.floor(clientHeight / ROW_HEIGHT);
    const first = Math.max(0, Math.min(Math.ceil(scrollTop / ROW_HEIGHT), this.count - fitting));
    const length = Math.min(fitting, this.count - first);
    this.head.style.marginRight = `${offsetWidth - clientWidth}px`;
    fill(this.window, ...Array.from({ length }, (_, i) => this.makeRow(first + i)));
  }
}
