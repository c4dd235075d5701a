// Sums up one figure over the runs of two sides, as analysis/profile/run_spread.c does.
const OUTLIER_DEVIATIONS = 6;
const OUTLIER_SHARE = 0.25;
const RUNS_FOR_A_SLOW_ONE = 4;

/** @param {number[]} values */
const ascending = (values) => [...values].sort((a, b) => a - b);

/** @param {number[]} values */
const lowerMedian = (values) => ascending(values)[(values.length - 1) >> 1];

/** @param {number[][]} sides */
function replaceOutliers(sides) {
  const medians = sides.map(lowerMedian);
  const deviations = sides.flatMap((values, side) =>
    ascending(values.map((value) => Math.abs(value - medians[side]))).slice(1),
  );
  const reach = deviations.length > 1 ? OUTLIER_DEVIATIONS * lowerMedian(deviations) : 0;
  const [lower, higher] = ascending(medians);
  const low = lower - Math.max(reach, OUTLIER_SHARE * lower);
  const high = higher + Math.max(reach, OUTLIER_SHARE * higher);
  return sides.map((values, side) =>
    values.map((value) => (value < low || value > high ? medians[side] : value)),
  );
}

/**
 * Each side's mean, the variance of their difference, and its degrees of freedom.
 * @param {number[][]} sides
 */
export function findRunSpread(sides) {
  let [squares, freedom, inverseCounts] = [0, 0, 0];
  const means = replaceOutliers(sides).map((values) => {
    const kept = values.length - Math.floor(values.length / RUNS_FOR_A_SLOW_ONE);
    const counted = ascending(values).map((value, _, all) => Math.min(value, all[kept - 1]));
    const mean = counted.reduce((sum, value) => sum + value) / counted.length;
    for (const value of counted) squares += (value - mean) ** 2;
    freedom += kept - 1;
    inverseCounts += 1 / kept;
    return mean;
  });
  return { means, freedom, variance: freedom ? (squares / freedom) * inverseCounts : 0 };
}
