// Visits many points in turn, and holds still at each. It prints each stack that V8 itself gives
// there, as a line of JSON, and "ready" once its hot functions have had time to be compiled.
// usage: points.cjs spin|sleep ROUNDS, or points.cjs block POINT
"use strict";
const { EventEmitter } = require("events");
const fs = require("fs");
const vm = require("vm");

const [how, argument] = process.argv.slice(2);
const WARM_ROUNDS = 40;
const printed = new Set();
const cell = new Int32Array(new SharedArrayBuffer(4));
let rounds = 0;
let point;

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) => sites;

function still() {
  if (how === "block") {
    if (point !== argument) return;
    fs.writeSync(1, "ready\n");
    Atomics.wait(cell, 0, 0);
  } else if (how === "sleep") {
    Atomics.wait(cell, 0, 0, 3);
  } else {
    for (const end = performance.now() + 1; performance.now() < end; );
  }
}

function hold() {
  const stack = new Error().stack
    .slice(1)
    .filter((site) => !site.isAsync() && site.getLineNumber() !== null)
    .map((site) => [site.getFunctionName(), site.getScriptNameOrSourceURL(), site.getLineNumber()]);
  const text = JSON.stringify([point, stack.reverse()]);
  if (!printed.has(text)) fs.writeSync(1, text + "\n");
  printed.add(text);
  if (rounds >= WARM_ROUNDS) still();
  return 1;
}

class Base {
  constructor(holds) {
    if (holds) hold();
  }
  get size() {
    return hold();
  }
  set size(value) {
    hold();
  }
  #secret() {
    hold();
  }
  reveal() {
    this.#secret();
  }
  static make() {
    hold();
  }
}

class Derived extends Base {
  constructor() {
    super(true);
  }
}

class Fielded {
  field = hold();
}

const library = { tools: {} };
library.tools.inferred = function () {
  hold();
};

function* generate() {
  yield 1;
  yield hold();
}

function descend(depth) {
  if (depth === 0) return hold();
  return 1 + descend(depth - 1);
}

function inner(i) {
  return i === 0 ? hold() : i & 3;
}

function middle(i) {
  const result = inner(i);
  return result + 1;
}

function outer(i) {
  const result = middle(i);
  return result + 2;
}

// Its variables lie before its name in V8's record of it.
const crowded = vm.runInThisContext(
  `(function crowded(hold) {
    let ${Array.from({ length: 90 }, (_, i) => `v${i} = ${i}`)};
    hold();
    return () => [${Array.from({ length: 90 }, (_, i) => `v${i}`)}];
  })`,
  { filename: "crowded.js" },
);

function script(source, options) {
  const run = vm.runInThisContext(source, options);
  return function runScript() {
    run(hold);
  };
}

// V8 compiles `caller` on demand, with its callees inlined, and may give the code up while it runs.
require("v8").setFlagsFromString("--allow-natives-syntax");
function compiled(command, isGivenUp) {
  const source = `function callee(act) {
      return act() + 1;
    }
    function caller(act) {
      const result = callee(act);
      return result + callee(Date.now);
    }
    %PrepareFunctionForOptimization(callee);
    %PrepareFunctionForOptimization(caller);
    return function compile() {
      %PrepareFunctionForOptimization(caller);
      caller(Math.random), caller(Date.now);
      %${command}(caller);
      caller(() => (${isGivenUp} && %DeoptimizeFunction(caller), hold()));
    };`;
  return vm.compileFunction(source, ["hold"], { filename: `${command}${isGivenUp}.js` })(hold);
}
// Before 24, Maglev is turned off.
const MAGLEV = parseInt(process.versions.node) < 24 ? "Function" : "Maglev";

const emitter = new EventEmitter().on("event", function listener() {
  hold();
});
const padding = "// " + "x".repeat(96) + "\n";
const body = "(function sliced(hold) {\n\n  hold();\n})";
const evaluated = (0, eval)("(function evaluated(hold) {\n hold(); })\n//# sourceURL=made.js");

const points = {
  plain() {
    hold();
  },
  captured() {
    let first = 1;
    let second = 2;
    hold();
    return () => first++ + second++;
  },
  crowded: () => crowded(hold),
  constructed: () => new Derived(),
  getter: () => new Base().size,
  setter: () => (new Base().size = 1),
  secret: () => new Base().reveal(),
  made: () => Base.make(),
  field: () => new Fielded(),
  inferred: () => library.tools.inferred(),
  generator: () => [...generate()],
  recursive: () => descend(100),
  bound: () => hold.bind(null, 1, 2, 3)(),
  applied: () => Reflect.apply(descend, null, [1, 2, 3, 4, 5]),
  mapped: () => [1].map(() => hold()),
  sorted: () => [2, 1].sort(() => hold()),
  replaced: () => "a".replace(/a/, () => hold()),
  stringified: () => JSON.stringify({ toJSON: () => hold() }),
  proxied: () => new Proxy({}, { get: () => hold() }).anything,
  coerced: () => 1 + { valueOf: () => hold() },
  emitted: () => emitter.emit("event"),
  caught() {
    try {
      throw 1;
    } catch {
      hold();
    }
  },
  inlined() {
    let sum = 0;
    for (let i = 50000; i >= 0; i--) sum += outer(i);
    return sum;
  },
  optimised: compiled("OptimizeFunctionOnNextCall", 0),
  deoptimised: compiled("OptimizeFunctionOnNextCall", 1),
  maglev: compiled(`Optimize${MAGLEV}OnNextCall`, false),
  demoted: compiled(`Optimize${MAGLEV}OnNextCall`, true),
  evaluated: () => evaluated(hold),
  offset: script("(function offset(hold) {\n hold(); })", { filename: "at.js", lineOffset: 40 }),
  endings: script("\r\n\r\r\n\n(function endings(hold) {\r\n\r hold(); })", "endings.js"),
  wide: script("\u2028\u2029\r\n(function größe名𠮷(hold) {\u2028 hold(); })", "名 é.js"),
  large: script(padding.repeat(90000) + "(function large(hold) {\n hold(); })", "large.js"),
  sliced: script((padding + body + padding).slice(99, -100), "/some/" + "folder/".repeat(4) + how),
  async awaited() {
    await null;
    hold();
  },
  timer: () => new Promise((resolve) => setImmediate(() => resolve(hold()))),
};

async function main() {
  const end = WARM_ROUNDS + (how === "block" ? 1 : Number(argument));
  for (; rounds < end; rounds++) {
    if (rounds === WARM_ROUNDS && how !== "block") fs.writeSync(1, "ready\n");
    for (point in points) await points[point]();
    fs.writeSync(1, "round\n");
  }
}

main();
