"""Compiled code through the service, with a pid namespace for the whole host. The service may read
no other process's memory by its own rights, as under Yama."""

import contextlib
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from support.dotnet import build_dotnet, dotnet_host
from support.host import ALICE, children, inner_pid
from support.java import describe_java, is_complete, java_classes, under_java
from support.mono import MODULE_FOLDER, build_csharp
from support.needs import need_tools
from support.node import SCRIPTS, assert_complete, javascript_functions, under_javascript
from support.processes import wait_for_cpu, wait_until
from support.reports import parse_report
from support.roots import assert_whole
from support.service import Service
from support.stream import describe
from support.tolerance import assert_share
from support.workloads import build_workload

SECONDS = 0.4


@pytest.fixture
def host(host_apart):
    return host_apart


@pytest.fixture
def service(host):
    return Service(host, build_workload("without_reading.c"), continuous="yes", frequency=999,
                   source_lines="yes")


def history(service, login, target):
    since = f"@{time.time()}"
    target.wait_for_cpu(SECONDS)
    return service.query(login, "--since", since, "--pid", inner_pid(target)).samples


def attach(login, target, **options):
    recording = login.profd.attach(inner_pid(target), socket=login.host.socket, **options)
    target.wait_for_cpu(SECONDS)
    return recording.stop().samples


def all_ways(service, login, target):
    # A query returns once the history has caught up, and so has met the runtime and its reader.
    history(service, login, target)
    yield history(service, login, target)
    yield attach(login, target)
    yield attach(login, target, mode="wall", frequency=199)
    yield attach(service.host.root, target)


def dump(login, target):
    return parse_report(login.profd.run("dump", "--json", "--socket", login.host.socket,
                                        inner_pid(target)).stdout)


def with_crash_handler(host):
    return ["env", f"LD_PRELOAD={host.folder}/agent/libprofd-preload.so", "PROFD_CRASH_HANDLER=1"]


def crash(service, target):
    target.signal(signal.SIGABRT)
    target.wait(-signal.SIGABRT)
    [path] = (service.state / "crashes").glob("*.json")
    return parse_report(path.read_text())


def has_chain(report, *chain):
    """Outermost first, in any thread."""
    return any([name for frame in reversed(thread["frames"])
                if (name := frame.get("function")) in chain] == list(chain)
               for thread in report["threads"])


def test_mono(host, service):
    need_tools("mono", "mcs")
    module = host.install(MODULE_FOLDER / "libmono-profiler-profd.so", "agent")
    alice = host.log_in(ALICE)
    target = alice.start_ready("env", f"LD_LIBRARY_PATH={module.parent}", "mono", "--profile=profd",
                               host.install(build_csharp("Busy")), 600)
    work, one_round, descend = "Busy:Work ()", "Busy:Round (int)", "Busy:Descend (int,bool)"
    wait_until(lambda: any(one_round in sample.functions
                           for sample in history(service, alice, target)), "it is named")
    for samples in history(service, alice, target), attach(alice, target):
        assert_whole(samples, 0.98)
        inside = [sample for sample in samples if sample.whole and one_round in sample.functions]
        assert len(inside) > len(samples) / 4
        assert all(sample.has_chain(work, one_round) for sample in inside), describe(inside)
        assert all(sample.has_chain(one_round, descend) for sample in samples
                   if sample.whole and descend in sample.functions)


def test_dotnet(host, service):
    """The history asks for no names, so its addresses get those of the user's own recording."""
    assembly = build_dotnet("Chain")
    host.install(assembly.with_suffix(".runtimeconfig.json"))
    alice = host.log_in(ALICE)
    # The copy lies under the mount, where the test reads its entry point.
    program = shutil.copy(dotnet_host(), host.share(dotnet_host().parent))
    # Its socket is named by its pid and start, which another pid namespace can have too.
    target = alice.start_ready("env", f"TMPDIR={alice.folder}", program, host.install(assembly),
                               "all", 0)
    history(service, alice, target)
    # Both are of one time, since .NET compiles a hot method again.
    since = f"@{time.time()}"
    own = attach(alice, target)
    kept = service.query(alice, "--since", since, "--pid", inner_pid(target)).samples
    assert_whole(own, 0.98)
    assert_whole(kept, 0.98)
    names = {frame.offset: frame.function for sample in own for frame in sample.user_frames
             if frame.kind == "jit"}
    chain = ["Chain.First", "Chain.Second", "Chain.Third", "Chain.Fourth", "Chain.Leaf"]
    checked = 0
    for sample in kept:
        called = [names.get(frame.offset) for frame in sample.user_frames]
        if sample.whole and called and called[-1] in chain:
            expected = chain[:chain.index(called[-1]) + 1]
            assert all(name in (None, wanted) for name, wanted
                       in zip(called[-len(expected):], expected)), called
            checked += 1
    assert checked > 20, f"{describe(own)}\n{describe(kept)}"


@pytest.mark.jvms(in_ci=[25])
def test_java(host, service, jvm):
    alice = host.log_in(ALICE)
    target = alice.start_ready(*with_crash_handler(host), host.share_program(jvm.program()), "-cp",
                               host.share(java_classes("Shares")), "Shares", 30000)
    for samples in all_ways(service, alice, target):
        cut = [sample for sample in samples if not is_complete(sample)]
        assert len(cut) <= 0.01 * len(samples), describe_java(cut)
        rounds = under_java(samples, "Shares.main", "Shares.round")
        assert_share(len(under_java(rounds, "Shares.seventy")) / len(rounds), 0.7, len(rounds))
    assert has_chain(dump(alice, target), "Shares.main")
    assert has_chain(crash(service, target), "Shares.main")


@pytest.mark.nodes(in_ci=[26])
def test_node(host, service, node):
    alice = host.log_in(ALICE)
    target = alice.start_ready(*with_crash_handler(host), host.share_program(node.executable),
                               host.install(SCRIPTS / "shares.cjs"), 600)
    for samples in all_ways(service, alice, target):
        assert_complete(samples)
        rounds = under_javascript(samples, "measured", "rounds", "round")
        assert_share(len(under_javascript(rounds, "heavy")) / len(rounds), 0.7, len(rounds))
    assert has_chain(dump(alice, target), "measured")
    assert has_chain(crash(service, target), "measured")


@pytest.mark.nodes(in_ci=[], only=[26])
def test_the_broker_loads_the_engines_programs_once_a_child_needs_them(host, node):
    service = Service(host)
    alice = host.log_in(ALICE)
    shell = alice.start_ready("sh", "-c", 'echo ready; read -r cue; "$@"', "sh",
                              host.share_program(node.executable),
                              host.install(SCRIPTS / "shares.cjs"), 600)
    recording = alice.profd.attach(inner_pid(shell), mode="wall", frequency=199)
    [worker] = service.workers()

    def programs():
        found = set()
        for path in Path(f"/proc/{worker}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                if (text := path.read_text()) and "prog_type" in text:
                    found |= set(re.findall(r"prog_id:\s*(\d+)", text))
        return found

    before = programs()
    shell.send()
    wait_until(lambda: programs() - before, "the worker polls with another program")
    wait_until(lambda: shell.stdout.count("ready") == 2, "node is warm")
    since = time.monotonic_ns()
    wait_for_cpu(children(shell.pid)[0], SECONDS)
    samples = [sample for sample in recording.stop().samples if sample.time > since]
    assert_complete(samples)
    assert under_javascript(samples, "measured", "rounds", "round")


@pytest.mark.nodes(in_ci=[], only=[26])
def test_a_stack_that_takes_a_reader_several_messages(host, node):
    """A short recording's first samples come before BPF knows the engine."""
    Service(host)
    depth = 5000
    target = host.log_in(ALICE).start_ready(host.share_program(node.executable), "-e", f"""
        function spin() {{ require("fs").writeSync(1, "ready"); for (;;); }}
        function down(n) {{ return n ? 1 + down(n - 1) : spin(); }}
        down({depth});""")
    samples = attach(host.root, target, max_depth=8000, frequency=99)
    assert_complete(samples)
    assert {javascript_functions(sample).count("down") for sample in samples
            if "spin" in javascript_functions(sample)} == {depth + 1}
