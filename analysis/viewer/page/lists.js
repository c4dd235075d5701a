// The dialogs that list each thread's split of time, and the slowest spans and longest waits.
// A click on a row shows its thread and time in the graph.
import { byId, make, part } from "./elements.js";
import { formatCount, formatShare, formatWeight } from "./figures.js";
import { admitContexts, admitsThread } from "./scene.js";

const MOST_LISTED = 300;
const MOST_OUTLIERS = 15;
const SPLIT_PARTS = ["Running", "Runnable", "Waiting"];

/** @typedef {{cells: HTMLElement[], choice: Partial<import("./view.js").View>}} ListRow */
/** @typedef {{name: string, choice: string, weights: number[]}} Split */

/** @param {import("./scene.js").Scene} scene */
export function hasSplits({ chosen }) {
  return Boolean(chosen.layer.hasSplits) && !chosen.comparison;
}

/**
 * Each process and then its threads, the busiest first, under the filters of label and time.
 * @param {import("./scene.js").Scene} scene
 * @returns {Split[]}
 */
function findSplits({ tree, chosen: { layer, rows }, view }) {
  const admitted = admitContexts(tree, layer, { ...view, thread: "", state: "" });
  const { strings } = tree.data;
  /** @type {Map<string, Split>} */
  const splits = new Map();
  layer.context.forEach((context, row) => {
    const { pid, tid, process, thread, state } = layer.contexts[context];
    // Tasks have no tid.
    if (!admitted[context] || !rows.weight[row] || !tid) return;
    for (const [choice, name] of [
      [`${pid}`, `${strings[process]}, process ${pid}`],
      [`${pid}/${tid}`, `\u2003${strings[thread]}, thread ${tid}`],
    ]) {
      const split = splits.get(choice) ?? { name, choice, weights: [0, 0, 0] };
      split.weights[state === "running" ? 0 : state === "runnable" ? 1 : 2] += rows.weight[row];
      splits.set(choice, { ...split, name });
    }
  });
  const busy = (/** @type {Split} */ { weights }) => weights[0] + weights[1];
  /** @type {Map<string, Split[]>} */
  const families = new Map();
  // A process comes before its threads, since it is as busy as they are and was met first.
  for (const split of [...splits.values()].sort((a, b) => busy(b) - busy(a))) {
    const [pid] = split.choice.split("/");
    if (!families.get(pid)?.push(split)) families.set(pid, [split]);
  }
  return [...families.values()].flatMap((all) => (all.length > 2 ? all : all.slice(0, 1)));
}

/**
 * @param {Split} split
 * @returns {ListRow}
 */
function describeSplit({ name, choice, weights }) {
  const whole = weights[0] + weights[1] + weights[2];
  const cells = weights.map((weight) => {
    const cell = make("td", "figure bar", formatShare(weight, whole));
    cell.style.setProperty("--share", String(weight / whole));
    return cell;
  });
  cells.push(make("td", "figure", formatWeight(whole, "time")), make("td", "", name));
  return { cells, choice: { thread: choice } };
}

/**
 * @param {import("./data.js").Outlier} outlier
 * @param {import("./times.js").Times} times
 * @returns {ListRow}
 */
function describeOutlier({ name, start, end, pid, tid, isCut }, { clock, data: { grain } }) {
  const cells = [
    make("td", "figure", `${isCut ? ">" : ""}${formatWeight(end - start, "time")}`),
    make("td", "figure", clock.format(Math.round((start + clock.shift) / 1e6) * 1e6 - clock.shift)),
    make("td", "figure", String(tid)),
    make("td", "", name),
  ];
  const [from, to] = [Math.floor(start / grain) * grain, Math.ceil((end + 1) / grain) * grain];
  return { cells, choice: { thread: `${pid}/${tid}`, from, to, zoom: "" } };
}

/**
 * Nothing where there are no rows.
 * @param {string[]} headings All but the last are of figures.
 * @param {ListRow[]} rows
 * @param {import("./view.js").Update} update
 */
function makeList(headings, rows, update) {
  const lines = rows.map(({ cells, choice }) => {
    const line = make("tr", "link", ...cells);
    line.tabIndex = 0;
    line.onclick = () => {
      byId("list", HTMLDialogElement).close();
      update(choice);
    };
    line.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      // The button that opened the dialog gets the focus back, and must not get this key too.
      event.preventDefault();
      line.click();
    };
    return line;
  });
  const heads = headings.map((text, i) =>
    make("th", i + 1 < headings.length ? "figure" : "", text),
  );
  const table = make("table", "", make("thead", "", make("tr", "", ...heads)));
  table.append(make("tbody", "", ...lines));
  return rows.length ? [table] : [];
}

/** @param {HTMLElement[]} parts */
function openList(parts) {
  const content = parts.length ? parts : [make("p", "", "The filters leave nothing to list.")];
  part("list").replaceChildren(...content);
  byId("list", HTMLDialogElement).showModal();
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {import("./view.js").Update} update
 */
export function showSplits(scene, update) {
  const splits = findSplits(scene);
  const rows = splits.slice(0, MOST_LISTED).map(describeSplit);
  /** @type {HTMLElement[]} */
  const parts = makeList([...SPLIT_PARTS, "Time", "Process or thread"], rows, update);
  if (splits.length > rows.length)
    parts.push(make("p", "", `and ${formatCount(splits.length - rows.length)} less busy ones`));
  openList(parts);
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {import("./view.js").Update} update
 */
export function showOutliers({ times, view }, update) {
  if (!times) return;
  const list = (/** @type {string} */ title, /** @type {import("./data.js").Outlier[]} */ all) =>
    makeList(
      ["Time", "From", "Thread", title],
      all
        .filter((each) => admitsThread(view.thread.split("/")[0], each))
        .slice(0, MOST_OUTLIERS)
        .map((each) => describeOutlier(each, times)),
      update,
    );
  const { slowestSpans, longestWaits } = times.data;
  openList([...list("Slowest spans", slowestSpans), ...list("Longest waits", longestWaits)]);
}
