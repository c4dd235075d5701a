// The pauses in which a runtime stopped its threads.
import { formatCount, formatWeight } from "./figures.js";
import { admitsThread } from "./scene.js";

/**
 * @param {import("./view.js").View} view
 * @param {import("./data.js").Pause} pause
 */
function admitsPause({ program, thread }, pause) {
  return (!program || program === pause.program) && admitsThread(thread, pause);
}

/**
 * "12 GC pauses: 48.0 ms, the longest 9.10 ms". As in `profd report`, a pause belongs whole to the
 * instant and the thread that ended it.
 * @param {import("./scene.js").Scene} scene
 */
export function describePauses({ times, view }) {
  const counted = times?.data.pauses.filter(({ length }) => length !== undefined) ?? [];
  if (!counted.length || (view.state && view.state !== "running")) return "";
  const lengths = counted
    .filter(({ end }) => view.from <= end && end < view.to)
    .filter((pause) => admitsPause(view, pause))
    .map(({ length = 0 }) => length);
  const total = lengths.reduce((sum, length) => sum + length, 0);
  const longest = lengths.reduce((most, length) => Math.max(most, length), 0);
  return (
    `${formatCount(lengths.length)} GC pause${lengths.length === 1 ? "" : "s"}` +
    (view.label ? " under any label" : "") +
    (lengths.length ? `: ${formatWeight(total, "time")}` : "") +
    (lengths.length > 1 ? `, the longest ${formatWeight(longest, "time")}` : "")
  );
}

/**
 * Those that stopped the chosen threads.
 * @param {import("./scene.js").Scene} scene
 */
export function listPauses({ times, view }) {
  const ofProcess = { ...view, thread: view.thread.split("/")[0] };
  return times?.data.pauses.filter((pause) => admitsPause(ofProcess, pause)) ?? [];
}

/**
 * A tooltip's facts on the pauses that overlap a time.
 * @param {import("./scene.js").Scene} scene
 * @param {number} early
 * @param {number} late
 * @returns {[string, string][]}
 */
export function explainPauses(scene, early, late) {
  /** @type {Map<string, {count: number, total: number}>} */
  const kinds = new Map();
  for (const { name, start, end, length = end - start } of listPauses(scene)) {
    if (start > late || end < early) continue;
    const kind = name.replace(/ \(.*/, "");
    const { count = 0, total = 0 } = kinds.get(kind) ?? {};
    kinds.set(kind, { count: count + 1, total: total + length });
  }
  return [...kinds].map(([kind, { count, total }]) => [
    count > 1 ? `${formatCount(count)} ${kind}s` : kind,
    formatWeight(total, "time"),
  ]);
}
