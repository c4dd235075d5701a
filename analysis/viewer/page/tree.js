// The tree of calls, without weights. A node's descendants are the nodes after it, up to its end.
import { ShortNames } from "./short_names.js";

export const KIND_NAMES = ["native", "kernel", "JIT", "interpreted", "truncated", "runtime"];
const LAST_KIND_OF_FRAME = 4;
const RUNTIME_KIND = 5;
const MARKERS = ["[garbage collection]", "[compilation]", "[VM operation]"];
/** JIT and interpreted. */
const MANAGED_KINDS = [2, 3];
const MOST_LINES = 4;

export class Tree {
  /** @param {import("./data.js").Data} data */
  constructor(data) {
    const { climb, place } = data.nodes;
    const size = place.length;
    const functionOfPlace = data.places.function;
    this.data = data;
    this.shortNames = new ShortNames(data.functions.name.map((name) => data.strings[name]));
    this.size = size;
    this.functionCount = data.functions.name.length;
    this.firstProgram = data.firstProgram ?? this.functionCount;
    const parent = (this.parent = new Uint32Array(size));
    const end = (this.end = new Uint32Array(size).fill(size));
    const functionOf = (this.functionOf = new Uint32Array(size));
    /** No caller of the node is the same function, so a total counts it. */
    const isOutermost = (this.isOutermost = new Uint8Array(size));

    const onPath = new Uint32Array(this.functionCount);
    for (let node = 1; node < size; node++) {
      let above = node - 1;
      for (let steps = climb[node]; steps > 0; steps--, above = parent[above]) {
        end[above] = node;
        onPath[functionOf[above]]--;
      }
      parent[node] = above;
      functionOf[node] = functionOfPlace[place[node]];
      isOutermost[node] = onPath[functionOf[node]]++ === 0 ? 1 : 0;
    }
  }

  /**
   * Such a root is in the graph alone: it is no function of the report, and no caller.
   * @param {number} fn
   */
  isProgram(fn) {
    return fn >= this.firstProgram;
  }

  /** @param {number} fn */
  name(fn) {
    return fn ? this.data.strings[this.data.functions.name[fn]] : "all";
  }

  /**
   * Without what tells it from its namesakes.
   * @param {number} fn
   */
  bareName(fn) {
    return this.data.strings[this.data.functions.bareName[fn]];
  }

  /** @param {number} fn */
  shortName(fn) {
    return this.shortNames.of(this.name(fn));
  }

  /** @param {number} fn */
  module(fn) {
    return this.data.strings[this.data.functions.module[fn]];
  }

  /** @param {number} fn */
  kind(fn) {
    const kind = Math.min(this.data.functions.kind[fn], LAST_KIND_OF_FRAME);
    return MANAGED_KINDS.includes(kind) && MARKERS.includes(this.name(fn)) ? RUNTIME_KIND : kind;
  }

  /** @param {number} fn */
  isInlined(fn) {
    return this.data.functions.inlined[fn] === 1;
  }

  /**
   * "libc.so.6 · native · inlined".
   * @param {number} fn
   */
  describe(fn) {
    if (this.isProgram(fn)) return "program";
    const facts = [this.module(fn), KIND_NAMES[this.kind(fn)], this.isInlined(fn) && "inlined"];
    return facts.filter((fact) => fact && fact !== "[kernel]").join(" · ");
  }

  /**
   * "app.py:12, 40": where the `nodes` of a managed function are, the heaviest line first.
   * @param {number} fn
   * @param {number[]} nodes
   * @param {ArrayLike<number>} weights By node.
   */
  describeLines(fn, nodes, weights) {
    if (!MANAGED_KINDS.includes(this.kind(fn)) || this.module(fn).startsWith("[")) return "";
    /** @type {Map<number, number>} */
    const sums = new Map();
    for (const node of nodes) {
      const line = this.data.places.line[this.data.nodes.place[node]];
      if (line && weights[node] && this.functionOf[node] === fn)
        sums.set(line, (sums.get(line) ?? 0) + weights[node]);
    }
    const lines = [...sums].sort((a, b) => b[1] - a[1]).map(([line]) => String(line));
    if (lines.length > MOST_LINES) lines.splice(MOST_LINES, Infinity, "…");
    return lines.length ? `${this.module(fn)}:${lines.join(", ")}` : "";
  }

  /** @param {number} fn */
  nodesOf(fn) {
    const nodes = [];
    for (let node = 0; (node = this.functionOf.indexOf(fn, node + 1)) > 0;) nodes.push(node);
    return nodes;
  }

  /**
   * Those of `nodes` that lie below no other of them, so that their totals count a sample once.
   * @param {number[]} nodes
   */
  outermostOf(nodes) {
    const outermost = [];
    let end = 0;
    for (const node of Uint32Array.from(nodes).sort()) {
      if (node < end) continue;
      outermost.push(node);
      end = this.end[node];
    }
    return outermost;
  }
}
