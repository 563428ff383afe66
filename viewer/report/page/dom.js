// Small makers of elements. Text only ever becomes text nodes, never markup.

/**
 * @param {string} selector such as "div.bar.dim"
 * @param {Child[]} children
 */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.className = classes.join(' ');
  return fill(element, ...children);
}

/** @param {HTMLElement} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child ? [child] : []));
  return element;
}

/** @param {HTMLElement} element @param {Partial<CSSStyleDeclaration>} style */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** @param {string} selector @param {() => void} action @param {Child[]} children */
export function button(selector, action, ...children) {
  const element = /** @type {HTMLButtonElement} */ (el(`button${selector}`, ...children));
  element.onclick = action;
  return element;
}

/** @param {string} type @param {string} label @param {(value: string) => void} changed */
export function field(type, label, changed) {
  const input = Object.assign(document.createElement('input'), { type, placeholder: label, min: '0' });
  input.setAttribute('aria-label', label);
  input.oninput = () => changed(input.value);
  return input;
}

/**
 * A row of buttons of which one is pressed. `sync` shows a change that was made elsewhere.
 * @template T
 * @param {[T, string][]} options @param {() => T} get @param {(value: T) => void} set
 */
export function choice(options, get, set, tag = 'div') {
  const buttons = options.map(([value, title]) => button('', () => { set(value); sync(); }, title));
  const sync = () => buttons.forEach((item, i) => item.setAttribute('aria-pressed', `${options[i][0] === get()}`));
  sync();
  return Object.assign(el(`${tag}.choice`, ...buttons), { sync, hidden: options.length < 2 });
}

/** A legend entry that switches something off and on. @param {string} title @param {string} colour @param {(on: boolean) => void} set */
export function chip(title, colour, set) {
  let on = true;
  const element = button('.chip', () => {
    element.setAttribute('aria-pressed', `${on = !on}`);
    set(on);
  }, swatch(colour), title);
  element.setAttribute('aria-pressed', 'true');
  return element;
}

/** @param {string} background */
export const swatch = (background) => styled(el('i.swatch'), { background });

/** @param {number} part from 0 to 1 @param {string} background */
export const meter = (part, background) =>
  el('div.meter', styled(el('i'), { width: `${Math.min(part || 0, 1) * 100}%`, background }));

/** @param {Child} name @param {Child} value */
export const pair = (name, value) => el('div.pair', el('span', name), el('span', value));

/** A view that has nothing to show, and says why. @param {string} title @param {string} text @returns {View} */
export const emptyView = (title, text) =>
  ({ root: el('div.view', el('div.panel.main', el('p.empty', el('b', title), text))), draw() {} });
