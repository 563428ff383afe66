/** The first index below `count` at which `isPast` holds, given that it then goes on holding; else `count`. @param {number} count @param {(index: number) => boolean} isPast */
export function firstWhere(count, isPast) {
  let low = 0, high = count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The index of the nearest of some rising values. @param {ArrayLike<number>} values @param {number} value */
export function nearestIndex(values, value) {
  const after = Math.min(firstWhere(values.length, (i) => values[i] >= value), values.length - 1);
  return after > 0 && value - values[after - 1] < values[after] - value ? after - 1 : after;
}

/** The row of sorted ranges that holds the address, or -1. @param {Columns} ranges @param {number} address */
export function rangeAt({ start, size }, address) {
  const row = firstWhere(start.length, (i) => !(start[i] <= address)) - 1;
  return row >= 0 && address < start[row] + size[row] ? row : -1;
}

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/**
 * Remembers the last few results of a function, so that playing a long series takes bounded memory.
 * @template K, V
 * @param {number} most @param {(key: K) => V} make @returns {(key: K) => V}
 */
export function remembered(most, make) {
  /** @type {Map<K, V>} */
  const kept = new Map();
  return (key) => {
    const value = kept.get(key) ?? make(key);
    kept.delete(key);
    kept.set(key, value);
    if (kept.size > most) kept.delete(/** @type {K} */ (kept.keys().next().value));
    return value;
  };
}
