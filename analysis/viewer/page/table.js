// The sortable table of functions, and the cells that it shares with the details.
import { make, makeSwatch, part } from "./elements.js";
import { formatGrowth } from "./figures.js";
import { makeName } from "./names.js";
import { agree } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./sums.js").Pick} Pick */

/** More are added as the table is scrolled. */
const ROWS_AT_ONCE = 60;

/**
 * Two cells: a share and an amount, or in a comparison the impact on the whole and the change.
 * @param {Scene} scene
 * @param {Pick} pick
 */
export function makeFigureCells({ chosen }, pick) {
  const { comparison } = chosen;
  if (comparison) {
    const change = comparison.judge(pick);
    const cells = [comparison.whole.before, change.before].map((base) =>
      make(
        "td",
        `number ${change.verdict}`,
        change.before || change.after ? formatGrowth(change.growth, base) : "",
      ),
    );
    for (const cell of cells) cell.title = comparison.describe(change);
    return cells;
  }
  const weight = pick(chosen.weights);
  const share = make("td", weight ? "number bar" : "number faint", chosen.share(weight));
  share.style.setProperty("--share", String(weight / chosen.weights.whole));
  return [share, make("td", "number faint", chosen.amount(weight))];
}

/**
 * How high a figure ranks. In a comparison, any real change is above all noise.
 * @param {Scene} scene
 * @param {Pick} pick
 */
export function rankOf({ chosen }, pick) {
  if (!chosen.comparison) return pick(chosen.weights);
  const { growth, verdict } = chosen.comparison.judge(pick);
  return verdict === "noise" ? -1 / (1 + Math.abs(growth)) : Math.abs(growth);
}

/**
 * @param {Scene} scene
 * @param {import("./colours.js").Palette} palette
 * @param {number} fn
 */
export function makeNameCell({ tree, chosen }, palette, fn) {
  const name = makeName(tree, fn);
  if (!chosen.comparison) name.prepend(makeSwatch(palette.ofFunction(fn)));
  if (tree.isInlined(fn)) name.append(make("span", "faint", " (inlined)"));
  return make("td", "name", name);
}

export class FunctionTable {
  /**
   * @param {Scene} scene
   * @param {import("./colours.js").Palette} palette
   * @param {import("./view.js").Update} update
   */
  constructor(scene, palette, update) {
    this.scene = scene;
    this.palette = palette;
    this.update = update;
    this.panel = part("table-panel");
    this.head = part("functions").children[0];
    this.body = part("functions").children[1];
    /** @type {number[]} */
    this.functions = [];
    /** The index of the function in the first row. A far selection leaves out those before it. */
    this.first = 0;
    this.#fill();

    this.panel.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.panel;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#addRows();
      if (scrollTop < clientHeight) this.#addEarlierRows();
    });
    this.panel.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) event.preventDefault();
      if (step) this.step(step);
    });
  }

  /**
   * @param {Scene} scene
   * @param {import("./colours.js").Palette} palette
   */
  show(scene, palette) {
    const isSame =
      scene.chosen === this.scene.chosen &&
      palette === this.palette &&
      agree(scene.view, this.scene.view, "search", "sort");
    this.scene = scene;
    this.palette = palette;
    if (!isSame) this.#fill();
    this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const index = this.functions.indexOf(scene.view.selected);
    if (index < 0) return;
    if (index < this.first || index >= this.#end + ROWS_AT_ONCE)
      this.#startAt(Math.max(index - ROWS_AT_ONCE, 0));
    while (this.#end < Math.min(index + 2, this.functions.length)) this.#addRows();
    const row = this.body.children[index - this.first];
    row.setAttribute("aria-selected", "true");
    row.scrollIntoView({ block: "nearest" });
  }

  /**
   * Selects the function in the next or the previous row.
   * @param {number} rows
   * @param {boolean} wraps
   */
  step(rows, wraps = false) {
    const index = this.functions.indexOf(this.scene.view.selected);
    const next = index < 0 ? 0 : index + rows;
    const selected = wraps ? this.functions.at(next % this.functions.length) : this.functions[next];
    if (selected) this.update({ selected }, true);
  }

  /** The index of the function after the last row. */
  get #end() {
    return this.first + this.body.children.length;
  }

  #fill() {
    const { scene } = this;
    const { tree, chosen, search, view } = scene;
    const isReversed = view.sort.startsWith("-");
    const key = view.sort.replace("-", "") || "self";
    this.functions = chosen.listFunctions().filter((fn) => !search || search.matches[fn]);
    const [self, total] = /** @type {const} */ (["functionSelf", "functionTotal"]).map((column) => {
      const ranks = new Float64Array(tree.functionCount);
      for (const fn of this.functions) ranks[fn] = rankOf(scene, (sums) => sums[column][fn]);
      return ranks;
    });
    const collator = new Intl.Collator();
    /** @type {Record<string, ((a: number, b: number) => number) | undefined>} */
    const orders = {
      total: (a, b) => total[b] - total[a] || self[a] - self[b],
      name: (a, b) => collator.compare(tree.name(a), tree.name(b)),
      module: (a, b) => collator.compare(tree.module(a), tree.module(b)),
    };
    const order = orders[key];
    this.functions.sort((a, b) => order?.(a, b) || self[b] - self[a] || total[b] - total[a]);
    if (isReversed) this.functions.reverse();

    this.#fillHead(key, isReversed);
    this.#startAt(0);
  }

  /** @param {number} first */
  #startAt(first) {
    this.first = first;
    this.body.replaceChildren();
    this.panel.scrollTop = 0;
    this.#addRows();
  }

  /**
   * @param {string} sortKey
   * @param {boolean} isReversed
   */
  #fillHead(sortKey, isReversed) {
    const focused = [...this.head.querySelectorAll("button")].findIndex((button) =>
      button.matches(":focus"),
    );
    const { comparison, layer } = this.scene.chosen;
    const amount = comparison
      ? "Change"
      : { time: "Time", bytes: "Bytes", count: "Count" }[layer.unit];
    const columns = [
      ["self", comparison ? "Self impact" : "Self", "number"],
      ["", amount, "number"],
      ["total", comparison ? "Total impact" : "Total", "number"],
      ["", amount, "number"],
      ["name", "Function", ""],
      ["module", "Module", "module"],
    ];
    this.head.replaceChildren(
      make(
        "tr",
        "",
        ...columns.map(([key, title, className]) => {
          if (!key) return make("th", className, title);
          const cell = make("th", className, make("button", "", title));
          cell.onclick = () =>
            this.update({ sort: key === sortKey && !isReversed ? `-${key}` : key });
          if (key === sortKey)
            cell.ariaSort = (className === "number") === isReversed ? "ascending" : "descending";
          return cell;
        }),
      ),
    );
    this.head.querySelectorAll("button")[focused]?.focus();
  }

  #addRows() {
    this.body.append(...this.#makeRows(this.#end, this.#end + ROWS_AT_ONCE));
  }

  #addEarlierRows() {
    const { scrollTop, scrollHeight } = this.panel;
    const end = this.first;
    if (!end) return;
    this.first = Math.max(end - ROWS_AT_ONCE, 0);
    this.body.prepend(...this.#makeRows(this.first, end));
    this.panel.scrollTop = scrollTop + this.panel.scrollHeight - scrollHeight;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  #makeRows(start, end) {
    const { scene } = this;
    return this.functions.slice(start, end).map((fn) => {
      const row = make(
        "tr",
        "link",
        ...makeFigureCells(scene, (sums) => sums.functionSelf[fn]),
        ...makeFigureCells(scene, (sums) => sums.functionTotal[fn]),
        makeNameCell(scene, this.palette, fn),
        make("td", "module", scene.tree.module(fn)),
      );
      row.onclick = () => this.update({ selected: fn }, true);
      row.ondblclick = () => this.update({ focus: fn, zoom: "" });
      return row;
    });
  }
}
