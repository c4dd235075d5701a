// What a search means: text, a glob or a regular expression.

/** As regular expressions, "operator()", "operator||" and "[kernel]" would find far too much. */
const NAME_WITH_SIGNS = /^\[[a-z]{4}[^\]]*\]$|\(\)|\|\||\|$/i;
/** Without any of this, a star is a glob's. */
const REGULAR_SYNTAX = /[\\^$|+{]|[.\])]\*/;
/** Such a search also finds the functions whose module is that file. */
const SOURCE_FILE = /\.(py|java|kt|scala|[cm]?js|ts)$/;
const GLOB_SIGN = /\[[^\]]+\]|\\?[^\w\s]/g;

/** @param {string} text */
function escapeSigns(text) {
  return text.replace(/[^\w\s]/g, "\\$&");
}

/** @param {string} sign */
function translateGlobSign(sign) {
  if (sign === "?") return ".";
  return sign.length > 1 ? sign.replace(/^\[!/, "[^") : escapeSigns(sign);
}

/**
 * A regular expression for a whole name. Each piece between two stars is taken at its first place
 * and never tried again, so that many stars cost no more than one.
 * @param {string} glob
 */
function translateGlob(glob) {
  const [first, ...others] = glob
    .split(/(?<!\\)\*+/)
    .map((piece) => piece.replace(GLOB_SIGN, translateGlobSign));
  const last = others.length ? `.*${others.pop()}` : "";
  return `^${first}${others.map((piece, i) => `(?=(.*?${piece}))\\${i + 1}`).join("")}${last}$`;
}

/**
 * None if `source` is no regular expression, as "Vec<(" is not.
 * @param {string} source
 * @param {string} flags
 */
function compile(source, flags) {
  try {
    return [new RegExp(source, flags)];
  } catch {
    return [];
  }
}

/**
 * Flags the functions that `query` finds. A glob ignores letter case, as in `profd report
 * --callers`. The rest does unless it has a capital, which the S of "\S" is not.
 * @param {import("./tree.js").Tree} tree
 * @param {string} query
 */
export function findFunctions(tree, query) {
  const flags = /\p{Lu}/u.test(query.replace(/\\./g, "")) ? "" : "i";
  const names = tree.data.functions.name.map((_, fn) =>
    fn && !tree.isProgram(fn) ? tree.name(fn) : "",
  );
  const patterns = compile(escapeSigns(query), flags);
  const isText = NAME_WITH_SIGNS.test(query) || names.some((name) => patterns[0]?.test(name));
  const isOnlyGlob = query.includes("*") && !REGULAR_SYNTAX.test(query);
  if (/[*?]/.test(query)) patterns.push(...compile(translateGlob(query), "i"));
  if (!isText && !isOnlyGlob) patterns.push(...compile(query, flags));
  const matches = (/** @type {string} */ name) => patterns.some((pattern) => pattern.test(name));
  const isInFile = (/** @type {number} */ fn) =>
    SOURCE_FILE.test(query) &&
    (`/${tree.module(fn)}`.endsWith(`/${query}`) || (isOnlyGlob && matches(tree.module(fn))));
  return Uint8Array.from(names, (name, fn) =>
    name &&
    (matches(name) || (tree.bareName(fn) !== name && matches(tree.bareName(fn))) || isInFile(fn))
      ? 1
      : 0,
  );
}
