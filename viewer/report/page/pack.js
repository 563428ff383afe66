// Reads what viewer/report/pack.c writes.
import { remembered } from './search.js';

/** @param {Uint8Array} bytes @param {number} at @param {number} rows @param {boolean} differences */
function readColumn(bytes, at, rows, differences) {
  const column = new Float64Array(rows);
  for (let row = 0, sum = 0; row < rows; row++) {
    // The low bits stay apart until the end, or they would be rounded away from a value above 2^53.
    let byte = bytes[at++], high = 0;
    const low = byte & 127;
    for (let scale = 128; byte & 128; scale *= 128) high += ((byte = bytes[at++]) & 127) * scale;
    if (differences) {
      sum += low & 1 ? -(high / 2 + (low + 1) / 2) : high / 2 + low / 2;
      column[row] = sum >= 0 ? sum : sum === -1 ? NaN : sum + 2 ** 64;
    } else {
      column[row] = high || low ? high + (low - 1) : NaN;
    }
  }
  return column;
}

/** @param {HTMLElement} element */
export async function unpack(element) {
  const text = atob(element.textContent ?? ''), deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream('deflate'));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  /** @type {Manifest} */
  const manifest = JSON.parse(new TextDecoder().decode(bytes.subarray(Number(element.dataset.manifest))));
  /** @type {(entry: TableEntry) => Columns} */
  const table = remembered(16, (entry) => Object.fromEntries(Object.entries(entry.at).map(
    ([name, at]) => [name.replace('+', ''), readColumn(bytes, at, entry.rows, name[0] === '+')])));
  return { manifest, table };
}
