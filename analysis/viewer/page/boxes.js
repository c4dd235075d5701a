// The boxes of the flame graph. A box merges the nodes that share a chain of functions, and finds
// its children only when asked, so the work goes with what can be seen and not with the profile.
// A focused function follows the rule of analysis/profile/focus.h: each of its calls starts a chain,
// which ends where it meets the function again.
import { pickNodes } from "./sums.js";

/** A focused function's call of itself has nothing below it, so it leaves the room to the rest. */
const WIDEST_SELF_CALL = 0.15;

export class Box {
  /** @type {Box[] | undefined} */
  #children;
  /** @type {import("./sums.js").Pick | undefined} */
  #pick;

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {Box | null} parent
   * @param {number} fn
   */
  constructor(scene, parent, fn) {
    this.scene = scene;
    this.parent = parent;
    this.fn = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */
    this.nodes = [];
    /** For each node, the one whose weight it carries: in an inverted graph, where it started. */
    this.origins = scene.view.inverted ? [] : this.nodes;
    this.weight = 0;
    /** Its width: the weight, or less where it must share the room with boxes that overlap it. */
    this.size = 0;
    /** The width to its left. */
    this.start = 0;
  }

  /**
   * @param {number} node
   * @param {number} origin
   */
  add(node, origin) {
    this.nodes.push(node);
    if (this.origins !== this.nodes) this.origins.push(origin);
  }

  get pick() {
    const { tree, view } = this.scene;
    return (this.#pick ??= view.focus
      ? pickNodes("total", tree.outermostOf(this.origins))
      : pickNodes(view.inverted && this.parent ? "self" : "total", this.origins));
  }

  /** It is the focused function again, whose chains go on from the root. */
  get isRecursion() {
    return this.parent !== null && this.fn === this.scene.view.focus;
  }

  get children() {
    return (this.#children ??= this.#findChildren());
  }

  /** The view's `zoom` that shows this box. */
  get path() {
    const functions = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) functions.push(box.fn);
    return functions.reverse().join(".");
  }

  /**
   * The box at `path`, or the last one on the way there that exists.
   * @param {string} path
   */
  follow(path) {
    let box = /** @type {Box} */ (this);
    for (const fn of path ? path.split(".") : []) {
      const child = box.children.find((each) => each.fn === Number(fn));
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * A box of a wanted function below this one, on the way that has most of their weight.
   * @param {(fn: number) => boolean} isWanted
   */
  seek(isWanted) {
    const { tree, chosen, view } = this.scene;
    const { functionOf, parent } = tree;
    const { total, self } = chosen.weights;
    // By node: the wanted weight that it leads to. If inverted, only whether it leads to any.
    const leads = new Float64Array(tree.size);
    for (let step = 1; step < tree.size; step++) {
      const node = view.inverted ? step : tree.size - step;
      const fn = functionOf[node];
      if (fn === view.focus) leads[node] = 0;
      else if (view.inverted) leads[node] = isWanted(fn) ? 1 : leads[parent[node]];
      else leads[parent[node]] += leads[node] = isWanted(fn) ? total[node] : leads[node];
    }
    const carried = view.focus ? total : self;
    const score = (/** @type {Box} */ { nodes, origins }) =>
      nodes.reduce(
        (sum, node, i) => sum + leads[node] * (view.inverted ? carried[origins[i]] : 1),
        0,
      );
    let box = /** @type {Box | undefined} */ (this);
    while (box && !isWanted(box.fn)) {
      /** @type {Box[]} */
      const children = box.children;
      const scores = children.map(score);
      const best = scores.reduce((most, each) => Math.max(most, each), 0);
      box = best ? children[scores.indexOf(best)] : undefined;
    }
    return box;
  }

  /** @param {(node: number, origin: number) => void} visit */
  #visitNext(visit) {
    const { tree, chosen, view } = this.scene;
    const { functionOf, parent, end } = tree;
    const folded = view.fold ? this.fn : -1;
    if (this.isRecursion) return;
    // A focused root has all calls of its function already, so folding only drops their box.
    if (!view.inverted) {
      const callers = this.nodes.slice();
      for (let i = 0; i < callers.length; i++) {
        for (let node = callers[i] + 1; node < end[callers[i]]; node = end[node]) {
          if (functionOf[node] !== folded) {
            if (chosen.counts("total", node)) visit(node, node);
          } else if (this.parent) {
            callers.push(node);
          }
        }
      }
    } else if (!this.fn) {
      for (let node = 1; node < tree.size; node++) {
        if (chosen.counts("self", node)) visit(node, node);
      }
    } else {
      for (let i = 0; i < this.nodes.length; i++) {
        let node = parent[this.nodes[i]];
        if (functionOf[node] === folded && !this.parent) continue;
        while (functionOf[node] === folded) node = parent[node];
        if (node && !(view.focus && tree.isProgram(functionOf[node]))) visit(node, this.origins[i]);
      }
    }
  }

  #findChildren() {
    const { tree, chosen, view } = this.scene;
    /** @type {Map<number, Box>} */
    const byFunction = new Map();
    this.#visitNext((node, origin) => {
      const fn = tree.functionOf[node];
      let child = byFunction.get(fn);
      if (!child) byFunction.set(fn, (child = new Box(this.scene, this, fn)));
      child.add(node, origin);
    });
    for (const child of byFunction.values()) child.weight = child.pick(chosen.weights);

    const children = [...byFunction.values()].filter((child) => child.weight > 0);
    children.sort(
      (a, b) =>
        Number(a.isRecursion) - Number(b.isRecursion) ||
        (view.alphabetical ? 0 : b.weight - a.weight) ||
        (tree.name(a.fn) < tree.name(b.fn) ? -1 : 1),
    );
    const own = view.focus && !view.inverted ? pickNodes("self", this.nodes)(chosen.weights) : 0;
    const widthOf = (/** @type {Box} */ { weight, isRecursion }) =>
      isRecursion && !this.parent ? Math.min(weight, WIDEST_SELF_CALL * this.weight) : weight;
    const needed = children.reduce((sum, child) => sum + widthOf(child), own);
    const scale = this.size / Math.max(this.weight, needed);
    let start = this.start;
    for (const child of children) {
      child.start = start;
      start += child.size = widthOf(child) * scale;
    }
    return children;
  }
}

/** @param {import("./scene.js").Scene} scene */
export function makeRootBox(scene) {
  const { tree, chosen, view } = scene;
  const root = new Box(scene, null, view.focus);
  for (const node of view.focus ? tree.nodesOf(view.focus) : [0]) root.add(node, node);
  root.size = root.weight = root.pick(chosen.weights);
  return root;
}
