// Calls tiny functions in every way that V8 has, and in each of its tiers in turn, so that most
// samples fall between frames. A function's name is that of its only caller, plus one word, and
// each function calls on the line on which it starts.
// usage: calls.cjs ADD_ON CPU_SECONDS [worker]
"use strict";
const v8 = require("v8");
const vm = require("vm");
const { Worker, isMainThread } = require("worker_threads");

// run(n) calls an empty function of its own n times, then the imported one.
const WASM = new WebAssembly.Module(Uint8Array.of(
  0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
  1, 6, 1, 0x60, 1, 0x7f, 1, 0x7f,
  2, 7, 1, 1, 0x6a, 1, 0x66, 0, 0,
  3, 3, 2, 0, 0,
  7, 7, 1, 3, 0x72, 0x75, 0x6e, 0, 2,
  10, 29, 2,
  7, 0, 0x20, 0, 0x41, 1, 0x6b, 0x0b,
  19, 0, 3, 0x40, 0x20, 0, 0x10, 1, 0x22, 0, 0x0d, 0, 0x0b, 0x20, 0, 0x10, 0, 1, 1, 0x0b));

function program(addOn, wasm) {
  const shapes = Array.from({ length: 12 }, (_, i) => ({ [`p${i}`]: i, x: i }));
  const numbers = [3, 1, 2];
  const kept = new Array(5000);
  const text = "ab".repeat(60);
  const bound = go_bind_in.bind(null, 1);
  const proxy = new Proxy({}, { get: go_proxy_trap });
  const lazy = Object.defineProperty({}, "x", { get: go_get_in });
  const custom = { toJSON: go_json_in };
  const { run } = new WebAssembly.Instance(wasm, { j: { f: go_wasm_back } }).exports;
  let steps = 0;

  function go_plain_few_in() { return 1; }
  function go_plain_few(a, b, c, d) { return go_plain_few_in(a, b, c, d, a) + 1; }
  function go_plain(i) { return go_plain_few(i) + 1; }
  function go_load_in(shape) { return shape.x; }
  function go_load(i) { return go_load_in(shapes[i % 12]) + go_load_in(shapes[(i + 5) % 12]); }
  function go_spread_in(a, b, c) { return a + b + c; }
  function go_spread() { return go_spread_in(...numbers) + Reflect.apply(go_spread_in, 0, numbers); }
  function go_bind_in(a, b) { return a + b; }
  function go_bind(i) { return bound(i) + 1; }
  function go_new_in(i) { this.list = [i, i]; }
  function go_new(i) { kept[i % kept.length] = new go_new_in(i); return 1; }
  function go_young(i) { return (function go_young_in() { return [i, i].length; })() + 1; }
  function go_get_in() { return 1; }
  function go_get() { return lazy.x + 1; }
  function go_proxy_trap() { return 1; }
  function go_proxy() { return proxy.x + 1; }
  function go_sort_order(a, b) { return a - b; }
  function go_sort() { return numbers.slice().sort(go_sort_order).length; }
  function* go_yield_in() { yield 1; }
  function go_yield() { return go_yield_in().next().value; }
  function go_power(i) { return Math.pow(i + 0.5, 1.3) > 0; }
  function go_match_in() { return "c"; }
  function go_match() { return text.replace(/(?:a|b)+$/, go_match_in).length; }
  function go_json_in() { return 1; }
  function go_json() { return JSON.stringify(custom).length; }
  function go_throw_in() { throw 1; }
  function go_throw() { try { go_throw_in(); } catch { steps++; } }
  function go_wasm_back(i) { return i; }
  function go_wasm() { return run(100) + 1; }
  function go_native_back() { return 1; }
  function go_native() { return addOn.call_back(go_native_back) + 1; }
  const often = [go_plain, go_load, go_spread, go_bind, go_new, go_young, go_get, go_proxy,
    go_sort, go_yield, go_power];
  const seldom = [go_match, go_json, go_throw, go_wasm, go_native];
  const all = [...Array(8).fill(often).flat(), ...seldom];
  return function go(rounds) { for (let i = 0; i < rounds; i++) for (const f of all) f(steps++); };
}

// A filter of "~" lets no function into its compiler.
const TIERS = [["~", "~", "~"], ["*", "~", "~"], ["*", "*", "~"], ["*", "*", "*"]];
const START = 21;

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function main(path, seconds) {
  const addOn = { exports: {} };
  process.dlopen(addOn, path);
  for (const [tier, filters] of TIERS.entries()) {
    ["sparkplug", "maglev", "turbo"].forEach((compiler, i) =>
      v8.setFlagsFromString(`--${compiler}-filter=${filters[i]}`));
    const options = { filename: __filename, lineOffset: START - 1 };
    const go = vm.runInThisContext(`(${program}) // ${tier}`, options)(addOn.exports, WASM);
    for (const end = cpuSeconds() + seconds / TIERS.length; cpuSeconds() < end;) go(100);
  }
}

if (isMainThread && process.argv[4]) new Worker(__filename, { argv: process.argv.slice(2) });
else main(process.argv[2], Number(process.argv[3]));
