// Has the TypeScript compiler check and emit the project in the folder that it is given, once for
// each line of input, and prints the nanoseconds. The line "peer" does that under the profiler of
// --cpu-prof, and "loop" does it without end.
const inspector = require("inspector");
const readline = require("readline");
const ts = require("typescript");

const folder = process.argv[2];
const { config } = ts.readConfigFile(`${folder}/tsconfig.json`, ts.sys.readFile);
const project = ts.parseJsonConfigFileContent(config, ts.sys, folder);
const options = { ...project.options, noEmit: false, outDir: "emitted" };

// Its own library is parsed once, which keeps a round short.
const host = ts.createCompilerHost(options);
const parse = host.getSourceFile;
const library = new Map();
host.getSourceFile = (path, ...rest) => {
  if (!path.endsWith(".d.ts")) return parse(path, ...rest);
  if (!library.has(path)) library.set(path, parse(path, ...rest));
  return library.get(path);
};

function compile() {
  const start = process.hrtime.bigint();
  const program = ts.createProgram(project.fileNames, options, host);
  ts.getPreEmitDiagnostics(program);
  program.emit(undefined, () => {});
  return process.hrtime.bigint() - start;
}

function compileUnderProfiler() {
  const session = new inspector.Session();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.start");
  const nanoseconds = compile();
  session.post("Profiler.stop");
  session.disconnect();
  return nanoseconds;
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  while (line === "loop") compile();
  console.log(String(line === "peer" ? compileUnderProfiler() : compile()));
});
