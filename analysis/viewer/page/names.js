// Takes a function's name apart, so that its own name is the last thing to be cut.
import { make } from "./elements.js";

/** In "a::b", "a.b", "a/b" or after a return type, but not in "main.js:3" or "f.<lambda> (a.py)". */
const SCOPE_END = /(?<=::|(?<!\.<\n*)[>*&] |[\w)>\]][./:])(?=[A-Za-z_~({])(?!\w+:\d)/g;
/** The end of "run /app/main.js:3:9". */
const PLACE = / \S+:\d+(:\d+)?$/;
const ARGUMENTS_START = /(?<=[\w\]>])[(<]| [(<[]/;
/** These are parts of a word, and their brackets enclose nothing. */
const OPERATOR = /\boperator ?(<=>|<<=?|>>=?|[<>]=?|->\*?|\(\)|\[\]|[-+*/%^&|~!=,]+)|[-=]>/g;
/** Matching may cost the square of a name's length, and a target chooses its names. */
const LONGEST_OUTLINE = 4096;
const LONGEST_PART = 400;
/** A lambda, a closure or a compiler's clone, which says little without the scope before it. */
const NAMELESS =
  /^(\{|operator ?\(\)|'lambda|\$_\d|(func\d+|cold|part|isra|constprop|llvm|lto_priv)(\.[\d.]+|\.func|$| ))/;
const MASKED_ARGUMENTS = /(?<=\w|_ )(<\n*>|\(\n*\)|\[\n*\])/g;
/** No name has one: profd spells it out. */
const MASK = "\n";

/**
 * A text of the same length, in which all that stands in brackets is masked.
 * @param {string} name
 */
function maskNested(name) {
  let depth = 0;
  return name
    .replace(OPERATOR, (operator) => "_".repeat(operator.length))
    .replace(/[<([{]|[>)\]}]|[^<([{>)\]}]+/g, (piece) => {
      const isOpening = "<([{".includes(piece);
      if (depth && ">)]}".includes(piece)) depth--;
      const shown = depth ? MASK.repeat(piece.length) : piece;
      if (isOpening) depth++;
      return shown;
    });
}

/**
 * "a::b<c::d>::run(e::f)" has the scopes "a::" and "b<c::d>::", its own name, and the rest "(e::f)".
 * The own name of a lambda or a clone starts with the function that it comes from.
 * @param {string} name
 */
export function splitName(name) {
  const masked = maskNested(name);
  if (masked.replaceAll(MASK, "").length > LONGEST_OUTLINE)
    return { scopes: [], own: name, rest: "" };
  const offset = masked.indexOf("+0x");
  const outline = masked.replace(PLACE, "");
  const starts =
    offset > 0 ? [0, offset] : [0, ...[...outline.matchAll(SCOPE_END)].map(({ index }) => index)];
  const last = starts[starts.length - 1];
  const length = outline.slice(last).search(ARGUMENTS_START);
  const end = length > 0 ? last + length : outline.length;
  while (starts.length > 1 && NAMELESS.test(name.slice(starts[starts.length - 1]))) starts.pop();
  return {
    scopes: starts.slice(1).map((next, i) => name.slice(starts[i], next)),
    own: name.slice(starts[starts.length - 1], end),
    rest: name.slice(end),
  };
}

/**
 * @param {string} text
 * @param {(enclosed: string, start: number) => string} replace Gets each list of arguments, with
 * its brackets.
 */
export function replaceArguments(text, replace) {
  let kept = "";
  let next = 0;
  for (const { index, 0: masked } of maskNested(text).matchAll(MASKED_ARGUMENTS)) {
    kept +=
      text.slice(next, index) + replace(text.slice(index, (next = index + masked.length)), index);
  }
  return kept + text.slice(next);
}

/** @param {string} text */
function withoutArguments(text) {
  return replaceArguments(text, () => "");
}

/**
 * An element that is one line, and cuts a name's start first and its own name last.
 * @param {import("./tree.js").Tree} tree
 * @param {number} fn
 */
export function makeName(tree, fn) {
  const { scopes, own, rest } = splitName(tree.shortName(fn));
  const keepEnd = (/** @type {string} */ className, /** @type {string} */ text) =>
    text && make("span", className, make("bdi", "", text.slice(-LONGEST_PART)));
  const element = make(
    "span",
    "parted",
    keepEnd("scopes", scopes.join("")),
    make("span", "own", own.slice(0, LONGEST_PART)),
    keepEnd("rest", rest),
  );
  element.title = tree.name(fn);
  return element;
}

/**
 * Shortens a name to `room`. The scopes' arguments go first, then the scopes, then the rest.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
export function fitName(pen, name, room) {
  const fits = (/** @type {string} */ text) =>
    text.length < room / 2 && pen.measureText(text).width <= room;
  if (fits(name)) return name;
  const parts = splitName(name);
  const scopes = parts.scopes.map(withoutArguments);
  const own = withoutArguments(parts.own);
  // What follows the name is there to tell it from its namesakes, so it stays while it can.
  for (const rest of [parts.rest, ""]) {
    for (let first = 0; first <= scopes.length; first++) {
      const text = (first ? "…" : "") + scopes.slice(first).join("") + own + rest;
      if (fits(text)) return text;
    }
  }
  const short = own.slice(0, room);
  let length = Math.floor((short.length * room) / pen.measureText(short).width);
  while (length > 1 && !fits(`${short.slice(0, length)}…`)) length--;
  return length > 1 ? `${short.slice(0, length)}…` : "";
}
