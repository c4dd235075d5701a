// Where several programs ran, each gets a root in the tree: a function of its own, after all others.

/**
 * Calls `visit` with each list of nodes by row that a layer has.
 * @param {import("./data.js").Data} data
 * @param {(nodes: number[], programOfRow: (row: number) => number) => void} visit
 */
function forEachColumn({ layers }, visit) {
  for (const { node, views, context, contexts } of layers) {
    const columns = new Set([node, ...Object.values(views ?? {}).map((view) => view.node)]);
    for (const nodes of columns) visit(nodes, (row) => contexts[context[row]].process);
  }
}

/** @param {number[]} climb */
function findParents(climb) {
  const parent = new Uint32Array(climb.length);
  for (let node = 1; node < climb.length; node++) {
    parent[node] = node - 1;
    for (let steps = climb[node]; steps > 0; steps--) parent[node] = parent[parent[node]];
  }
  return parent;
}

/**
 * Returns its place.
 * @param {import("./data.js").Data} data
 * @param {number} name
 */
function addProgram({ functions, places }, name) {
  for (const [key, column] of Object.entries(functions))
    column.push(key === "name" || key === "bareName" ? name : 0);
  for (const column of Object.values(places)) column.push(0);
  places.function[places.function.length - 1] = functions.name.length - 1;
  return places.function.length - 1;
}

/**
 * A comparison is left alone: its sides' programs may differ in nothing but their names.
 * @param {import("./data.js").Data} data
 */
export function addProgramRoots(data) {
  const names = data.layers.flatMap(({ contexts }) => contexts.map(({ process }) => process));
  if (data.comparison || new Set(names).size < 2) return;
  /** @type {Map<number, {nodes: number[], rows: number[]}[]>} */
  const uses = new Map(names.map((name) => [name, []]));
  forEachColumn(data, (nodes, programOfRow) => {
    for (const columns of uses.values()) columns.push({ nodes, rows: [] });
    nodes.forEach((_, row) => uses.get(programOfRow(row))?.at(-1)?.rows.push(row));
  });

  data.firstProgram = data.functions.name.length;
  const old = data.nodes;
  const parent = findParents(old.climb);
  const { climb, place } = (data.nodes = { climb: [0], place: [0] });
  const depths = [0];
  const append = (/** @type {number} */ above, /** @type {number} */ itsPlace) => {
    climb.push(depths[depths.length - 1] - depths[above]);
    depths.push(depths[above] + 1);
    return place.push(itsPlace) - 1;
  };
  /** By old node: its copy, which is the present program's if it follows that program's root. */
  const copies = new Uint32Array(parent.length);
  for (const [name, columns] of uses) {
    const root = (copies[0] = append(0, addProgram(data, name)));
    const needed = [];
    for (const { nodes, rows } of columns) {
      for (const row of rows) {
        for (let node = nodes[row]; copies[node] < root; node = parent[node]) {
          copies[node] = root;
          needed.push(node);
        }
      }
    }
    // A part of the nodes, in their order, is still depth first.
    for (const node of Uint32Array.from(needed).sort())
      copies[node] = append(copies[parent[node]], old.place[node]);
    for (const { nodes, rows } of columns) for (const row of rows) nodes[row] = copies[nodes[row]];
  }
}
