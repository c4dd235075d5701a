// The selected function's callers, callees and lines.
import { make, makeFacts, part } from "./elements.js";
import { formatCount } from "./figures.js";
import { enlargeListing, makeListing } from "./source.js";
import { pickNodes } from "./sums.js";
import { makeFigureCells, makeNameCell, rankOf } from "./table.js";
import { makeWaitedOn } from "./waited_on.js";

const MOST_DETAIL_ROWS = 50;

/**
 * Groups nodes that are in the tree's order. It leaves out a node that lies below another of its
 * group, so that a recursion counts once.
 * @param {import("./scene.js").Scene} scene
 * @param {number[]} nodes
 * @param {(node: number) => number} keyOf 0 for a node that belongs nowhere.
 */
function groupNodes(scene, nodes, keyOf) {
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  for (const node of nodes) {
    const key = keyOf(node);
    if (!key || !scene.chosen.has("total", node)) continue;
    const group = groups.get(key);
    if (!group) groups.set(key, [node]);
    else if (node >= scene.tree.end[group[group.length - 1]]) group.push(node);
  }
  return [...groups]
    .map(([key, members]) => ({ key, pick: pickNodes("total", members) }))
    .map((group) => ({ ...group, rank: rankOf(scene, group.pick) }))
    .sort((a, b) => b.rank - a.rank);
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {string} title
 * @param {ReturnType<typeof groupNodes>} groups
 * @param {(key: number, row: HTMLTableRowElement) => void} finishRow
 */
function makeSection(scene, title, groups, finishRow) {
  if (!groups.length) return "";
  const cut =
    groups.length > MOST_DETAIL_ROWS
      ? ` (${MOST_DETAIL_ROWS} of ${formatCount(groups.length)})`
      : "";
  const head = make(
    "tr",
    "",
    make("th", "number", scene.chosen.comparison ? "Impact" : "Total"),
    make("th", "number", scene.chosen.comparison ? "Change" : ""),
    make("th", "", title + cut),
  );
  const rows = groups.slice(0, MOST_DETAIL_ROWS).map(({ key, pick }) => {
    const row = make("tr", "", ...makeFigureCells(scene, pick));
    finishRow(key, row);
    return row;
  });
  return make("table", title.toLowerCase(), make("thead", "", head), make("tbody", "", ...rows));
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {number} fn
 * @param {import("./view.js").Update} update
 * @param {HTMLElement | null} listing
 */
function makeHeading({ tree, chosen }, fn, update, listing) {
  const buttons = [false, true].map((inverted) => {
    const button = make("button", "", inverted ? "Callers" : "Callees");
    button.title = `A graph of only its ${inverted ? "callers" : "callees"}`;
    button.onclick = () => update({ focus: fn, selected: fn, inverted, zoom: "" });
    return button;
  });
  if (listing?.querySelector(".hottest")) {
    const button = make("button", "", "Source");
    button.title = "Its lines and instructions, in the whole window";
    button.onclick = () => enlargeListing(listing);
    buttons.push(button);
  }
  const self = chosen.describe((sums) => sums.functionSelf[fn]);
  const total = chosen.describe((sums) => sums.functionTotal[fn]);
  return [
    make("h2", "", make("span", "", tree.shortName(fn)), ...buttons),
    make("p", "faint", tree.describe(fn)),
    makeFacts([
      ["Self", self],
      ["Total", total],
    ]),
  ];
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {import("./colours.js").Palette} palette
 * @param {number} fn 0 for none.
 * @param {import("./view.js").Update} update
 */
export function showDetails(scene, palette, fn, update) {
  const panel = part("details");
  if (!fn) return panel.replaceChildren();
  const { functionOf, parent, end, data } = scene.tree;
  const name = scene.tree.name(fn);
  const nodes = scene.tree.nodesOf(fn);
  const calls = [];
  for (const caller of nodes) {
    for (let node = caller + 1; node < end[caller]; node = end[node]) calls.push(node);
  }
  calls.sort((a, b) => a - b);

  /** @type {(other: number, row: HTMLTableRowElement) => void} */
  const linkFunction = (other, row) => {
    row.append(makeNameCell(scene, palette, other));
    row.className = "link";
    row.tabIndex = 0;
    row.onclick = () => update({ selected: other });
    row.onkeydown = (event) => event.key !== "Enter" || row.click();
  };
  /** @type {(place: number, row: HTMLTableRowElement) => void} */
  const nameLine = (place, row) => {
    const file = data.strings[data.places.file[place]];
    const slash = file.lastIndexOf("/") + 1;
    const cell = make(
      "td",
      "name",
      `${file.slice(slash)}:${data.places.line[place] || "?"}`,
      make("span", "faint", ` ${file.slice(0, slash)}`),
    );
    cell.title = file;
    row.append(cell);
  };
  const lineOf = (/** @type {number} */ node) =>
    data.places.file[data.nodes.place[node]] ? data.nodes.place[node] : 0;

  const listing = makeListing(scene, fn);
  const hadFocus = panel.matches(":focus-within");
  panel.replaceChildren(
    ...makeHeading(scene, fn, update, listing),
    scene.chosen.recurses(fn)
      ? make(
          "p",
          "faint",
          "Recursive: a sample counts once for each caller and callee in its stack.",
        )
      : "",
    makeWaitedOn(scene, nodes),
    makeSection(
      scene,
      "Callers",
      groupNodes(scene, nodes, (node) =>
        scene.tree.isProgram(functionOf[parent[node]]) ? 0 : functionOf[parent[node]],
      ),
      linkFunction,
    ),
    makeSection(
      scene,
      "Callees",
      groupNodes(scene, calls, (node) => functionOf[node]),
      linkFunction,
    ),
    makeSection(scene, "Lines", groupNodes(scene, nodes, lineOf), nameLine),
    listing ?? "",
    scene.tree.shortName(fn) === name ? "" : make("p", "faint whole-name", name),
  );
  panel.scrollTop = 0;
  if (hadFocus) panel.querySelector("button")?.focus();
}
