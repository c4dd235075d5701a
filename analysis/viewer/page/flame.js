// The flame graph's zoom, cursor and scrolling, and the pointer and the keys on it.
import { makeRootBox } from "./boxes.js";
import { byId, make, part, startDrawing } from "./elements.js";
import { formatCount, formatShare } from "./figures.js";
import { makeName } from "./names.js";
import { agree } from "./scene.js";
import { pickNodes } from "./sums.js";
import { GRAPH_MARGIN, Painter, ROW_HEIGHT, layOut } from "./tiles.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./tiles.js").Tile} Tile */

/** A frame that keeps this share of the width is still the trunk, which tells little. */
const TRUNK_SHARE = 0.9;

/**
 * @param {import("./tree.js").Tree} tree
 * @param {number} fn
 * @param {string} text
 */
function showStatus(tree, fn, text) {
  part("status").replaceChildren(makeName(tree, fn), make("span", "figure", text));
}

export class Flame {
  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./colours.js").Palette} palette
   * @param {import("./view.js").Update} update
   */
  constructor(scene, palette, update) {
    this.scene = scene;
    this.palette = palette;
    this.update = update;
    this.frame = part("graph");
    this.canvas = byId("flame", HTMLCanvasElement);
    this.root = this.zoomed = this.cursor = makeRootBox(scene);
    /** @type {Tile[][]} */
    this.rows = [];
    this.width = 0;

    this.frame.addEventListener("scroll", () => this.draw());
    this.frame.addEventListener("wheel", hideTooltip, { passive: true });
    this.frame.addEventListener("keydown", (event) => this.#onKey(event));
    this.canvas.addEventListener("pointermove", (event) => this.#onHover(event));
    this.canvas.addEventListener("pointerleave", hideTooltip);
    this.canvas.addEventListener("click", (event) => this.#onClick(event));
    new ResizeObserver(() => this.draw()).observe(this.frame);
  }

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./colours.js").Palette} palette
   */
  show(scene, palette) {
    const { chosen, search, view } = scene;
    const hasNewSelection = !this.width || !agree(view, this.scene.view, "selected");
    const hasNewSearch = !this.width || !agree(view, this.scene.view, "search");
    const hasNewZoom =
      !this.width || !agree(view, this.scene.view, "inverted", "focus", "zoom", "fold");
    if (
      chosen !== this.scene.chosen ||
      !agree(view, this.scene.view, "inverted", "focus", "fold", "alphabetical")
    ) {
      this.root = makeRootBox(scene);
    }
    const zoomed = this.root.follow(view.zoom);
    if (zoomed !== this.zoomed) {
      this.zoomed = this.cursor = zoomed;
      this.width = 0;
      hideTooltip();
      if (zoomed.fn) this.#summarise(zoomed);
      else part("status").replaceChildren();
    }
    this.scene = scene;
    this.palette = palette;
    part("nothing").hidden = zoomed.weight > 0;
    part("overlap").hidden = !view.focus || !chosen.recurses(view.focus);
    if (view.selected && view.selected !== this.cursor.fn) {
      const found = this.#findInZoom(view.selected);
      this.cursor = found ?? zoomed;
      if (found) this.#summarise(found);
      else showStatus(scene.tree, view.selected, " is not in this part of the graph");
    }
    this.draw();
    if (hasNewZoom) this.#scrollPastTrunk();
    if (hasNewSelection && view.selected) this.#reveal(this.cursor);
    else if (hasNewSearch && search) this.#revealMatch(search.matches);
  }

  /** Brings the selected function into sight, even if the zoom must go for that. */
  revealSelected() {
    const { selected } = this.scene.view;
    if (this.cursor.fn !== selected && this.root.seek((fn) => fn === selected))
      this.update({ zoom: "" });
    if (this.cursor.fn === selected) this.#reveal(this.cursor);
  }

  /** Zooms to the cursor, or to the selected function if that lies outside the zoom. */
  zoomIn() {
    const { selected } = this.scene.view;
    const isElsewhere = selected && selected !== this.cursor.fn;
    const box = isElsewhere ? this.root.seek((fn) => fn === selected) : this.cursor;
    if (box) this.update({ zoom: box.path, selected: box.fn });
  }

  zoomOut() {
    this.update({ zoom: this.zoomed.parent?.path ?? "" });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.frame;
    if (width !== this.width) this.rows = layOut(this.zoomed, width - 2 * GRAPH_MARGIN);
    this.width = width;
    const rowCount = Math.max(this.rows.length, this.cursor.depth + 2);
    const extent = Math.max(GRAPH_MARGIN + rowCount * ROW_HEIGHT, height);
    part("graph-extent").style.height = `${extent}px`;
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    const painter = new Painter(this, startDrawing(this.canvas, width, height));
    painter.paint(this.frame.scrollTop - GRAPH_MARGIN, height);
  }

  /** @param {number} wanted */
  #findInZoom(wanted) {
    let above = /** @type {Box | null} */ (this.zoomed);
    while (above && above.fn !== wanted) above = above.parent;
    return this.zoomed.seek((fn) => fn === wanted) ?? above;
  }

  /** Pixels for a unit of a box's size. */
  get scale() {
    return (this.width - 2 * GRAPH_MARGIN) / this.zoomed.size;
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.frame.scrollTop - GRAPH_MARGIN) / ROW_HEIGHT)];
    const tile = row?.find(({ x, width }) => x <= offsetX && offsetX < x + width);
    const along = this.zoomed.start + (offsetX - GRAPH_MARGIN) / this.scale;
    return tile?.crowd?.find((box) => along < box.start + box.size) ?? tile?.box;
  }

  /** @param {Box} box */
  #summarise(box) {
    showStatus(box.scene.tree, box.fn, `: ${box.scene.chosen.describe(box.pick)}`);
  }

  /** @param {MouseEvent} event */
  #onHover(event) {
    const box = this.#boxAt(event);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box) return hideTooltip();
    const { tree, chosen, view } = this.scene;
    /** @type {[string, string][]} */
    const facts = [["Here", chosen.describe(box.pick)]];
    if (box.fn && !view.inverted && !view.fold)
      facts.push(["Self", chosen.describe(pickNodes("self", box.nodes))]);
    if (box.parent?.fn) {
      facts.push([
        view.inverted ? "Of its callee" : "Of its caller",
        formatShare(box.weight, box.parent.weight),
      ]);
    }
    const lines = view.inverted ? "" : tree.describeLines(box.fn, box.nodes, chosen.weights.total);
    if (lines) facts.push(["At", lines]);
    if (box.isRecursion) facts.push(["Recursion", "Goes on from the first row"]);
    if (box.fn) facts.push(["Everywhere", chosen.describe((sums) => sums.functionTotal[box.fn])]);
    const { counted } = chosen.layer;
    facts.push([
      counted[0].toUpperCase() + counted.slice(1),
      formatCount(box.pick(chosen.samples)),
    ]);
    showTooltip(event, tree.shortName(box.fn), box.fn ? tree.describe(box.fn) : "", facts);
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    const box = this.#boxAt(event);
    if (!box) return;
    this.cursor = box;
    this.update({ zoom: box.path, selected: box.fn });
  }

  /** Gives the room to the branches. A frame that was zoomed to stays in sight. */
  #scrollPastTrunk() {
    const isTrunk = (/** @type {Tile} */ tile) =>
      !tile.crowd && tile.box.size >= TRUNK_SHARE * this.zoomed.size;
    let depth = this.zoomed.depth;
    while (!this.zoomed.parent && this.rows[depth + 1]?.some(isTrunk)) depth++;
    this.frame.scrollTop = depth > 2 ? GRAPH_MARGIN + (depth - 2) * ROW_HEIGHT : 0;
    this.draw();
  }

  /**
   * Scrolls to the heaviest way to a match, unless one is in sight.
   * @param {Uint8Array} matches By function.
   */
  #revealMatch(matches) {
    const { scrollTop, clientHeight } = this.frame;
    const inSight = this.rows
      .slice(
        Math.ceil(scrollTop / ROW_HEIGHT),
        (scrollTop + clientHeight - GRAPH_MARGIN) / ROW_HEIGHT,
      )
      .some((row) => row.some(({ box, crowd }) => !crowd && matches[box.fn]));
    const box = inSight ? undefined : this.zoomed.seek((fn) => matches[fn] === 1);
    if (box) this.#reveal(box);
  }

  /** @param {Box} box */
  #reveal(box) {
    const { scrollTop, clientHeight } = this.frame;
    const y = box.depth * ROW_HEIGHT;
    const bottom = y + 2 * ROW_HEIGHT + GRAPH_MARGIN;
    this.frame.scrollTop = Math.min(Math.max(scrollTop, bottom - clientHeight), y - ROW_HEIGHT);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { cursor } = this;
    const visible = (/** @type {number} */ depth) =>
      (this.rows[depth] ?? []).filter((tile) => !tile.crowd).map((tile) => tile.box);
    const peers = visible(cursor.depth);
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: visible(cursor.depth + 1).find((box) => box.parent === cursor),
      ArrowLeft: peers[peers.indexOf(cursor) - 1],
      ArrowRight: peers[peers.indexOf(cursor) + 1],
    };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.cursor = moves[event.key] ?? cursor;
    this.#summarise(this.cursor);
    this.update({ selected: this.cursor.fn }, true);
    this.#reveal(this.cursor);
  }
}
