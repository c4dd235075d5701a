// Numbers as `profd report` prints them.

/** @param {number} count */
export function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/**
 * Like printf, it takes an exact half to the even digit, which toFixed() does not.
 * @param {number} value
 * @param {number} decimals
 */
function formatFixed(value, decimals) {
  const isHalf = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function formatScaled(value, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && value >= step - 0.5; unit++) value /= step;
  const decimals = unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${formatFixed(value, decimals)} ${units[unit]}`;
}

/**
 * @param {number} weight
 * @param {import("./data.js").Layer["unit"]} unit
 */
export function formatWeight(weight, unit) {
  if (unit === "bytes") return formatScaled(weight, 1024, ["B", "KiB", "MiB", "GiB"]);
  if (unit === "count" || !weight) return formatCount(weight);
  return formatScaled(weight, 1000, ["ns", "us", "ms", "s"]);
}

/**
 * Reads 100.00% or 0.00% only when that is exact.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole > 0 ? 100 * (part / whole) : 0;
  if (percent > 0 && percent < 0.005) return "<0.01%";
  return `${formatFixed(part < whole ? Math.min(percent, 99.99) : percent, 2)}%`;
}

/**
 * @param {number} growth
 * @param {number} base
 */
export function formatGrowth(growth, base) {
  if (!base && growth) return "new";
  const percent = base ? (100 * growth) / base : 0;
  return `${growth < 0 ? "" : "+"}${formatFixed(percent, Math.abs(percent) < 100 ? 2 : 0)}%`;
}

/**
 * With all its digits, as --from and --to take it.
 * @param {number} nanoseconds
 */
export function formatInstant(nanoseconds) {
  return `${(nanoseconds / 1e9).toFixed(9).replace(/\.?0+$/, "")} s`;
}
