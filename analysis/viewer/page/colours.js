// The colours of frames, in light and dark.
import { KIND_NAMES } from "./tree.js";

/** By kind of frame. */
const KIND_HUES = [30, 205, 130, 270, 0, 0];
const TRUNCATED_KIND = 4;
const GOLDEN_ANGLE = 137.5;
const GREEN_HUE = 130;
const MATCH_HUE = 320;
const WORSE_HUE = 4;
const BETTER_HUE = 215;
/** A change by this share of a frame's own size gets the strongest colour. */
const STRONGEST_CHANGE = 0.5;
const MODULES_IN_LEGEND = 6;

/**
 * From -1 to 1, the same for a name in every profile.
 * @param {string} name
 */
function scatter(name) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 200); i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 3;
  }
  return (hash % 201) / 100 - 1;
}

export class Palette {
  /** @type {string[]} */
  #byFunction = [];

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {boolean} isDark
   */
  constructor({ tree, chosen, view }, isDark) {
    this.tree = tree;
    this.isDark = isDark;
    this.byModule = view.byModule;
    this.isComparison = Boolean(chosen.comparison);
    this.match = this.shade(MATCH_HUE, 0.6);
    this.muted = isDark ? "#2b2f38" : "#e6e8ed";
    this.unchanged = isDark ? "#3b414d" : "#d9dce3";
    this.waiting = isDark ? "#4a5160" : "#c5cad4";
    this.pause = isDark ? "#ff6b6b" : "#d92d20";

    /** @type {Map<string, number>} */
    const modules = new Map();
    this.kinds = new Set();
    for (const fn of chosen.listFunctions()) {
      const module = tree.module(fn);
      modules.set(module, (modules.get(module) ?? 0) + chosen.weights.functionSelf[fn]);
      this.kinds.add(tree.kind(fn));
    }
    this.modules = [...modules].sort((a, b) => b[1] - a[1]).map(([module]) => module);
    // By first appearance, which no filter changes.
    this.moduleHues = new Map(
      [...new Set(tree.data.functions.module.slice(1))].map((module, index) => [
        tree.data.strings[module],
        KIND_HUES[0] + index * GOLDEN_ANGLE,
      ]),
    );
  }

  /**
   * @param {number} hue
   * @param {number} strength From -1, pale, to 1.
   */
  shade(hue, strength) {
    // At equal saturation, green glares.
    const calm = 1 - 0.45 * Math.exp(-((((hue % 360) - GREEN_HUE) / 55) ** 2));
    return this.isDark
      ? `hsl(${hue} ${(52 + 16 * strength) * calm}% ${63 - 5 * strength}%)`
      : `hsl(${hue} ${(84 + 4 * strength) * calm}% ${76 - 11 * strength}%)`;
  }

  /** @param {number} kind */
  ofKind(kind) {
    return kind === TRUNCATED_KIND ? this.waiting : this.shade(KIND_HUES[kind], 0.3);
  }

  /** @param {number} fn */
  ofFunction(fn) {
    return (this.#byFunction[fn] ??= this.#mix(fn));
  }

  /** @param {number} fn */
  #mix(fn) {
    const { tree } = this;
    if (!fn || tree.isProgram(fn) || tree.kind(fn) === TRUNCATED_KIND) return this.unchanged;
    const variation = scatter(tree.name(fn));
    const hue = this.byModule
      ? (this.moduleHues.get(tree.module(fn)) ?? 0)
      : KIND_HUES[tree.kind(fn)];
    return this.shade(
      hue + variation * (this.byModule ? 5 : 13),
      tree.isInlined(fn) ? -0.7 : 0.2 + variation / 5,
    );
  }

  /** @param {import("./noise.js").Change} change */
  ofChange({ before, after, growth, verdict }) {
    if (verdict === "noise") return this.unchanged;
    const size = Math.min(Math.abs(growth) / Math.max(before, after) / STRONGEST_CHANGE, 1);
    return this.shade(growth > 0 ? WORSE_HUE : BETTER_HUE, 1.6 * Math.sqrt(size) - 1);
  }

  /** @returns {[string, string][]} Names and their colours. */
  legend() {
    if (this.isComparison) {
      return [
        ["worse", this.shade(WORSE_HUE, 0.5)],
        ["better", this.shade(BETTER_HUE, 0.5)],
        ["within noise", this.unchanged],
      ];
    }
    if (this.byModule) {
      return this.modules
        .filter(Boolean)
        .slice(0, MODULES_IN_LEGEND)
        .map((module) => [module, this.shade(this.moduleHues.get(module) ?? 0, 0.2)]);
    }
    return [...this.kinds].sort().map((kind) => [KIND_NAMES[kind], this.ofKind(kind)]);
  }
}
