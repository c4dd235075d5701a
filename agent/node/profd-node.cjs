// Takes profd's flags, and this file, out of NODE_OPTIONS once Node.js has read them. A child may
// be a Node.js that refuses them, or one that aborts because it cannot write its map.
"use strict";

const own = /--perf-basic-prof {2}\S+ --require "(\\.|[^"\\])*" ?/g;
const rest = (process.env.NODE_OPTIONS || "").replace(own, "");
if (rest) process.env.NODE_OPTIONS = rest;
else delete process.env.NODE_OPTIONS;
delete require.cache[__filename];
