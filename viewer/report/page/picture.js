// Saves what is on the page as a PNG. The browser draws the elements, by way of an SVG, and the canvases go on top.

/** @param {HTMLElement} app @param {string} name */
export async function savePicture(app, name) {
  const overview = app.querySelector('.overview'), density = Math.max(2, devicePixelRatio);
  const width = app.clientWidth, height = app.clientHeight + (overview ? overview.scrollHeight - overview.clientHeight : 0);
  const copy = /** @type {HTMLElement} */ (app.cloneNode(true));
  copy.style.height = `${height}px`;
  for (const input of copy.querySelectorAll('input')) input.setAttribute('value', input.value);
  copy.append(...[...document.querySelectorAll('style')].map((style) => style.cloneNode(true)));
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">` +
    `<foreignObject width="100%" height="100%">${new XMLSerializer().serializeToString(copy)}</foreignObject></svg>`;
  // XML has no place for control characters, which a name may have.
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg.replace(/[^\t\n -\ufffd]/g, '\ufffd'))}` });
  await image.decode();

  const picture = Object.assign(document.createElement('canvas'), { width: width * density, height: height * density });
  const context = /** @type {CanvasRenderingContext2D} */ (picture.getContext('2d'));
  context.scale(density, density);
  context.drawImage(image, 0, 0, width, height);
  for (const canvas of app.querySelectorAll('canvas')) {
    const box = canvas.getBoundingClientRect(), lowered = canvas.closest('footer') ? height - app.clientHeight : 0;
    if (box.width) context.drawImage(canvas, box.left, box.top + lowered, box.width, box.height);
  }
  Object.assign(document.createElement('a'), { href: picture.toDataURL('image/png'), download: `${name}.png` }).click();
}
