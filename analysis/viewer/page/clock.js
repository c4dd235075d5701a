// The times of the strip: from the recording's start, or as the clock showed them.
import { formatInstant } from "./figures.js";

const SECOND = 1e9;
const DAY = 86400 * SECOND;
/** A shorter recording is read by its own seconds, unless it is from the history. */
const SHORTEST_ON_CLOCK = 60 * SECOND;
const ROUND_SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800, 21600, 43200,
];

/**
 * The least of 1, 2, 5, 10, 20, ... that reaches `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export class Clock {
  /**
   * @param {import("./data.js").TimeData} data
   * @param {number} span From the first recording's start to the last one's end.
   */
  constructor({ clock, grain, isHistory }, span) {
    this.start = clock;
    this.isShown = isHistory || span >= SHORTEST_ON_CLOCK;
    this.needsDates = span > DAY / 2;
    this.isCoarse = grain > 1;
    /** What makes a time one that has round steps: where the clock is shown, since midnight. */
    this.shift = this.isShown ? clock.sinceMidnight : 0;
  }

  /**
   * The distance between two ticks of the axis.
   * @param {number} least
   */
  stepFor(least) {
    if (!this.isShown || least <= SECOND) return roundStep(least);
    const seconds = ROUND_SECONDS.find((each) => each * SECOND >= least);
    return seconds ? seconds * SECOND : DAY * roundStep(least / DAY);
  }

  /**
   * "14:05:30.25", in the zone in which the page was exported.
   * @param {number} time
   * @param {boolean} [hasDate]
   */
  read(time, hasDate = this.needsDates) {
    const since = this.start.sinceMidnight + time;
    const seconds = Math.floor(since / SECOND);
    const text = new Date(1000 * (this.start.midnight + seconds)).toJSON() ?? "";
    const digits = String(Math.round(since - seconds * SECOND)).padStart(9, "0");
    const fraction = `.${this.isCoarse ? digits.slice(0, 3) : digits}`.replace(/\.?0*$/, "");
    return text.slice(hasDate ? 0 : 11, 19).replace("T", " ") + fraction;
  }

  /**
   * As --from and --to take it.
   * @param {number} time
   */
  format(time) {
    return this.isShown ? this.read(time) : formatInstant(time);
  }

  /**
   * Both forms, to the millisecond.
   * @param {number} time
   */
  describe(time) {
    const rounded = Math.round((time + this.start.sinceMidnight) / 1e6) * 1e6;
    const onClock = this.read(rounded - this.start.sinceMidnight, this.isShown);
    return `${(time / SECOND).toFixed(3)} s · ${onClock} ${this.start.zone}`;
  }
}
