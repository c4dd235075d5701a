// Makes, runs and drops one generation of functions after another, amid much garbage. All
// generations have the same shape, so only their names tell them apart. For each it prints its
// number and the time at which it starts.
// usage: churn.cjs CPU_SECONDS
"use strict";
const fs = require("fs");
const vm = require("vm");

const DEPTH = 6;
const kept = new Array(20000);
let next = 0;

function litter(i) {
  next = (next + 1) % kept.length;
  kept[next] = { i, list: [i, i] };
}

// Function N lies on line N + 1.
function make(generation) {
  const name = (level) => `g${generation}_${level}`;
  const lines = Array.from({ length: DEPTH }, (_, level) => {
    const callee = level + 1 < DEPTH ? name(level + 1) : "litter";
    return `function ${name(level)}(i) { ${callee}(i); return i; }`;
  });
  const options = { filename: `g${generation}.js` };
  return vm.compileFunction(`${lines.join("\n")}\nreturn ${name(0)};`, ["litter"], options)(litter);
}

function run(generation) {
  const first = make(generation);
  fs.writeSync(1, `${generation} ${process.hrtime.bigint()}\n`);
  // Some stay in the interpreter, and some reach the last tier.
  for (let i = 0, calls = 300 * 5 ** (generation % 5); i < calls; i++) first(i);
  if (generation % 4 === 0) globalThis.gc?.();
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

fs.writeSync(1, "ready\n");
const end = cpuSeconds() + Number(process.argv[2]);
for (let generation = 0; cpuSeconds() < end; generation++) run(generation);
