// All that the user has chosen, and its form in the address.

const DEFAULT_VIEW = {
  metric: "",
  /** A value of --frames; otherwise that of the export. */
  frames: "",
  program: "",
  /** "PID" or "PID/TID". */
  thread: "",
  label: "",
  state: "",
  /** Nanoseconds; the address has seconds. */
  from: -Infinity,
  to: Infinity,
  search: "",
  inverted: false,
  fold: false,
  alphabetical: false,
  byModule: false,
  /** In a comparison, the widths are those from before. */
  before: false,
  /** Numbers of functions; 0 for none. */
  focus: 0,
  selected: 0,
  /** The functions from the root to the zoomed box, joined by dots. */
  zoom: "",
  /** A column's key, after a minus if its order is reversed. */
  sort: "",
  /** "light" or "dark"; otherwise the system decides. */
  theme: "",
};

/** @typedef {typeof DEFAULT_VIEW} View */

/**
 * Changes the view. A passing change, such as a typed letter, is no step for the Back button.
 * @typedef {(changes: Partial<View>, isPassing?: boolean) => void} Update
 */

/** What chooses the samples and their stacks, but for the range of time. */
export const FILTER_KEYS = /** @type {const} */ ([
  "metric",
  "frames",
  "program",
  "thread",
  "label",
  "state",
]);

export const WHOLE_TIME = { from: -Infinity, to: Infinity };

/** @param {View} view */
export function hasRange(view) {
  return view.from > -Infinity || view.to < Infinity;
}

/** @returns {View} */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULT_VIEW).map(([key, fallback]) => {
    const text = given.get(key);
    if (text === null) return [key, fallback];
    if (typeof fallback !== "number") return [key, typeof fallback === "boolean" || text];
    const number = Math.round(parseFloat(text) * (key in WHOLE_TIME ? 1e9 : 1));
    return [key, Number.isFinite(number) ? number : fallback];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {View} view
 * @param {boolean} isPassing
 */
export function writeAddress(view, isPassing) {
  const chosen = new URLSearchParams();
  for (const [key, value] of Object.entries(view)) {
    if (value !== DEFAULT_VIEW[/** @type {keyof View} */ (key)]) {
      chosen.set(key, String(key in WHOLE_TIME ? Number(value) / 1e9 : value));
    }
  }
  if (String(chosen) === location.hash.slice(1)) return;
  history[isPassing ? "replaceState" : "pushState"](null, "", `#${chosen}`);
}
