// The strip of activity over time, on which a range is selected.
import { byId, startDrawing, styleColour } from "./elements.js";
import { formatWeight } from "./figures.js";
import { explainPauses, listPauses } from "./pauses.js";
import { agree } from "./scene.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { KIND_NAMES } from "./tree.js";
import { FILTER_KEYS, WHOLE_TIME, hasRange } from "./view.js";

const BAR_WIDTH = 3;
const AXIS_HEIGHT = 16;
const PAUSE_HEIGHT = 4;
const TICK_SPACING = 90;
/** A press that moves less is a click; one this near a range's edge takes hold of it. */
const GRIP = 4;

/** A bar's parts, from the bottom: matches of the search, each kind of frame, waiting threads. */
const MATCHED_BAND = 0;
const WAITING_BAND = KIND_NAMES.length + 1;
const BAND_COUNT = WAITING_BAND + 1;

/**
 * The weight in each band of each bar.
 * @param {import("./scene.js").Scene} scene
 * @param {import("./times.js").Times} times
 * @param {number} count
 */
function sumBars({ tree, chosen, search, view }, times, count) {
  const { layer, layerIndex, admitted } = chosen;
  const bandOfRow = Int8Array.from(layer.node, (node, row) => {
    if (!admitted[layer.context[row]]) return -1;
    if (search?.covered[node]) return MATCHED_BAND;
    return layer.contexts[layer.context[row]].state === "running"
      ? 1 + tree.kind(tree.functionOf[node])
      : WAITING_BAND;
  });
  const { row, weight, samples, ticks } = times.data.layers[layerIndex];
  const instants = times.instants[layerIndex];
  const bars = new Float64Array(count * BAND_COUNT);
  for (let i = 0; i < instants.length; i++) {
    const band = bandOfRow[row[i]];
    // Within the range, a block counts if it is live at the range's end.
    const judged = view.from <= instants[i] && instants[i] < view.to ? view.to : Infinity;
    if (band < 0 || times.isFreed(layerIndex, i, judged)) continue;
    // A sample stands for the time before it, and a sum of samples for the slice after its time.
    const isSpread = ["samples", "blame"].includes(layer.metric) && ticks[i] === samples[i];
    const isSlice = times.data.grain > 1 && ticks[i] === 1;
    const start = count * times.positionOf(instants[i] - (isSpread && !isSlice ? weight[i] : 0));
    const end = count * times.positionOf(instants[i] + (isSlice ? times.data.grain : 0));
    if (end <= start) bars[Math.min(Math.floor(end), count - 1) * BAND_COUNT + band] += weight[i];
    for (let bar = Math.floor(start); start < end && bar < end; bar++) {
      bars[bar * BAND_COUNT + band] +=
        (weight[i] * (Math.min(end, bar + 1) - Math.max(start, bar))) / (end - start);
    }
  }
  return bars;
}

export class Strip {
  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./times.js").Times} times
   * @param {import("./colours.js").Palette} palette
   * @param {import("./view.js").Update} update
   */
  constructor(scene, times, palette, update) {
    this.scene = scene;
    this.times = times;
    this.palette = palette;
    this.update = update;
    this.canvas = byId("strip", HTMLCanvasElement);
    this.bars = new Float64Array();
    /**
     * While a button is down. A range grows from its `anchor`; one that is being moved has none.
     * @type {{x: number, anchor?: number, range: number[], hasMoved: boolean} | null}
     */
    this.drag = null;

    this.canvas.addEventListener("pointerdown", (event) => this.#onPress(event));
    this.canvas.addEventListener("pointermove", (event) => this.#onMove(event));
    this.canvas.addEventListener("pointerup", () => this.#onRelease());
    this.canvas.addEventListener("pointercancel", () => (this.drag = null));
    this.canvas.addEventListener("pointerleave", hideTooltip);
    this.canvas.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
  }

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./colours.js").Palette} palette
   */
  show(scene, palette) {
    const rangeKeys = scene.chosen.layer.hasFreedBlocks
      ? /** @type {const} */ (["from", "to"])
      : [];
    if (!agree(scene.view, this.scene.view, ...FILTER_KEYS, "search", ...rangeKeys))
      this.bars = new Float64Array();
    this.scene = scene;
    this.palette = palette;
    this.#draw();
  }

  get #width() {
    return this.canvas.clientWidth;
  }

  /** The range's edges, in pixels. */
  get #range() {
    const { from, to } = this.scene.view;
    return [from, to].map((time) => this.times.positionOf(time) * this.#width);
  }

  #draw() {
    const width = this.#width;
    const height = this.canvas.clientHeight;
    const count = Math.ceil(width / BAR_WIDTH);
    if (this.bars.length !== count * BAND_COUNT) this.bars = sumBars(this.scene, this.times, count);
    const pen = startDrawing(this.canvas, width, height);
    this.#drawBars(pen, count, height);
    this.#drawAxis(pen);

    pen.fillStyle = this.palette.pause;
    for (const { start, end } of listPauses(this.scene)) {
      const x = this.times.positionOf(start) * width;
      pen.fillRect(
        x,
        AXIS_HEIGHT,
        Math.max(this.times.positionOf(end) * width - x, 1),
        PAUSE_HEIGHT,
      );
    }
    if (!hasRange(this.scene.view)) return;
    const [left, right] = this.#range;
    pen.fillStyle = styleColour("paper");
    pen.globalAlpha = 0.7;
    pen.fillRect(0, AXIS_HEIGHT, left, height);
    pen.fillRect(right, AXIS_HEIGHT, width, height);
    pen.globalAlpha = 1;
    pen.strokeStyle = styleColour("accent");
    pen.lineWidth = 2;
    pen.strokeRect(
      Math.round(left),
      AXIS_HEIGHT,
      Math.round(right - left),
      height - AXIS_HEIGHT - 1,
    );
  }

  /** @param {number} bar */
  #barWeight(bar) {
    return this.bars
      .subarray(bar * BAND_COUNT, (bar + 1) * BAND_COUNT)
      .reduce((sum, weight) => sum + weight, 0);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} count
   * @param {number} height
   */
  #drawBars(pen, count, height) {
    const { palette } = this;
    const colours = [
      palette.match,
      ...KIND_NAMES.map((_, kind) => (this.scene.search ? palette.waiting : palette.ofKind(kind))),
      palette.waiting,
    ];
    const tallest = Math.max(...Array.from({ length: count }, (_, bar) => this.#barWeight(bar)));
    const scale = (height - AXIS_HEIGHT - PAUSE_HEIGHT - 1) / (tallest || 1);
    const edge = (/** @type {number} */ bar) => Math.round((bar * this.#width) / count);
    for (let bar = 0; bar < count; bar++) {
      for (let band = 0, y = height; band < BAND_COUNT; band++) {
        const size = this.bars[bar * BAND_COUNT + band] * scale;
        pen.fillStyle = colours[band];
        pen.fillRect(edge(bar), (y -= size), edge(bar + 1) - edge(bar), size);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  #drawAxis(pen) {
    const { times } = this;
    const { clock } = times;
    const step = clock.stepFor((times.length * TICK_SPACING) / this.#width);
    pen.font = pen.font.replace("12px", "10px");
    pen.fillStyle = styleColour("faint");
    let free = 0;
    for (const { start, end } of times.pieces) {
      const [first, last] = [start, end].map((time) => (time + clock.shift) / step);
      for (let tick = Math.ceil(first); tick <= last; tick++) {
        const time = tick * step - clock.shift;
        const x = Math.round(times.positionOf(time) * this.#width);
        const text = clock.format(time);
        const textEnd = x + 4 + pen.measureText(text).width;
        if (x < free || textEnd > this.#width) continue;
        pen.fillRect(x, 4, 0.5, AXIS_HEIGHT - 6);
        pen.fillText(text, x + 4, AXIS_HEIGHT / 2 + 1);
        free = textEnd + 8;
      }
    }
  }

  /**
   * Rounds the edges to the digits that a pixel can tell apart.
   * @param {number[]} edges In pixels, in any order.
   * @param {boolean} isPassing
   */
  #select(edges, isPassing) {
    const { times } = this;
    const step = Math.max(
      10 ** Math.floor(Math.log10(times.length / this.#width)),
      times.data.grain,
    );
    const [left, right] = edges.sort((a, b) => a - b);
    const shift = times.data.grain > 1 ? 0 : times.clock.shift;
    const [from, to] = [left, right].map(
      (x) => Math.round((times.timeAt(x / this.#width) + shift) / step) * step - shift,
    );
    this.update(
      {
        from: left <= 0 ? -Infinity : from,
        to: right >= this.#width ? Infinity : Math.max(to, from + step),
      },
      isPassing,
    );
  }

  /**
   * @param {number[]} range
   * @param {number} distance
   */
  #shifted([left, right], distance) {
    const possible = Math.min(Math.max(distance, -left), this.#width - right);
    return [left + possible, right + possible];
  }

  /**
   * What a press at `x` would take hold of.
   * @param {number} x
   */
  #gripAt(x) {
    const [left, right] = hasRange(this.scene.view) ? this.#range : [NaN, NaN];
    if (Math.abs(x - left) <= GRIP) return { anchor: right, cursor: "ew-resize" };
    if (Math.abs(x - right) <= GRIP) return { anchor: left, cursor: "ew-resize" };
    return left < x && x < right ? { cursor: "grab" } : { anchor: x, cursor: "" };
  }

  /** @param {PointerEvent} event */
  #onPress({ button, offsetX: x, pointerId }) {
    if (button !== 0) return;
    this.canvas.setPointerCapture(pointerId);
    this.drag = { x, anchor: this.#gripAt(x).anchor, range: this.#range, hasMoved: false };
    hideTooltip();
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const { drag } = this;
    const x = event.offsetX;
    if (!drag) {
      this.canvas.style.cursor = this.#gripAt(x).cursor;
      this.#explain(event);
    } else if (drag.hasMoved || Math.abs(x - drag.x) >= GRIP) {
      this.#select(
        drag.anchor === undefined ? this.#shifted(drag.range, x - drag.x) : [drag.anchor, x],
        drag.hasMoved,
      );
      drag.hasMoved = true;
    }
  }

  #onRelease() {
    if (this.drag && !this.drag.hasMoved) this.update(WHOLE_TIME);
    this.drag = null;
  }

  /** @param {PointerEvent} event */
  #explain(event) {
    const { times } = this;
    const { layer } = this.scene.chosen;
    const count = this.bars.length / BAND_COUNT;
    const bar = Math.min(Math.floor((event.offsetX / this.#width) * count), count - 1);
    const weight = this.#barWeight(bar);
    const threads = ((weight * count) / (times.length || 1)).toFixed(2);
    /** @type {[string, string][]} */
    const facts = [
      layer.metric === "samples"
        ? ["Threads", threads]
        : [layer.title, formatWeight(weight, layer.unit)],
    ];
    const [early, late] = [-GRIP, GRIP].map((offset) =>
      times.timeAt((event.offsetX + offset) / this.#width),
    );
    facts.push(...explainPauses(this.scene, early, late));
    const time = times.timeAt(event.offsetX / this.#width);
    showTooltip(event, times.clock.describe(time), "Drag to select a range", facts);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const [left, right] = this.#range;
    const quarter = (right - left) / 4;
    /** @type {Record<string, number[] | undefined>} */
    const moves = {
      ArrowLeft: this.#shifted([left, right], -2 * quarter),
      ArrowRight: this.#shifted([left, right], 2 * quarter),
      "+": [left + quarter, right - quarter],
      "-": [left - 2 * quarter, right + 2 * quarter],
    };
    const edges = moves[event.key];
    if (edges && !event.ctrlKey && !event.metaKey && !event.altKey) this.#select(edges, false);
  }
}
