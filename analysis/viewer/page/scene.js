// What a view's filters and search make of the data. Every part of the page draws a scene.
import { inView } from "./data.js";
import { formatShare, formatWeight } from "./figures.js";
import { Comparison } from "./noise.js";
import { findFunctions } from "./query.js";
import { Sums } from "./sums.js";
import { FILTER_KEYS, hasRange } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./tree.js").Tree} Tree */

/**
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {View} view
 * @property {import("./times.js").Times | null} times Null until read, and in a comparison.
 * @property {Chosen} chosen
 * @property {Search | null} search
 */

/**
 * @param {View["thread"]} choice
 * @param {{pid: number, tid: number}} thread
 */
export function admitsThread(choice, { pid, tid }) {
  return !choice || choice === `${pid}` || choice === `${pid}/${tid}`;
}

/**
 * @param {Tree} tree
 * @param {import("./data.js").Layer} layer
 * @param {View} view
 */
export function admitContexts(tree, layer, { program, thread, label, state }) {
  return Uint8Array.from(layer.contexts, (context) =>
    (!program || program === tree.data.strings[context.process]) &&
    admitsThread(thread, context) &&
    (!state || state === context.state) &&
    (!label || context.labels.some((text) => tree.data.strings[text] === label))
      ? 1
      : 0,
  );
}

/** The samples that pass the filters. */
export class Chosen {
  /** @type {Sums | undefined} */
  #samples;

  /**
   * @param {Tree} tree
   * @param {View} view
   * @param {import("./times.js").Times | null} times
   */
  constructor(tree, view, times) {
    const { comparison } = tree.data;
    const layers = tree.data.layers.map((layer) => inView(layer, view.frames));
    this.tree = tree;
    this.layerIndex = comparison
      ? Number(!view.before)
      : Math.max(
          layers.findIndex((layer) => layer.metric === view.metric),
          0,
        );
    const layer = (this.layer = layers[this.layerIndex]);
    this.admitted = admitContexts(tree, layer, view);
    this.rows =
      times && hasRange(view)
        ? times.sumRange(this.layerIndex, layer.node.length, view.from, view.to)
        : layer;
    this.weights = new Sums(tree, layer, this.rows.weight, this.admitted);
    this.sampleCount = layer.context.reduce(
      (sum, context, row) => sum + this.admitted[context] * this.rows.samples[row],
      0,
    );

    const sides = (comparison ? layers : []).map((side) => {
      const admitted = admitContexts(tree, side, view);
      return {
        layer: side,
        admitted,
        weights: side === layer ? this.weights : new Sums(tree, side, side.weight, admitted),
        variances: new Sums(tree, side, side.side?.variance ?? [], admitted),
        runs: (side.side?.runs ?? []).map(({ share, row, weight }) => {
          const column = new Float64Array(side.node.length);
          row.forEach((number, i) => (column[number] = weight[i]));
          return { share, weights: new Sums(tree, side, column, admitted) };
        }),
      };
    });
    this.bothSides = comparison ? sides.map((side) => side.weights) : [this.weights, this.weights];
    const functionsLeft = comparison
      ? Math.max(this.listFunctions().length, 1) / comparison.judgedCount
      : 1;
    this.comparison = comparison && new Comparison(comparison, sides, functionsLeft);
  }

  get samples() {
    return (this.#samples ??= new Sums(this.tree, this.layer, this.rows.samples, this.admitted));
  }

  /**
   * Whether the node has weight, in a comparison on either side.
   * @param {"self" | "total"} key
   * @param {number} node
   */
  has(key, node) {
    return this.bothSides[0][key][node] > 0 || this.bothSides[1][key][node] > 0;
  }

  /**
   * Whether the node counts towards a box. A lock wait that never ended does, though it has no time.
   * @param {"self" | "total"} key
   * @param {number} node
   */
  counts(key, node) {
    return (
      this.has(key, node) || (this.layer.metric === "lock-time" && this.samples[key][node] > 0)
    );
  }

  /**
   * Whether a stack with weight holds the function twice.
   * @param {number} fn
   */
  recurses(fn) {
    return this.tree
      .nodesOf(fn)
      .some((node) => !this.tree.isOutermost[node] && this.has("total", node));
  }

  /** The functions that have weight. */
  listFunctions() {
    const functions = [];
    for (let fn = 1; fn < this.tree.firstProgram; fn++) {
      if (this.bothSides.some((sums) => sums.functionTotal[fn] > 0)) functions.push(fn);
    }
    return functions;
  }

  /** @param {number} weight */
  share(weight) {
    return formatShare(weight, this.weights.whole);
  }

  /** @param {number} weight */
  amount(weight) {
    return formatWeight(weight, this.layer.unit);
  }

  /** @param {import("./sums.js").Pick} pick */
  describe(pick) {
    if (this.comparison) return this.comparison.describe(this.comparison.judge(pick));
    const weight = pick(this.weights);
    return `${this.share(weight)} (${this.amount(weight)})`;
  }
}

class Search {
  /**
   * @param {Tree} tree
   * @param {string} query
   */
  constructor(tree, query) {
    /** By function. */
    this.matches = findFunctions(tree, query);
    /** The matching nodes that no matching node calls, so that a sample counts once. */
    this.outermost = [];
    /** By node: its stack has a match. */
    this.covered = new Uint8Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
      if (!this.matches[tree.functionOf[node]]) continue;
      this.outermost.push(node);
      this.covered.fill(1, node, tree.end[node]);
      node = tree.end[node] - 1;
    }
  }
}

/**
 * Keeps what it can of the `last` scene, so parts may compare theirs by identity.
 * @param {Tree} tree
 * @param {import("./times.js").Times | null} times
 * @param {View} view
 * @param {Scene} [last]
 * @returns {Scene}
 */
export function makeScene(tree, times, view, last) {
  const keepsChoice =
    last &&
    (times === last.times || !hasRange(view)) &&
    agree(view, last.view, ...FILTER_KEYS, "from", "to", "before");
  const query = view.search.trim();
  return {
    tree,
    times,
    view,
    chosen: keepsChoice ? last.chosen : new Chosen(tree, view, times),
    search:
      last && agree(view, last.view, "search")
        ? last.search
        : query
          ? new Search(tree, query)
          : null,
  };
}

/**
 * @param {View} a
 * @param {View} b
 * @param {...keyof View} keys
 */
export function agree(a, b, ...keys) {
  return keys.every((key) => a[key] === b[key]);
}
