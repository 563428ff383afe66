// The shape of a call tree by function, from the shape by line that the report holds.

/**
 * Nodes level by level. `name` and `place` number texts, `ends` has the node of each stack, and `heaviest` the
 * heaviest node by line that each node stands for.
 * @typedef {Record<'name' | 'place' | 'children' | 'ends', ArrayLike<number>> & {heaviest?: number[]}} TreeShape
 */

/** The children of a node run from its entry to the next one's. @param {ArrayLike<number>} children */
export function firstChildren(children) {
  const first = new Uint32Array(children.length + 1).fill(1);
  for (let node = 0; node < children.length; node++) first[node + 1] = first[node] + children[node];
  return first;
}

/** A function that gives the text of a place without its line, which it adds to `texts`. @param {string[]} texts */
function fileFinder(texts) {
  /** @type {Map<string, number>} */
  const files = new Map();
  return (/** @type {number} */ place) => {
    const file = texts[place].replace(/:\d+$/, ''), known = files.get(file) ?? texts.push(file) - 1;
    files.set(file, known);
    return known;
  };
}

/** Merges siblings of one function and file. Where their lines differ, the file remains. @param {TreeShape} shape @param {string[]} texts @returns {TreeShape} */
export function mergeLines({ name, place, children, ends }, texts) {
  const first = firstChildren(children), fileOf = fileFinder(texts), merged = new Uint32Array(name.length), groups = [[0]], counts = [];
  for (const group of groups) {
    /** @type {Map<string, number>} */
    const siblings = new Map();
    for (const node of group) {
      for (let child = first[node]; child < first[node + 1]; child++) {
        const key = `${name[child]} ${fileOf(place[child])}`, into = siblings.get(key) ?? groups.push([]) - 1;
        siblings.set(key, merged[child] = into);
        groups[into].push(child);
      }
    }
    counts.push(siblings.size);
  }
  const heaviest = groups.map((group) => group[0]);
  return {
    name: heaviest.map((node) => name[node]),
    place: heaviest.map((node, i) => groups[i].every((other) => place[other] === place[node]) ? place[node] : fileOf(place[node])),
    children: counts,
    ends: Uint32Array.from(ends, (node) => merged[node]),
    heaviest,
  };
}
