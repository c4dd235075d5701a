// Uses a worker thread, a child, and a fault in WebAssembly that V8 turns into an exception.
import { execFileSync } from "node:child_process";
import { Worker } from "node:worker_threads";

// A module with one page of memory, whose function "f" loads from the address that it is given.
const bytes = Buffer.from(
  "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b", "hex");
try {
  new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.f(1 << 20);
} catch (error) {
  console.log(error.message);
}
console.log(execFileSync("sh", ["-c", "echo child"], { encoding: "utf8" }));
const source = `
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum += String(i).length;
  require("worker_threads").parentPort.postMessage(sum);`;
new Worker(source, { eval: true }).on("message", (sum) => console.log("finished with", sum));
