// Judges a change between two sides, with the formula of analysis/profile/comparison.c.
import { formatGrowth, formatWeight } from "./figures.js";
import { findRunSpread } from "./spread.js";

/**
 * @typedef {object} Side
 * @property {import("./data.js").Layer} layer
 * @property {import("./sums.js").Sums} weights
 * @property {import("./sums.js").Sums} variances
 * @property {{share: number, weights: import("./sums.js").Sums}[]} runs Empty for a single one.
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
    const { means } = this.#spreadOf((sums) => sums.whole);
    this.bothWholes = means[0] + means[1];
    this.whole = this.judge((sums) => sums.whole);
  }

  /** @param {import("./sums.js").Pick} pick */
  #spreadOf(pick) {
    const sides = this.sides.map(({ weights, runs }, index) => {
      const isByShare = this.settings.basis === "share" && weights.whole;
      const values = runs.map((run) => {
        const share = isByShare ? run.weights.whole / weights.whole : run.share;
        return share > 0 ? pick(run.weights) / share : pick(weights);
      });
      return (runs.length ? values : [pick(weights)]).map((value) => value * this.scales[index]);
    });
    return findRunSpread(sides);
  }

  /**
   * @param {import("./sums.js").Pick} pick
   * @returns {Change}
   */
  judge(pick) {
    const runs = this.#spreadOf(pick);
    let variance = 0;
    this.sides.forEach(({ layer, weights, variances }, index) => {
      const tick = layer.side?.tick ?? 0;
      const [capacity, scale] = [this.capacities[index], this.scales[index]];
      const [sum, weight] = [pick(weights), scale ? runs.means[index] / scale : 0];
      const missed = capacity ? 1 - sum / capacity : 1;
      const chance = pick(variances) * (sum ? weight / sum : 1) * missed;
      variance += scale ** 2 * (chance + (weight * this.settings.timerError) ** 2 + tick ** 2);
    });
    const [before, after] = runs.means;
    const growth = after - before;
    const freedom = Math.max(runs.freedom, this.settings.leastFreedom);
    const odds =
      this.settings.spreadOdds * Math.max(this.bothWholes / Math.max(before + after, 1), 1);
    const spread = freedom * (odds ** (2 / freedom) - 1) * Math.max(runs.variance - variance, 0);
    const isNoise = Math.abs(growth) <= Math.sqrt(this.standardErrors ** 2 * variance + spread);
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
