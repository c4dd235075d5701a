// What the waits below some nodes are on.
import { make } from "./elements.js";

const MOST_WAITED_ON = 8;

/**
 * @param {import("./scene.js").Scene} scene
 * @param {number[]} nodes
 * @returns {[number, number][]} Strings and their weights, the heaviest first.
 */
function sumWaitedOn({ tree, chosen }, nodes) {
  const { layer, admitted, rows } = chosen;
  const isBelow = new Uint8Array(tree.size);
  for (const node of tree.outermostOf(nodes)) isBelow.fill(1, node, tree.end[node]);
  /** @type {Map<number, number>} */
  const sums = new Map();
  layer.context.forEach((context, row) => {
    const { waitsOn } = layer.contexts[context];
    if (waitsOn && admitted[context] && isBelow[layer.node[row]] && rows.weight[row])
      sums.set(waitsOn, (sums.get(waitsOn) ?? 0) + rows.weight[row]);
  });
  return [...sums].sort((a, b) => b[1] - a[1]);
}

/**
 * A table, or nothing. Addresses and inodes differ from run to run, so a comparison has none.
 * @param {import("./scene.js").Scene} scene
 * @param {number[]} nodes
 */
export function makeWaitedOn(scene, nodes) {
  const { tree, chosen } = scene;
  if (chosen.comparison || !chosen.layer.contexts.some(({ waitsOn }) => waitsOn)) return "";
  const sums = sumWaitedOn(scene, nodes);
  if (!sums.length) return "";
  const cut = sums.length > MOST_WAITED_ON ? ` (${MOST_WAITED_ON} of ${sums.length})` : "";
  const head = make(
    "tr",
    "",
    make("th", "number", "Total"),
    make("th", "number", ""),
    make("th", "", `${chosen.layer.metric.startsWith("syscall:") ? "File" : "Waits on"}${cut}`),
  );
  const rows = sums.slice(0, MOST_WAITED_ON).map(([text, weight]) => {
    const share = make("td", "number bar", chosen.share(weight));
    share.style.setProperty("--share", String(weight / chosen.weights.whole));
    const name = make("td", "name", tree.data.strings[text]);
    name.title = tree.data.strings[text];
    return make("tr", "", share, make("td", "number faint", chosen.amount(weight)), name);
  });
  return make("table", "waited-on", make("thead", "", head), make("tbody", "", ...rows));
}
