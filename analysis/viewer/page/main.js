// Reads the data, and redraws the parts whenever the view changes.
import { Palette } from "./colours.js";
import { Controls, isDark } from "./controls.js";
import { addRowsOfFreedBlocks, readBlock } from "./data.js";
import { showDetails } from "./details.js";
import { part } from "./elements.js";
import { Flame } from "./flame.js";
import { addProgramRoots } from "./programs.js";
import { agree, makeScene } from "./scene.js";
import { Strip } from "./strip.js";
import { FunctionTable } from "./table.js";
import { Times } from "./times.js";
import { Tree } from "./tree.js";
import { hasRange, readAddress, writeAddress } from "./view.js";

/** Browsers refuse a page that rewrites its address on every frame of a drag. */
const ADDRESS_DELAY_MS = 150;

class Page {
  /**
   * @param {Tree} tree
   * @param {Times | null} times
   */
  constructor(tree, times) {
    this.tree = tree;
    this.times = times;
    this.addressTimer = 0;
    this.scene = makeScene(tree, times, this.#readView());
    this.palette = new Palette(this.scene, isDark(this.scene.view));
    this.flame = new Flame(this.scene, this.palette, this.update);
    this.table = new FunctionTable(this.scene, this.palette, this.update);
    this.controls = new Controls(this.scene, this.update, {
      zoomIn: () => this.flame.zoomIn(),
      zoomOut: () => this.flame.zoomOut(),
      stepMatch: (rows) => {
        this.table.step(rows, true);
        this.flame.revealSelected();
      },
    });
    /** @type {Strip | undefined} */
    this.strip = undefined;
    this.detailed = -1;

    addEventListener("popstate", () => {
      clearTimeout(this.addressTimer);
      this.#show(this.#readView());
    });
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.#show(this.scene.view);
    this.#show(this.scene.view);
  }

  /** @type {import("./view.js").Update} */
  update = (changes, isPassing = false) => {
    const view = { ...this.scene.view, ...changes };
    clearTimeout(this.addressTimer);
    if (isPassing) {
      this.addressTimer = setTimeout(() => writeAddress(view, true), ADDRESS_DELAY_MS);
    } else {
      writeAddress(this.scene.view, true);
      writeAddress(view, false);
    }
    this.#show(view);
  };

  /** @param {Times} times */
  addStrip(times) {
    this.times = times;
    this.strip = new Strip(this.scene, times, this.palette, this.update);
    this.#show(this.scene.view);
  }

  #readView() {
    const view = readAddress();
    for (const key of /** @type {const} */ (["focus", "selected"])) {
      if (view[key] < 0 || view[key] >= this.tree.functionCount) view[key] = 0;
    }
    // The page has no finer times, and must name the range that its figures are of.
    const grain = this.times?.data.grain ?? 1;
    view.from = Math.floor(view.from / grain) * grain;
    view.to = Math.ceil(view.to / grain) * grain;
    return view;
  }

  /** @param {import("./view.js").View} view */
  #show(view) {
    const last = this.scene;
    const scene = (this.scene = makeScene(this.tree, this.times, view, last));
    document.documentElement.classList.toggle("dark", isDark(view));
    if (
      scene.chosen !== last.chosen ||
      !agree(view, last.view, "byModule") ||
      isDark(view) !== this.palette.isDark
    ) {
      this.palette = new Palette(scene, isDark(view));
      this.detailed = -1;
    }
    for (const each of [this.controls, this.table, this.flame, this.strip])
      each?.show(scene, this.palette);
    const detailed = view.selected || (this.table.functions[0] ?? 0);
    if (detailed !== this.detailed)
      showDetails(scene, this.palette, (this.detailed = detailed), this.update);
  }
}

async function readTimes() {
  const data = /** @type {import("./data.js").TimeData | null} */ (await readBlock("times"));
  return data && new Times(data);
}

async function start() {
  const data = /** @type {import("./data.js").Data} */ (await readBlock("sums"));
  addRowsOfFreedBlocks(data);
  addProgramRoots(data);
  const tree = new Tree(data);
  // The graph waits for the times only if it needs them.
  const earlyTimes = hasRange(readAddress()) ? await readTimes() : null;
  const page = new Page(tree, earlyTimes);
  part("graph").focus();
  const times = earlyTimes ?? (await readTimes());
  if (times) page.addStrip(times);
  document.body.ariaBusy = "false";
}

// Tells cut_off.js that the file is whole.
document.body.dataset.started = "true";
start().catch((error) => {
  part("target").textContent =
    `Cannot read this profile (${error}). Export it again, or a part of it with --from and --to.`;
  document.body.ariaBusy = "false";
  throw error;
});
