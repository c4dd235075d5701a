// What profd puts in the page. Tables are columns, and texts are indexes of `strings`.

/**
 * Function, place and node 0 stand for the root. Nodes come depth first; each is a child of the
 * node that lies `climb` steps above the one before it.
 * @typedef {object} Data
 * @property {string} target
 * @property {string} about
 * @property {string} frames The value of --frames that the layers themselves show.
 * @property {string[]} warnings
 * @property {number} noteCount
 * @property {string[]} strings
 * @property {Record<"name" | "bareName" | "module" | "kind" | "inlined", number[]>} functions
 * @property {{function: number[], file: number[], line: number[]}} places
 * @property {{climb: number[], place: number[]}} nodes
 * @property {number} [firstProgram] The functions from this one on stand for programs.
 * @property {boolean} [hasTimes] Not in a comparison, nor for another tool's profile.
 * @property {Layer[]} layers One for each metric, or the two sides of a comparison.
 * @property {{basis: string, standardErrors: number, judgedCount: number, timerError: number, spreadOdds: number, leastFreedom: number}} [comparison]
 */

/**
 * A row is the sum of all samples with one stack and one context.
 * @typedef {object} Layer
 * @property {string} metric
 * @property {string} title
 * @property {"time" | "bytes" | "count"} unit
 * @property {string} counted
 * @property {string} quality
 * @property {boolean} hasLosses
 * @property {boolean} hasSplits Its time divides into running, runnable and waiting.
 * @property {Context[]} contexts
 * @property {number[]} node
 * @property {number[]} context
 * @property {number[]} samples
 * @property {number[]} weight
 * @property {Record<string, {node: number[], quality: string}>} [views] What other values of --frames change.
 * @property {import("./source.js").Source} [source] Only with --include-source or --open.
 * @property {boolean} [hasFreedBlocks] Its moments go on into the rows of allocated bytes.
 * @property {Record<"scale" | "capacity" | "duration" | "tick", number> & {variance: number[], runs: Run[]}} [side]
 */

/**
 * One of several files on a side of a comparison.
 * @typedef {object} Run
 * @property {number} share Of its side, if all runs were alike.
 * @property {number[]} row
 * @property {number[]} weight
 */

/**
 * @typedef {object} Context
 * @property {number} identity Of the thread, whose tid may have been reused.
 * @property {number} pid
 * @property {number} tid
 * @property {number} process
 * @property {number} thread
 * @property {string} state
 * @property {number} [waitsOn] A lock, file, pipe or the like.
 * @property {number[]} labels Each reads "key=value".
 */

/**
 * Nanoseconds from the start of the first recording.
 * @typedef {object} TimeData
 * @property {number} grain A range is exact only between its multiples.
 * @property {{midnight: number, sinceMidnight: number, zone: string}} clock The start: its local
 * day in seconds since 1970, and its time of day.
 * @property {boolean} isHistory
 * @property {[number, number][]} stretches
 * @property {Pause[]} pauses
 * @property {Outlier[]} slowestSpans
 * @property {Outlier[]} longestWaits
 * @property {Moments[]} layers
 */

/**
 * @typedef {object} Outlier
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} isCut It may be longer.
 */

/**
 * @typedef {object} Pause
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {string} program
 * @property {number} pid
 * @property {number} tid
 * @property {number} [length] Before clipping; only of one that `profd report` counts.
 */

/**
 * A moment's weight is spread evenly over its ticks, of which the last is at its time.
 * For live bytes, `lifetime` tells how much later it was freed, or is 0 if it never was.
 * @typedef {Record<"timeDelta" | "row" | "weight" | "samples" | "ticks", number[]> & {lifetime?: number[]}} Moments
 */

/** The values of --frames, and their texts in the menu. */
export const FRAME_VIEWS = new Map([
  ["mixed", "Mixed frames"],
  ["all", "All frames"],
  ["managed", "Managed frames"],
  ["native", "Native frames"],
]);

/**
 * The layer as a value of --frames shows it.
 * @param {Layer} layer
 * @param {string} frames
 * @returns {Layer}
 */
export function inView(layer, frames) {
  return FRAME_VIEWS.has(frames) ? { ...layer, ...layer.views?.[frames] } : layer;
}

/**
 * The JSON in an element, or null if the page has none of that name.
 * @param {string} id
 * @returns {Promise<unknown>}
 */
export async function readBlock(id) {
  const base64 = document.getElementById(id)?.textContent;
  if (!base64) return null;
  const packed = await fetch(`data:application/gzip;base64,${base64}`);
  return new Response(packed.body?.pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * Gives live bytes a row without weight for each row of allocated bytes, since a block that was
 * freed is still live in a range that ends before its free.
 * @param {Data} data
 */
export function addRowsOfFreedBlocks({ layers }) {
  const live = layers.find(({ hasFreedBlocks }) => hasFreedBlocks);
  const allocated = layers.find(({ metric }) => metric === "alloc-bytes");
  if (!live || !allocated) return;
  const zeros = allocated.node.map(() => 0);
  live.context = live.context.concat(allocated.context.map((each) => live.contexts.length + each));
  live.contexts = live.contexts.concat(allocated.contexts);
  for (const frames of live.views ? FRAME_VIEWS.keys() : []) {
    const [own, more] = [live, allocated].map((layer) => inView(layer, frames));
    live.views = {
      ...live.views,
      [frames]: { quality: own.quality, node: own.node.concat(more.node) },
    };
  }
  live.node = live.node.concat(allocated.node);
  live.samples = live.samples.concat(zeros);
  live.weight = live.weight.concat(zeros);
}
