// Lays out the flame graph's boxes, and paints those that are in sight.
import { styleColour } from "./elements.js";
import { formatCount, formatGrowth } from "./figures.js";
import { fitName } from "./names.js";

/** @typedef {import("./boxes.js").Box} Box */

/**
 * A box on the screen, or a run of boxes that are too narrow to be drawn.
 * @typedef {{box: Box, x: number, width: number, crowd?: Box[]}} Tile
 */

export const ROW_HEIGHT = 18;
export const GRAPH_MARGIN = 6;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 26;
const LABEL_PADDING = 4;
const FIGURE_GAP = 10;
const RECURSION_MARK = "↻ ";
const INK_ON_COLOUR = "#16181d";

/**
 * The tiles of each row, from left to right.
 * @param {Box} zoomed
 * @param {number} width
 */
export function layOut(zoomed, width) {
  /** @type {Tile[][]} */
  const rows = [];
  if (!zoomed.weight) return rows;
  for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) {
    rows.push([{ box, x: GRAPH_MARGIN, width }]);
  }
  rows.reverse();

  const scale = width / zoomed.size;
  for (let above = rows[zoomed.depth]; above.length; rows.push(above)) {
    /** @type {Tile[]} */
    const row = [];
    for (const parent of above) {
      for (const box of parent.crowd ? [] : parent.box.children) {
        const tile = {
          box,
          x: GRAPH_MARGIN + (box.start - zoomed.start) * scale,
          width: box.size * scale,
        };
        const last = row.at(-1);
        if (tile.width >= NARROWEST_BOX) {
          row.push(tile);
        } else if (last?.crowd && last.box.parent === box.parent) {
          last.crowd.push(box);
          last.width += tile.width;
        } else {
          row.push({ ...tile, crowd: [box] });
        }
      }
    }
    above = row;
  }
  return rows;
}

export class Painter {
  /**
   * @param {import("./flame.js").Flame} graph
   * @param {CanvasRenderingContext2D} pen
   */
  constructor(graph, pen) {
    this.graph = graph;
    this.pen = pen;
  }

  /**
   * @param {number} top How far the graph is scrolled, from its first row.
   * @param {number} height
   */
  paint(top, height) {
    const { pen } = this;
    const { rows, cursor, scale, scene } = this.graph;
    const inks = {
      ink: styleColour("ink"),
      faint: styleColour("faint"),
      accent: styleColour("accent"),
    };
    const last = Math.min((top + height) / ROW_HEIGHT, rows.length - 1);
    for (let depth = Math.max(Math.floor(top / ROW_HEIGHT), 0); depth <= last; depth++) {
      for (const tile of rows[depth]) this.#drawTile(pen, tile, depth * ROW_HEIGHT - top, inks);
    }
    if (cursor.fn === scene.view.selected && cursor.size * scale < NARROWEST_LABEL)
      this.#drawNarrowCursor(pen, cursor.depth * ROW_HEIGHT - top, inks.accent);
  }

  /**
   * Flags a selected box that has no room for its name, or that is too narrow to be drawn at all.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} y
   * @param {string} colour
   */
  #drawNarrowCursor(pen, y, colour) {
    const name = fitName(
      pen,
      this.graph.scene.tree.name(this.graph.cursor.fn),
      this.graph.width / 3,
    );
    const width = pen.measureText(name).width + 2 * LABEL_PADDING;
    const at =
      GRAPH_MARGIN + (this.graph.cursor.start - this.graph.zoomed.start) * this.graph.scale;
    const x = Math.min(at, this.graph.width - GRAPH_MARGIN - width);
    pen.globalAlpha = 1;
    pen.fillStyle = colour;
    pen.fillRect(at - 1, y, 2, ROW_HEIGHT);
    pen.fillRect(x, y + ROW_HEIGHT, width + 1, ROW_HEIGHT - 1);
    pen.fillStyle = styleColour("paper");
    pen.textAlign = "left";
    pen.fillText(name, x + LABEL_PADDING, y + 1.5 * ROW_HEIGHT);
  }

  /** @param {Tile} tile */
  #colour({ box, crowd }) {
    const { search, chosen } = this.graph.scene;
    if (crowd) return this.graph.palette.muted;
    if (search) return search.matches[box.fn] ? this.graph.palette.match : this.graph.palette.muted;
    return chosen.comparison
      ? this.graph.palette.ofChange(chosen.comparison.judge(box.pick))
      : this.graph.palette.ofFunction(box.fn);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Tile} tile
   * @param {number} y
   * @param {Record<"ink" | "faint" | "accent", string>} inks
   */
  #drawTile(pen, tile, y, inks) {
    const { box, crowd } = tile;
    const snap = (/** @type {number} */ x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const x = snap(tile.x);
    const width = Math.max(snap(tile.x + tile.width) - x - 1, crowd ? 0.3 : 1);
    const height = ROW_HEIGHT - 1;
    pen.globalAlpha = box.depth < this.graph.zoomed.depth ? 0.65 : 1;
    pen.fillStyle = this.#colour(tile);
    pen.fillRect(x, y, width, height);
    pen.globalAlpha = 1;
    if (crowd) return this.#drawCrowd(pen, tile, crowd, y, inks.faint);

    if (box.fn && box.fn === this.graph.scene.view.selected) {
      pen.strokeStyle = box === this.graph.cursor ? inks.accent : inks.ink;
      pen.lineWidth = box === this.graph.cursor ? 2 : 1;
      pen.strokeRect(
        x + pen.lineWidth / 2,
        y + pen.lineWidth / 2,
        width - pen.lineWidth,
        height - pen.lineWidth,
      );
    }
    if (width < NARROWEST_LABEL) return;
    const room = width - 2 * LABEL_PADDING;
    const mark = box.isRecursion ? RECURSION_MARK : "";
    const name =
      mark + fitName(pen, this.graph.scene.tree.name(box.fn), room - pen.measureText(mark).width);
    const middle = y + ROW_HEIGHT / 2;
    const isPale =
      pen.fillStyle === this.graph.palette.muted || pen.fillStyle === this.graph.palette.unchanged;
    pen.fillStyle =
      pen.fillStyle === this.graph.palette.muted ? inks.faint : isPale ? inks.ink : INK_ON_COLOUR;
    pen.textAlign = "left";
    pen.fillText(name, x + LABEL_PADDING, middle);

    const figure = this.#figure(box);
    if (pen.measureText(name + figure).width + FIGURE_GAP > room) return;
    pen.globalAlpha = 0.65;
    pen.textAlign = "right";
    pen.fillText(figure, x + width - LABEL_PADDING, middle);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Tile} tile
   * @param {Box[]} crowd
   * @param {number} y
   * @param {string} ink
   */
  #drawCrowd(pen, { x, width, box: first }, crowd, y, ink) {
    const matches = this.graph.scene.search?.matches;
    pen.fillStyle = this.graph.palette.match;
    for (const box of matches ? crowd.filter(({ fn }) => matches[fn]) : []) {
      pen.fillRect(
        x + (box.start - first.start) * this.graph.scale,
        y,
        Math.max(box.size * this.graph.scale, 0.5),
        ROW_HEIGHT - 1,
      );
    }
    const label = `${formatCount(crowd.length)} narrow frames`;
    pen.fillStyle = ink;
    pen.textAlign = "left";
    if (width > NARROWEST_LABEL && pen.measureText(label).width + 2 * LABEL_PADDING < width) {
      pen.fillText(label, x + LABEL_PADDING, y + ROW_HEIGHT / 2);
    }
  }

  /**
   * What stands at a box's right end. A share that repeats its caller's is left out.
   * @param {Box} box
   */
  #figure(box) {
    const { chosen } = this.graph.scene;
    if (chosen.comparison) {
      const { growth, before, verdict } = chosen.comparison.judge(box.pick);
      return verdict === "noise" ? "" : formatGrowth(growth, before);
    }
    const share = chosen.share(box.weight);
    const isOnlyChild = box.parent?.children.length === 1 || !this.graph.scene.view.focus;
    return box.parent &&
      box !== this.graph.zoomed &&
      isOnlyChild &&
      share === chosen.share(box.parent.weight)
      ? ""
      : share;
  }
}
