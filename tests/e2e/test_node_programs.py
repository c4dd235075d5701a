"""Real programs on Node.js, with no flags."""

import re
import signal

import pytest

from support import ROOT
from support.needs import need_files
from support.node import assert_complete, javascript_places, under_javascript, with_collectors
from support.processes import wait_until

MODULES = (ROOT / "tests/node_modules").resolve()
PROGRAM = """
interface Shape { area(): number }
export function total<T extends Shape>(shapes: readonly T[]): number {
    return shapes.map((shape) => shape.area()).reduce((sum, area) => sum + area, 0);
}
"""


def assert_lines_lie_in_their_functions(samples, file):
    """By the source's own text, in which each outermost function ends with a lone brace."""
    owners, owner = [None], None
    text = file.read_text()
    for line in text.split("\n"):
        if found := re.match(r"function (\w+)\(.*\{$", line):
            owner = found[1]
        owners.append(owner)
        if line == "}":
            owner = None
    # Inner functions may have these names too.
    namesakes = set(re.findall(r"(?<!\nfunction) (\w++)(?:\([^\n]*\{\n|:| =)", text))
    unique = set(owners) - namesakes
    places = {place for sample in samples for place in javascript_places(sample)
              if place.file == str(file) and place.line and place.function in unique}
    assert len(places) > 20
    assert not [place for place in places if owners[place.line] != place.function]


@pytest.mark.parametrize("how", ["record", pytest.param("attach", marks=pytest.mark.full)])
@with_collectors(("bpf", 26))
def test_the_typescript_compiler(sampler, node, tmp_path, how):
    compiler = MODULES / "typescript/lib/_tsc.js"
    need_files(str(compiler))
    (tmp_path / "total.ts").write_text(PROGRAM)
    command = [node.executable, compiler, "--lib", "es2022", "total.ts"]
    if how == "record":
        profile = sampler.record(*command, frequency=999)
    else:
        # It compiles each time that the file changes.
        target = sampler.processes.start(*command, "--watch")
        target.wait_for("Watching for")
        recording = sampler.attach(target.pid, frequency=999)
        for count in range(1, 20):
            source = f"declare global {{ var v{count}: 1 }}" + PROGRAM * 30
            (tmp_path / "total.ts").write_text(source)
            wait_until(lambda: target.stdout.count("Watching for") > count, "it has compiled")
        profile = recording.stop()
    assert (tmp_path / "total.js").exists()
    assert_complete(profile.samples)
    assert under_javascript(profile.samples, "checkSourceElement", "checkSourceElementWorker")
    assert under_javascript(profile.samples, "parseList", "parseListElement")
    assert_lines_lie_in_their_functions(profile.samples, compiler)


@pytest.mark.parametrize("how", ["attach", pytest.param("record", marks=pytest.mark.full)])
@with_collectors(("bpf", 26))
def test_an_express_server(sampler, processes, node, how):
    need_files(str(MODULES / "express"))
    command = node.command("server.cjs", "serve")
    recording = sampler.launch(*command, frequency=1999) if how == "record" else None
    server = recording.process if recording else processes.start(*command)
    server.wait_for("ready")
    load = node.command("server.cjs", "ask", server.stdout.split()[0], 600)
    if not recording:
        processes.run(*load)
        recording = sampler.attach(server.pid, frequency=1999)
    processes.run(*load)
    recording.process.signal(signal.SIGTERM)
    samples = recording.finish(None).samples

    assert_complete(samples)
    handling = under_javascript(samples, "handleRequest", "listItems")
    assert len(handling) > 0.1 * len(samples)
    assert len(under_javascript(handling, "parserOnHeadersComplete", "parserOnIncoming")) == len(
        handling)
    assert under_javascript(handling, "listItems", "json", "stringify")
