// tiers.js SECONDS: runs hot() in each of V8's tiers. Nearly all of its time goes to one line.
"use strict";

function hot(rounds, x) {
  let before = x;
  for (let i = 0; i < 3; i++) before = (before * 31 + i) | 0;
  for (let i = 0; i < rounds; i++) x = Math.sqrt(Math.sqrt(x + i) + 2); // the hot line
  for (let i = 0; i < 3; i++) before = (before * 17 + i) | 0;
  for (let i = 0; i < 3; i++) before = (before * 13 + i) | 0;
  return x + (before & 1);
}

// Two methods of one name, of which the second does three times as much.
class Light {
  weigh(x) {
    return hot(2000, x);
  }
}

class Heavy {
  weigh(x) {
    return hot(6000, x);
  }
}

const cpuSeconds = () => process.cpuUsage().user / 1e6;

// V8 compiles a function in one way while its loop runs, and in another for later calls.
let sum = hot(1e7, 1.5);
const light = new Light();
const heavy = new Heavy();
for (const end = cpuSeconds() + Number(process.argv[2]); cpuSeconds() < end; )
  for (let i = 0; i < 50; i++) sum = heavy.weigh(light.weigh(sum));
