// The menus of programs, threads, labels and states. A choice's share is of what the other filters leave.
import { FRAME_VIEWS } from "./data.js";
import { byId } from "./elements.js";
import { formatCount, formatShare } from "./figures.js";
import { admitContexts } from "./scene.js";

/** A menu lists the heaviest. The address can name any. */
const MOST_CHOICES = 300;

/**
 * For each menu: its first entry, and the values and texts that a context counts for.
 * @type {Record<"program" | "thread" | "label" | "state", [string, (context: import("./data.js").Context, strings: string[]) => [string, string][]]>}
 */
export const MENUS = {
  program: ["All programs", ({ process }, strings) => [[strings[process], strings[process]]]],
  thread: [
    "All threads",
    ({ pid, tid, process, thread }, strings) => [
      [`${pid}`, `${strings[process]}, process ${pid}`],
      [`${pid}/${tid}`, `${strings[thread]}, thread ${tid}`],
    ],
  ],
  label: [
    "All labels",
    ({ labels }, strings) => labels.map((label) => [strings[label], strings[label]]),
  ],
  state: ["All states", ({ state }) => [[state, state === "gil" ? "waiting for the GIL" : state]]],
};

/**
 * By context: its weight under all filters but that of one menu.
 * @param {import("./scene.js").Scene} scene
 * @param {keyof typeof MENUS} id
 */
function weighContexts({ tree, chosen: { layer, rows }, view }, id) {
  const admitted = admitContexts(tree, layer, { ...view, [id]: "" });
  const weights = new Float64Array(layer.contexts.length);
  layer.context.forEach((context, row) => {
    if (admitted[context]) weights[context] += rows.weight[row];
  });
  return weights;
}

/**
 * @param {import("./scene.js").Scene} scene
 * @param {keyof typeof MENUS} id
 */
function listChoices(scene, id) {
  const { strings, layers, comparison } = scene.tree.data;
  const { layer, layerIndex } = scene.chosen;
  const weights = weighContexts(scene, id);
  // What only the other side of a comparison has is a choice too.
  const others = comparison ? layers.filter((_, index) => index !== layerIndex) : [];
  const all = [layer, ...others].flatMap(({ contexts }) => contexts);
  /** @type {Map<string, {text: string, weight: number, contexts: number}>} */
  const choices = new Map();
  all.forEach((context, index) => {
    for (const [value, text] of new Map(MENUS[id][1](context, strings))) {
      const { weight = 0, contexts = 0 } = choices.get(value) ?? {};
      choices.set(value, { text, weight: weight + (weights[index] ?? 0), contexts: contexts + 1 });
    }
  });
  const current = scene.view[id];
  const drop = (/** @type {string} */ value) => value === current || choices.delete(value);
  // A choice that leaves everything, or no more than its process's only thread, is none. The other
  // filters have no say in that, so that menus do not come and go.
  for (const [value, { contexts }] of choices) {
    const process = id === "thread" && value.split("/")[0];
    if (process && process !== value && choices.get(process)?.contexts === contexts) drop(process);
    if (contexts === all.length && id !== "label") drop(value);
  }
  const whole = weights.reduce((sum, weight) => sum + weight, 0);
  const options = [...choices]
    .sort((a, b) => b[1].weight - a[1].weight)
    .filter(([value], index) => index < MOST_CHOICES || value === current)
    .map(
      ([value, { text, weight }]) =>
        new Option(`${text.slice(0, 100)} · ${formatShare(weight, whole)}`, value),
    );
  if (choices.size > options.length) {
    const rest = new Option(`and ${formatCount(choices.size - options.length)} lighter ones`);
    options.push(Object.assign(rest, { disabled: true }));
  }
  return options;
}

/** @param {import("./scene.js").Scene} scene */
export function showMenus(scene) {
  const { chosen, view } = scene;
  byId("metric", HTMLSelectElement).value = chosen.layer.metric;
  byId("frames", HTMLSelectElement).value = FRAME_VIEWS.has(view.frames)
    ? view.frames
    : scene.tree.data.frames;
  for (const id of /** @type {(keyof typeof MENUS)[]} */ (Object.keys(MENUS))) {
    const options = listChoices(scene, id);
    if (view[id] && !options.some(({ value }) => value === view[id]))
      options.push(new Option(view[id], view[id]));
    const menu = byId(id, HTMLSelectElement);
    menu.replaceChildren(new Option(MENUS[id][0], ""), ...options);
    menu.value = view[id];
    menu.classList.toggle("narrowed", Boolean(view[id]));
    // The two sides of a comparison have different threads.
    menu.hidden = !options.length || (id === "thread" && Boolean(chosen.comparison));
  }
}
