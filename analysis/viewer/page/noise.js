// Judges a change between two sides, with the formula of analysis/profile/comparison.c.
import { formatGrowth, formatWeight } from "./figures.js";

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
    this.whole = this.judge((sums) => sums.whole);
  }

  /**
   * The square of the noise that runs add to that of sampling.
   * @param {import("./sums.js").Pick} pick
   * @param {number} sampling Its variance.
   * @param {number} weight Of both sides.
   */
  #spreadNoiseSquared(pick, sampling, weight) {
    let [scatter, freedom, inverseCounts, whole] = [0, 0, 0, 0];
    this.sides.forEach(({ weights, runs }, index) => {
      const count = runs.length || 1;
      const sum = runs.length ? pick(weights) : 0;
      const isByShare = this.settings.basis === "share" && weights.whole;
      for (const run of runs) {
        const share = isByShare ? run.weights.whole / weights.whole : run.share;
        scatter += (this.scales[index] * count * (pick(run.weights) - share * sum)) ** 2;
      }
      freedom += count - 1;
      inverseCounts += 1 / count;
      whole += weights.whole * this.scales[index];
    });
    const excess = freedom ? (scatter / freedom) * inverseCounts - sampling : 0;
    const odds = (this.settings.spreadOdds * whole) / Math.max(weight, 1);
    return excess > 0 ? freedom * (odds ** (2 / freedom) - 1) * excess : 0;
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
    const spread = this.#spreadNoiseSquared(pick, variance, before + after);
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
