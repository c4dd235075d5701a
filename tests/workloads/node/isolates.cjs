// Runs one script in each of many isolates, on one thread. All have the same id, length and shape.
// For each it prints the time at which it starts.
// usage: isolates.cjs ADD_ON keep|drop COUNT
"use strict";
const fs = require("fs");

const addOn = { exports: {} };
process.dlopen(addOn, process.argv[2]);

for (let turn = 0; turn < Number(process.argv[4]); turn++) {
  const name = `g${100 + turn}`;
  // A few run for long enough to be named, however late their samples are read.
  const milliseconds = turn % 5 ? "004" : "120";
  const source =
    `function ${name}(end) { while (Date.now() < end); } ` +
    `${name}(Date.now() + Number("${milliseconds}"));`;
  fs.writeSync(1, `${process.hrtime.bigint()}\n`);
  addOn.exports.run(source, `${name}.js`, process.argv[3] === "keep");
}
process.reallyExit(0);
