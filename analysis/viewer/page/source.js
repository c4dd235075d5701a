// The selected function's source text and instructions, weighed by the page's filters.
import { byId, make } from "./elements.js";
import { formatShare } from "./figures.js";

/**
 * A stack is a frame, and the stack that lies `distance` before it.
 * @typedef {object} Source
 * @property {number[]} frame By stack.
 * @property {number[]} distance By stack.
 * @property {number[]} stack By row of the layer.
 * @property {Record<string, number[] | undefined>} views The same, for each value of --frames.
 * @property {Listing[]} listings
 */

/**
 * A site's samples count for the cells that it lists, and each row shows one cell.
 * @typedef {object} Listing
 * @property {number} fn
 * @property {number[]} kind By row.
 * @property {number[]} cell By row; 0 is none.
 * @property {string[]} text By row.
 * @property {{frame: number, self: number[], total: number[]}[]} sites
 * @property {number} cellCount
 * @property {string[]} notes
 * @property {string} legend
 */

const LISTING_ROW_KINDS = ["title", "line", "instruction", "gap"];

/**
 * The weights by cell; cell 0 has the function's. Null where a row's stack is not known.
 * @param {import("./scene.js").Scene} scene
 * @param {Source} source
 * @param {Listing} listing
 */
function weighListing({ chosen, view }, source, listing) {
  const { frame, distance } = source;
  const stackOfRow = source.views[view.frames] ?? source.stack;
  const weights = new Float64Array(frame.length);
  for (let row = 0; row < chosen.layer.context.length; row++) {
    if (!chosen.admitted[chosen.layer.context[row]] || !chosen.rows.weight[row]) continue;
    if (row >= stackOfRow.length) return null;
    weights[stackOfRow[row]] += chosen.rows.weight[row];
  }
  const sites = new Map(listing.sites.map((site) => [site.frame, site]));
  const [self, total, lastStack] = [0, 1, 2].map(() => new Float64Array(listing.cellCount));
  /** By stack: the nearest of itself and its callers that ends in a site. */
  const nearest = new Uint32Array(frame.length);
  for (let stack = 1; stack < frame.length; stack++) {
    const site = sites.get(frame[stack]);
    const weight = weights[stack];
    nearest[stack] = site ? stack : nearest[stack - distance[stack]];
    if (!weight || !nearest[stack]) continue;
    total[0] += weight;
    if (site) for (const cell of new Set([0, ...site.self])) self[cell] += weight;
    for (let at = nearest[stack]; at; at = nearest[at - distance[at]]) {
      for (const cell of sites.get(frame[at])?.total ?? []) {
        if (lastStack[cell] !== stack) total[cell] += weight;
        lastStack[cell] = stack;
      }
    }
  }
  return { self, total };
}

/**
 * @param {Float64Array} weights
 * @param {number} cell
 */
function makeShareCell(weights, cell) {
  if (!cell || !weights[cell]) return make("td", "number");
  const share = make("td", "number bar", formatShare(weights[cell], weights[0]));
  share.style.setProperty("--share", String(weights[cell] / weights[0]));
  return share;
}

/**
 * @param {Listing} listing
 * @param {{self: Float64Array, total: Float64Array}} weights
 */
function makeListingRows({ kind, cell, text }, { self, total }) {
  const rows = text.map((each, row) => {
    const name = LISTING_ROW_KINDS[kind[row]];
    const cells =
      name === "title"
        ? [make("th", "number", "Self"), make("th", "number", "Total"), make("th", "", each)]
        : [makeShareCell(self, cell[row]), makeShareCell(total, cell[row]), make("td", "", each)];
    return make("tr", name, ...cells);
  });
  const weights = self[0] ? self : total;
  const weightOf = (/** @type {number} */ row) => (cell[row] ? weights[cell[row]] : 0);
  const hottest = rows.reduce((best, _, row) => (weightOf(row) > weightOf(best) ? row : best), 0);
  rows[hottest]?.classList.add("hottest");
  return rows;
}

/**
 * Null where the page has no listing of the function.
 * @param {import("./scene.js").Scene} scene
 * @param {number} fn
 */
export function makeListing(scene, fn) {
  const { source } = scene.chosen.layer;
  const listing = source?.listings.find((each) => each.fn === fn);
  const weights = source && listing && weighListing(scene, source, listing);
  if (!weights) return null;
  const rows = make("tbody", "");
  for (const row of makeListingRows(listing, weights)) rows.append(row);
  const legend = "Shares are of this function: Self with its inlined code, Total with its callees.";
  return make(
    "div",
    "source",
    ...listing.notes.map((note) => make("p", "note", note)),
    make("table", "", rows),
    make("p", "faint", listing.text.length ? `${legend} ${listing.legend}` : ""),
  );
}

/** @param {HTMLElement} listing */
export function enlargeListing(listing) {
  const dialog = byId("listing", HTMLDialogElement);
  dialog.replaceChildren(listing.cloneNode(true));
  dialog.onclose = () => dialog.replaceChildren();
  dialog.showModal();
  dialog.querySelector(".hottest")?.scrollIntoView({ block: "center" });
}
