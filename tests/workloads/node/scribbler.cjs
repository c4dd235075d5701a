// Damages a new function in each round, so that profd cannot know it from before. Function N is
// victimN, on line 2 of victimN.js. Run it with --single-threaded, so that V8 sees no damage.
// usage: scribbler.cjs ADD_ON ROUNDS SECONDS_OF_EACH
"use strict";
const vm = require("vm");

const addOn = { exports: {} };
process.dlopen(addOn, process.argv[2]);
const [rounds, seconds] = process.argv.slice(3).map(Number);

function harm(victim, round) {
  addOn.exports(victim, round, seconds);
}

for (let round = 0; round < rounds; round++) {
  const name = `victim${round}`;
  const source = `\n(function ${name}(harm, round) { harm(${name}, round); })`;
  const victim = vm.runInThisContext(source, `${name}.js`);
  require("fs").writeSync(1, `${process.hrtime.bigint()}\n`);
  victim(harm, round);
}
