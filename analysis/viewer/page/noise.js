// Judges a change between two sides, with the formula of analysis/profile/comparison.c.
import { formatGrowth, formatWeight } from "./figures.js";

/**
 * @typedef {object} Side
 * @property {import("./data.js").Layer} layer
 * @property {import("./sums.js").Sums} weights
 * @property {import("./sums.js").Sums} variances
 * @property {Uint8Array} admitted By context.
 */

/**
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {number} growth
 * @property {"worse" | "better" | "noise"} verdict
 */

/**
 * The time that the threads which pass the filters could have run, or 0 for a metric from events.
 * @param {Side} side
 */
function findCapacity({ layer, weights, admitted }) {
  const { capacity = 0, duration = 0 } = layer.side ?? {};
  if (!capacity || !admitted.includes(0)) return capacity;
  const threads = layer.contexts.filter((_, i) => admitted[i]).map(({ identity }) => identity);
  return Math.max(weights.whole, new Set(threads).size * duration);
}

export class Comparison {
  /**
   * @param {NonNullable<import("./data.js").Data["comparison"]>} settings
   * @param {Side[]} sides
   * @param {number} functionsLeft How many functions the view has, for each that profd judged.
   */
  constructor(settings, sides, functionsLeft) {
    this.settings = settings;
    this.sides = sides;
    const [before, after] = sides;
    // Shares are of what the filters leave.
    const scale =
      settings.basis === "share" && before.weights.whole
        ? after.weights.whole / before.weights.whole
        : (before.layer.side?.scale ?? 1);
    this.scales = [scale, 1];
    this.capacities = sides.map(findCapacity);
    this.standardErrors = Math.sqrt(settings.standardErrors ** 2 + 2 * Math.log(functionsLeft));
    this.whole = this.judge((sums) => sums.whole);
  }

  /**
   * @param {import("./sums.js").Pick} pick
   * @returns {Change}
   */
  judge(pick) {
    let variance = 0;
    const [before, after] = this.sides.map(({ layer, weights, variances }, index) => {
      const tick = layer.side?.tick ?? 0;
      const capacity = this.capacities[index];
      const weight = pick(weights);
      const missed = capacity ? 1 - weight / capacity : 1;
      variance +=
        this.scales[index] ** 2 *
        (pick(variances) * missed + (weight * this.settings.timerError) ** 2 + tick ** 2);
      return weight * this.scales[index];
    });
    const growth = after - before;
    const isNoise = Math.abs(growth) <= this.standardErrors * Math.sqrt(variance);
    return { before, after, growth, verdict: isNoise ? "noise" : growth > 0 ? "worse" : "better" };
  }

  /**
   * "1.00 s → 1.10 s, +10.00%".
   * @param {Change} change
   */
  describe({ before, after, growth, verdict }) {
    const { unit } = this.sides[0].layer;
    return (
      `${formatWeight(before, unit)} → ${formatWeight(after, unit)}, ` +
      formatGrowth(growth, before) +
      (verdict === "noise" ? ", within noise" : "")
    );
  }
}
