// usage: chores.cjs busy|wait|crash
// Takes turns to collect garbage, compile and compute, which needs --expose-gc; or waits or aborts.
"use strict";
const fs = require("fs");

const kept = Array.from({ length: 50000 }, (_, i) => ({ i }));
const source = Array.from({ length: 2000 }, (_, i) => `x += ${i} * x;`).join("");

function collect() {
  globalThis.gc();
}

function compile(round) {
  return new Function("x", `${source} return ${round};`);
}

function compute(x) {
  for (let i = 0; i < 3e6; i++) x = Math.imul(x ^ i, x | 3);
  return x;
}

function leaf(mode) {
  if (mode === "crash") process.abort(); // crashes
  fs.readSync(0, Buffer.alloc(1)); // waits
}

function middle(mode) {
  leaf(mode); // calls leaf
}

const mode = process.argv[2];
fs.writeSync(1, "ready\n");
for (let round = 0; mode === "busy"; round++) {
  collect();
  compile(round);
  kept[0] = compute(round);
}
middle(mode);
