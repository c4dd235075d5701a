// Spends 70%, 20% and 10% of its time in three functions, which the compiler inlines into round().
// usage: shares.cjs CPU_SECONDS [WORKERS]
"use strict";
const { Worker, isMainThread } = require("worker_threads");

// Each step needs the one before, so it takes the same time wherever its code lies.
function heavy(x, steps) {
  for (let i = 0; i < steps; i++) x = Math.imul(Math.imul(x ^ i, x | 3), x | 5); // heavy's line
  return x;
}

function medium(x, steps) {
  for (let i = 0; i < steps; i++) x = Math.imul(Math.imul(x ^ i, x | 3), x | 5); // medium's line
  return x;
}

function light(x, steps) {
  for (let i = 0; i < steps; i++) x = Math.imul(Math.imul(x ^ i, x | 3), x | 5); // light's line
  return x;
}

function round(x, scale) {
  x = heavy(x, 7 * scale); // calls heavy
  x = medium(x, 2 * scale); // calls medium
  return light(x, scale); // calls light
}

function rounds(count, scale) {
  let x = 1;
  for (let i = 0; i < count; i++) x = round(x, scale);
  return x;
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function measured(seconds) {
  for (const end = cpuSeconds() + seconds; cpuSeconds() < end; ) rounds(200, 1000);
}

const [seconds, workers = 0] = process.argv.slice(2).map(Number);
for (let i = 0; isMainThread && i < workers; i++) new Worker(__filename, { argv: [seconds] });
for (let i = 0; i < 1000; i++) rounds(2000, 1);
require("fs").writeSync(1, "ready\n");
measured(seconds);
