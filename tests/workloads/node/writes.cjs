// Makes one kind of system call from a known chain of functions, until it is told to end.
const fs = require("node:fs");

const file = fs.openSync("/dev/null", "w");
let count = 0;

function inner() {
  fs.writeSync(file, Buffer.alloc(77));
}

function outer() {
  inner();
  if (++count === 400) console.log("enough");
}

setInterval(outer, 1);
process.stdin.once("data", () => process.exit(0));
