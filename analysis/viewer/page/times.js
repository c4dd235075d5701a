// When things happened: the time axis, and the weights within a range of it.
import { Clock } from "./clock.js";

export class Times {
  /** @param {import("./data.js").TimeData} data */
  constructor(data) {
    this.data = data;
    this.instants = data.layers.map(({ timeDelta }) => {
      const instants = new Float64Array(timeDelta.length);
      for (let i = 0, time = 0; i < instants.length; i++) instants[i] = time += timeDelta[i];
      return instants;
    });

    /**
     * The axis leaves out the gaps between recordings.
     * @type {{start: number, end: number, position: number}[]}
     */
    this.pieces = [];
    this.length = 0;
    for (const [start, end] of [...data.stretches].sort((a, b) => a[0] - b[0])) {
      const last = this.pieces.at(-1);
      if (last && start <= last.end) {
        this.length += Math.max(end - last.end, 0);
        last.end = Math.max(end, last.end);
      } else {
        this.pieces.push({ start, end, position: this.length });
        this.length += end - start;
      }
    }
    this.clock = new Clock(data, (this.pieces.at(-1)?.end ?? 0) - (this.pieces[0]?.start ?? 0));
  }

  /**
   * The last piece that begins at or before `value`, or else the first.
   * @param {"start" | "position"} key
   * @param {number} value
   */
  findPiece(key, value) {
    let low = 0;
    for (let high = this.pieces.length - 1; low < high;) {
      const middle = (low + high + 1) >> 1;
      if (this.pieces[middle][key] <= value) low = middle;
      else high = middle - 1;
    }
    return this.pieces[low];
  }

  /**
   * Where `time` lies on the axis, from 0 to 1.
   * @param {number} time
   */
  positionOf(time) {
    const { start, end, position } = this.findPiece("start", time);
    return (position + Math.min(Math.max(time, start), end) - start) / (this.length || 1);
  }

  /** @param {number} fraction */
  timeAt(fraction) {
    const along = Math.min(Math.max(fraction, 0), 1) * this.length;
    const { start, position } = this.findPiece("position", along);
    return start + along - position;
  }

  /**
   * Whether a moment is a block that was freed before `time`.
   * @param {number} layer
   * @param {number} moment
   * @param {number} time
   */
  isFreed(layer, moment, time) {
    const lifetime = this.data.layers[layer].lifetime?.[moment] ?? 0;
    return lifetime > 0 && this.instants[layer][moment] + lifetime < time;
  }

  /**
   * The rows' sums within a range. Cuts a long wait as `profd report --from --to` does.
   * @param {number} layer
   * @param {number} rowCount
   * @param {number} from
   * @param {number} to
   */
  sumRange(layer, rowCount, from, to) {
    const { row, weight, samples, ticks } = this.data.layers[layer];
    const instants = this.instants[layer];
    const sums = { weight: new Float64Array(rowCount), samples: new Float64Array(rowCount) };
    for (let i = 0; i < instants.length; i++) {
      if (ticks[i] > 1) {
        const early = ticksSince(from, instants[i], weight[i], ticks[i]);
        const late = ticksSince(to, instants[i], weight[i], ticks[i]);
        if (early <= late) continue;
        sums.weight[row[i]] +=
          Math.floor((weight[i] * early) / ticks[i]) - Math.floor((weight[i] * late) / ticks[i]);
        sums.samples[row[i]] += early - late;
      } else if (from <= instants[i] && instants[i] < to && !this.isFreed(layer, i, to)) {
        sums.weight[row[i]] += weight[i];
        sums.samples[row[i]] += samples[i];
      }
    }
    return sums;
  }
}

/**
 * @param {number} time
 * @param {number} lastTick
 * @param {number} weight
 * @param {number} ticks
 */
function ticksSince(time, lastTick, weight, ticks) {
  const step = Math.max(Math.floor(weight / ticks), 1);
  return time > lastTick ? 0 : Math.min(Math.floor((lastTick - time) / step) + 1, ticks);
}
