// The header, the toolbar, the divider and the keys that work everywhere.
import { FRAME_VIEWS } from "./data.js";
import { byId, make, makeSwatch, part } from "./elements.js";
import { formatCount } from "./figures.js";
import { hasSplits, showOutliers, showSplits } from "./lists.js";
import { MENUS, showMenus } from "./menus.js";
import { makeName } from "./names.js";
import { describePauses } from "./pauses.js";
import { pickNodes } from "./sums.js";
import { WHOLE_TIME, hasRange } from "./view.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./view.js").View} View */

const LEAST_GRAPH_HEIGHT = 220;
const TAKES_ENTER = "button, tr";

/**
 * The page's filters do not change the quality line, so it says what it is of.
 * @param {Scene} scene
 */
function describeQuality({ tree, chosen, view }) {
  const { noteCount } = tree.data;
  const side = view.before ? "before" : "after";
  const isFiltered = view.program || view.thread || view.label || view.state || hasRange(view);
  const subject = [chosen.comparison && side, isFiltered && "unfiltered"]
    .filter(Boolean)
    .join(", ");
  return (
    subject.replace(/^(.)(.*)/, (_, first, rest) => `${first.toUpperCase()}${rest}: `) +
    chosen.layer.quality +
    (noteCount ? `, ${formatCount(noteCount)} note${noteCount > 1 ? "s" : ""}` : "")
  );
}

/**
 * @param {string} id
 * @param {Node | string} content Empty to hide it.
 */
function showChip(id, content) {
  part(id).replaceChildren(content);
  part(id).hidden = !content;
}

/** @param {View} view */
export function isDark(view) {
  return view.theme ? view.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

export class Controls {
  /**
   * @param {Scene} scene
   * @param {import("./view.js").Update} update
   * @param {{zoomIn: () => void, zoomOut: () => void, stepMatch: (rows: number) => void}} actions
   */
  constructor(scene, update, actions) {
    const { data } = scene.tree;
    this.scene = scene;
    this.update = update;
    this.actions = actions;
    this.searchBox = byId("search", HTMLInputElement);
    /** @type {Scene["chosen"] | undefined} */
    this.menuChoice = undefined;
    /**
     * What the last key did to the search; null once the user has finished with it.
     * @type {"added" | "removed" | null}
     */
    this.lastEdit = null;

    document.title = `${data.target} – profd`;
    part("target").textContent = part("target").title = data.target;
    part("about").children[0].textContent = data.about;
    part("warnings").append(...data.warnings.map((text) => make("p", "", text)));
    document.body.classList.toggle("comparison", Boolean(data.comparison));
    part("sides").hidden = !data.comparison;
    part("strip").hidden = !data.hasTimes;
    part("colour").hidden = Boolean(data.comparison);
    const metrics = byId("metric", HTMLSelectElement);
    metrics.append(...data.layers.map(({ title, metric }) => new Option(title, metric)));
    metrics.hidden = data.layers.length < 2 || Boolean(data.comparison);
    const frames = byId("frames", HTMLSelectElement);
    frames.append(...[...FRAME_VIEWS].map(([value, text]) => new Option(text, value)));
    frames.hidden = !data.layers[0].views;
    frames.onchange = () => update({ frames: frames.value, zoom: "" });
    this.#listen();
    this.#letDividerMove();
  }

  /** What each key does, and the buttons that do the same. */
  get #commands() {
    const { view, tree } = this.scene;
    const change = (/** @type {Partial<View>} */ changes) => () => this.update(changes);
    const open = (/** @type {string} */ id) => () => byId(id, HTMLDialogElement).showModal();
    const drops = [
      view.zoom && { zoom: "" },
      view.search && { search: "" },
      view.focus && { focus: 0 },
      hasRange(view) && WHOLE_TIME,
    ];
    /** @type {{key?: string, button?: string, run: () => void}[]} */
    const commands = [
      { key: "i", run: change({ inverted: !view.inverted, zoom: "" }) },
      { button: "top-down", run: change({ inverted: false, zoom: "" }) },
      { button: "inverted", run: change({ inverted: true, zoom: "" }) },
      { key: "b", run: change({ before: Boolean(tree.data.comparison) && !view.before }) },
      { button: "side-before", run: change({ before: true }) },
      { button: "side-after", run: change({ before: false }) },
      { key: "r", button: "fold", run: change({ fold: !view.fold, zoom: "" }) },
      { key: "o", button: "order", run: change({ alphabetical: !view.alphabetical }) },
      { key: "c", button: "colour", run: change({ byModule: !view.byModule }) },
      { key: "t", button: "theme", run: change({ theme: isDark(view) ? "light" : "dark" }) },
      {
        key: "f",
        run: change({ focus: view.focus === view.selected ? 0 : view.selected, zoom: "" }),
      },
      { button: "focus", run: change({ focus: 0, zoom: "" }) },
      { button: "splits", run: () => showSplits(this.scene, this.update) },
      { button: "outliers", run: () => showOutliers(this.scene, this.update) },
      { button: "range", run: change(WHOLE_TIME) },
      { key: "Escape", run: change(drops.find(Boolean) || { selected: 0 }) },
      { key: "Enter", run: this.actions.zoomIn },
      { key: "Backspace", run: this.actions.zoomOut },
      { key: "n", run: () => this.#stepMatch(1) },
      { key: "N", run: () => this.#stepMatch(-1) },
      { key: "/", run: () => this.searchBox.select() },
      { key: "a", button: "quality", run: open("about") },
      { key: "?", button: "help", run: open("keys") },
    ];
    return commands;
  }

  #listen() {
    document.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLDialogElement) target.close();
      if (target instanceof HTMLButtonElement)
        this.#commands.find(({ button }) => button === target.id)?.run();
    });
    document.addEventListener("keydown", (event) => this.#onKey(event));
    for (const id of ["metric", ...Object.keys(MENUS)]) {
      const menu = byId(id, HTMLSelectElement);
      menu.onchange = () => this.update({ [id]: menu.value });
    }
    this.searchBox.oninput = () => this.#onSearchInput();
    this.searchBox.onblur = () => (this.lastEdit = null);
  }

  /** Typing a search is one step for Back. The next starts when some of it is taken away. */
  #onSearchInput() {
    const [earlier, search] = [this.scene.view.search, this.searchBox.value];
    const isNewStep = !this.lastEdit || (this.lastEdit === "added" && !search.startsWith(earlier));
    this.update({ search }, !isNewStep);
    this.lastEdit = earlier.startsWith(search) ? "removed" : "added";
  }

  /** @param {number} rows */
  #stepMatch(rows) {
    // Enter is then to zoom, not to press the button that was last clicked.
    if (document.activeElement?.matches(TAKES_ENTER)) part("graph").focus();
    this.actions.stepMatch(rows);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (document.querySelector("dialog[open]") || target instanceof HTMLSelectElement) return;
    if (target === this.searchBox) {
      if (key === "Enter") {
        this.actions.stepMatch(event.shiftKey ? -1 : 1);
        this.lastEdit = null;
      }
      if (key !== "Escape") return;
      // The search stays, so that the other keys can work on it.
      event.preventDefault();
      part("graph").focus();
      return;
    }
    if (key === "Enter" && target instanceof Element && target.matches(TAKES_ENTER)) return;
    const command = this.#commands.find(
      (each) => each.key === (hasModifier && key === "f" && !event.altKey ? "/" : key),
    );
    if (!command || (hasModifier && key !== "f")) return;
    event.preventDefault();
    command.run();
  }

  #letDividerMove() {
    const divider = part("divider");
    divider.onpointerdown = ({ target, pointerId }) => {
      if (!(target instanceof HTMLButtonElement)) divider.setPointerCapture(pointerId);
    };
    divider.onpointermove = ({ pointerId, clientY }) => {
      if (!divider.hasPointerCapture(pointerId)) return;
      const height = innerHeight - Math.max(clientY, LEAST_GRAPH_HEIGHT) - divider.offsetHeight / 2;
      part("panels").style.height = `${(Math.max(height, 0) / innerHeight) * 100}vh`;
    };
  }

  /**
   * @param {Scene} scene
   * @param {import("./colours.js").Palette} palette
   */
  show(scene, palette) {
    const { tree, chosen, view, times } = (this.scene = scene);
    const { layer, comparison } = chosen;
    const pressed = {
      "top-down": !view.inverted,
      inverted: view.inverted,
      "side-before": view.before,
      "side-after": !view.before,
      fold: view.fold,
      order: view.alphabetical,
      colour: view.byModule,
    };
    for (const [id, isPressed] of Object.entries(pressed)) part(id).ariaPressed = String(isPressed);
    if (chosen !== this.menuChoice) showMenus(scene);
    this.menuChoice = chosen;
    part("quality").textContent = describeQuality(scene);
    part("quality").classList.toggle("lossy", layer.hasLosses);
    part("splits").hidden = !hasSplits(scene);
    part("outliers").hidden = !times?.data.slowestSpans.length && !times?.data.longestWaits.length;
    showChip("focus", view.focus ? makeName(tree, view.focus) : "");
    const [from, to] = [view.from, view.to].map(
      (time) => Number.isFinite(time) && times?.clock.format(time),
    );
    showChip("range", times && hasRange(view) ? `${from || "start"} – ${to || "end"}` : "");

    const basis =
      comparison && comparison.settings.basis !== "amount"
        ? `, by ${comparison.settings.basis}`
        : "";
    // Another tool's profile may have one count and nothing else.
    const count =
      layer.title === layer.counted
        ? ""
        : ` in ${formatCount(chosen.sampleCount)} ${layer.counted}`;
    part("total").textContent = comparison
      ? `${layer.title}${basis}: ${comparison.describe(comparison.whole)}`
      : `${layer.title}: ${chosen.amount(chosen.weights.whole)}${count}`;
    part("pauses").textContent = describePauses(scene);
    this.#showSearch();
    const legend = palette.legend();
    if (times?.data.pauses.length) legend.push(["GC pause", palette.pause]);
    part("legend").replaceChildren(
      ...legend.map(([name, colour]) => make("span", "", makeSwatch(colour), name)),
    );
  }

  #showSearch() {
    const { chosen, search, view } = this.scene;
    if (this.searchBox.value !== view.search) {
      this.searchBox.value = view.search;
      this.lastEdit = null;
    }
    const count = search ? chosen.listFunctions().filter((fn) => search.matches[fn]).length : 0;
    part("matched").textContent = !search
      ? ""
      : !count
        ? "No match"
        : `${chosen.describe(pickNodes("total", search.outermost))} in ${formatCount(count)} function${count > 1 ? "s" : ""}`;
  }
}
