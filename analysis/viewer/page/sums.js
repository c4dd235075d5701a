// One column of a layer's rows, added up over the tree.

export class Sums {
  /**
   * @param {import("./tree.js").Tree} tree
   * @param {import("./data.js").Layer} layer
   * @param {ArrayLike<number>} column
   * @param {Uint8Array} admitted By context.
   */
  constructor(tree, layer, column, admitted) {
    const { parent, functionOf, isOutermost } = tree;
    const { node: nodeOfRow, context } = layer;
    /** By node. */
    const self = (this.self = new Float64Array(tree.size));
    for (let row = 0; row < nodeOfRow.length; row++) {
      if (admitted[context[row]]) self[nodeOfRow[row]] += column[row];
    }
    const total = (this.total = self.slice());
    const functionSelf = (this.functionSelf = new Float64Array(tree.functionCount));
    const functionTotal = (this.functionTotal = new Float64Array(tree.functionCount));
    for (let node = tree.size - 1; node > 0; node--) {
      total[parent[node]] += total[node];
      functionSelf[functionOf[node]] += self[node];
      if (isOutermost[node]) functionTotal[functionOf[node]] += total[node];
    }
    this.whole = total[0];
  }
}

/**
 * Picks a figure out of any sums, so that it can be read for weight, samples or either side.
 * @typedef {(sums: Sums) => number} Pick
 */

/**
 * @param {"self" | "total"} key
 * @param {number[]} nodes
 * @returns {Pick}
 */
export function pickNodes(key, nodes) {
  return (sums) => {
    const values = sums[key];
    let sum = 0;
    for (let i = 0; i < nodes.length; i++) sum += values[nodes[i]];
    return sum;
  };
}
