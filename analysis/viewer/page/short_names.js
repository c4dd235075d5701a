// Long names without their long lists of arguments, as in "std::map<…>::find". Where two would then
// read the same, the words at which they part are kept: "std::map<…Order…>::find".
import { replaceArguments } from "./names.js";

const LONGEST_WHOLE_NAME = 60;
const LONGEST_WHOLE_ARGUMENTS = 32;
const LONGEST_KEPT_WORD = 40;
/** Only names that start alike are compared, and only when one of them is shown. */
const SHARED_START = 64;

/**
 * @param {string} name
 * @param {number[]} partings Places in `name`, in order, whose words must stay.
 */
function abridge(name, partings) {
  return replaceArguments(name, (enclosed, start) => {
    if (enclosed.length <= LONGEST_WHOLE_ARGUMENTS) return enclosed;
    const words = partings
      .filter((at) => start < at && at < start + enclosed.length)
      .map((at) => wordAt(name, at));
    return [enclosed[0], ...new Set(words), enclosed.at(-1)].join("…");
  });
}

/**
 * The word around a place, or else the sign that stands there.
 * @param {string} name
 * @param {number} at
 */
function wordAt(name, at) {
  const before = /\w*$/.exec(name.slice(Math.max(at - LONGEST_KEPT_WORD, 0), at))?.[0];
  const after = /^\w*/.exec(name.slice(at, at + LONGEST_KEPT_WORD))?.[0];
  return `${before}${after}` || name[at];
}

/**
 * @param {string} a
 * @param {string} b
 */
function sharedStart(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** @param {string} name */
function startOf(name) {
  return name.slice(0, SHARED_START).split(/[<([]/)[0];
}

/**
 * @param {Iterable<string>} names
 * @param {(name: string) => string} keyOf
 */
function groupNames(names, keyOf) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const name of names) {
    const key = keyOf(name);
    if (!groups.get(key)?.push(name)) groups.set(key, [name]);
  }
  return groups;
}

/**
 * Of sorted names that would read the same: for each, the places at which it parts from the others.
 * @param {string[]} names
 */
function findPartings(names) {
  const shared = names.slice(1).map((name, i) => sharedStart(names[i], name));
  // Going away from a name, another parts from it where the shared start is shortest so far.
  const sweep = (/** @type {number[]} */ lengths) => {
    const places = [/** @type {number[]} */ ([])];
    for (const length of lengths)
      places.push([...places[places.length - 1].filter((at) => at < length), length]);
    return places;
  };
  const later = sweep([...shared].reverse()).reverse();
  return sweep(shared).map((earlier, i) => [...earlier, ...later[i]].sort((a, b) => a - b));
}

export class ShortNames {
  /** @type {Map<string, string>} */
  #known = new Map();

  /** @param {string[]} names All that may be asked for. */
  constructor(names) {
    const long = names.filter((name) => name.length > LONGEST_WHOLE_NAME);
    this.byStart = groupNames(new Set(long), startOf);
  }

  /** @param {string} name */
  of(name) {
    if (name.length > LONGEST_WHOLE_NAME && !this.#known.has(name)) {
      const similar = this.byStart.get(startOf(name)) ?? [];
      for (const alike of groupNames(similar, (each) => abridge(each, [])).values()) {
        findPartings(alike.sort()).forEach((partings, i) =>
          this.#known.set(alike[i], abridge(alike[i], partings)),
        );
      }
    }
    return this.#known.get(name) ?? name;
  }
}
