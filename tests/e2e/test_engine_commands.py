"""Java and Node.js in each command: record, wall mode, top, dump, cores, crashes and doctor."""

import os
import re
import shutil
import signal
from collections import Counter

import pytest

from support import java, node as nodes
from support.crashes import allow_core_files, listing, need_kernel_cores, record, report_paths
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.reports import parse_report

COLLECTION, COMPILATION, OPERATION = "[garbage collection]", "[compilation]", "[VM operation]"
# These compile leaf() at once, with all that it calls inlined.
HOT_JAVA = ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=500"]
SMALL_JAVA = ["-Xmx32m", "-XX:+UseSerialGC", "-XX:CompressedClassSpaceSize=16m",
              "-XX:ReservedCodeCacheSize=16m"]


@pytest.mark.parametrize("runtime", ["auto", "java,node"])
def test_record_adds_nothing(profd, processes, tmp_path, runtime):
    need_tools("java", "node")
    show = "JSON.stringify([process.execArgv, process.env.NODE_OPTIONS])"
    for command in ["node", "-p", show], ["java", "-XX:+PrintCommandLineFlags", "-version"]:
        alone = processes.run(*command)
        run = profd.run("record", "--mode=none", "--runtime", runtime, "--", *command)
        assert run.stdout == alone.stdout and alone.stderr in run.stderr
        assert "Picked up" not in run.stderr and "added" not in run.stderr
    assert not list(tmp_path.glob("isolate-*"))


def markers_of(sample):
    return tuple(name for name in sample.functions if name in (COLLECTION, COMPILATION, OPERATION))


def assert_threads_are_marked(samples, by_thread):
    """The JVM's names for its threads are the truth. A thread begins with its parent's name."""
    for prefix, allowed in by_thread.items():
        found = Counter(markers_of(sample) for sample in samples
                        if sample.thread.name.startswith(prefix) and sample.whole)
        right = sum(found[markers] for markers in allowed)
        assert found[allowed[0]] and right >= 0.6 * found.total(), (prefix, found)
        assert found.total() - right - found[()] <= 5, (prefix, found)
    assert not any(markers_of(sample) for sample in samples if java.java_functions(sample))


@pytest.mark.parametrize("garbage_collector", [
    "G1", *(pytest.param(name, marks=pytest.mark.full) for name in ("Serial", "Parallel"))])
def test_the_jvms_own_threads_are_marked(profd, jvm, garbage_collector):
    profile = profd.record(*jvm.command("Chores", "busy", flags=[f"-XX:+Use{garbage_collector}GC"]),
                           frequency=1999)
    path, samples = profile.path, profile.samples
    by_thread = {"C1 Compiler": [(COMPILATION,)]}
    # Java 8's G1 makes a full collection on the VM thread.
    if garbage_collector == "Serial" or (jvm.version, garbage_collector) == (8, "G1"):
        by_thread["VM Thread"] = [(OPERATION, COLLECTION), (OPERATION,)]
    else:
        by_thread["GC "] = [(COLLECTION,)]
    assert_threads_are_marked(samples, by_thread)
    report = profd.report(path)
    collecting = sum(sample.weight for sample in samples if COLLECTION in sample.functions)
    assert report["runtime_shares"]["garbage_collection"] == pytest.approx(
        collecting / report["weight"], abs=1e-4)


def test_a_stripped_jvms_threads_are_marked_by_their_names(profd, processes, tmp_path):
    need_tools("java", "strip")
    processes.run("cp", "-rs", java.jvm_program(java.DEBIAN).resolve().parents[1], "jdk")
    # These find the rest by their own real paths.
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        link = tmp_path / "jdk" / name
        original = link.resolve()
        link.unlink()
        shutil.copy(original, link)
    processes.run("strip", "jdk/lib/server/libjvm.so")
    samples = profd.record(tmp_path / "jdk/bin/java", "-XX:+UseG1GC", "-cp",
                           java.java_classes("Chores"), "Chores", "busy", frequency=1999).samples
    assert_threads_are_marked(samples, {"C1 Compiler": [(COMPILATION,)], "GC ": [(COLLECTION,)],
                                        "VM Thread": [(OPERATION,)]})


def test_v8s_collections_and_compiles_are_marked(profd, processes, node):
    target = processes.start_ready(*node.command("chores.cjs", "busy", flags=["--expose-gc"]))
    recording = profd.attach(target.pid, frequency=1999)
    target.wait_for_cpu(0.8)
    samples = [sample for sample in recording.stop().samples if sample.whole]
    for function, expected in ("collect", COLLECTION), ("compile", COMPILATION), ("compute", None):
        found = Counter((None, *markers_of(sample))[-1]
                        for sample in nodes.under_javascript(samples, function))
        assert found[expected] > 0.7 * found.total() > 10, (function, found)
    helpers = Counter(markers_of(sample) for sample in samples if sample.thread.tid != target.pid
                      and any("v8::internal::" in name for name in sample.functions))
    assert helpers[COLLECTION,] and helpers[()] < 0.1 * helpers.total() + 3, helpers


class Waiter:
    """A program that is blocked in leaf(), which middle() has called."""

    def __init__(self, processes, command, places, title):
        self.process = processes.start(*command, preexec_fn=allow_core_files)
        self.process.wait_for("ready")
        self.pid, self.places, self.title = self.process.pid, places, title
        calm = []

        def stays_calm():
            calm.append({process_state(int(tid)) for tid in os.listdir(f"/proc/{self.pid}/task")})
            return calm[-5:] == [{"S"}] * 5

        wait_until(stays_calm, "all threads wait")

    def assert_in(self, report):
        [thread] = [thread for thread in report["threads"] if own_places(thread)]
        assert own_places(thread) == self.places and thread["truncated"] is None, thread
        assert not [note for note in report["notes"] if "compiled" in note or "missing" in note]
        return thread


def own_places(thread):
    return [(frame["function"], frame["line"]) for frame in thread["frames"]
            if re.search(r"\b(leaf|middle)$", frame["function"] or "")]


def java_places(end):
    return [("Chores.leaf", java.line_of("Chores", end)),
            ("Chores.middle", java.line_of("Chores", "// calls leaf"))]


def node_places(end):
    return [("leaf", nodes.line_of("chores.cjs", end)),
            ("middle", nodes.line_of("chores.cjs", "// calls leaf"))]


def check_a_waiter(profd, processes, waiter):
    """Returns its thread in a dump."""
    thread = waiter.assert_in(parse_report(profd.run("dump", "--json", waiter.pid).stdout))
    name, line = waiter.places[0]
    text = profd.run("dump", "--frames=managed", waiter.pid).stdout
    assert re.search(rf"{name}( \(inlined\))? at \S+:{line}  \[(java|node)\]", text), text

    [finding] = re.findall(rf"^ok +\w+ +({waiter.title}\b.*)",
                           profd.run("doctor", waiter.pid).stdout, re.M)
    assert "can be read, and needs no flag" in finding

    profile = profd.attach(waiter.pid, mode="wall", duration=0.2).finish()
    assert profd.report(profile.path, thread=thread["tid"])["waits"][0]["function"] == name
    assert not any(markers_of(sample) for sample in profile.samples if sample.state == "sleeping")

    waiter.process.signal(signal.SIGABRT)
    waiter.process.wait(-signal.SIGABRT)
    (core,) = processes.folder.glob("core*")
    report = parse_report(profd.run("dump", "--json", core).stdout)
    core.unlink()
    assert waiter.assert_in(report)["offset_rich_hash"] == thread["offset_rich_hash"]
    return thread


def test_a_waiting_jvm_in_a_dump_the_doctor_wall_mode_and_a_core(profd, processes, jvm):
    need_kernel_cores()
    command = jvm.command("Chores", 3000, flags=[*HOT_JAVA, *SMALL_JAVA])
    thread = check_a_waiter(profd, processes, Waiter(processes, command, java_places("// waits"),
                                                     f"Java {jvm.version}"))
    frames = {frame["function"]: frame for frame in thread["frames"]}
    assert frames["Chores.leaf"]["compiled"] and frames["Chores.leaf"]["inlined"]


def test_a_waiting_node_in_a_dump_the_doctor_wall_mode_and_a_core(profd, processes, node):
    need_kernel_cores()
    waiter = Waiter(processes, node.command("chores.cjs", "wait"), node_places("// waits"),
                    "(?:V8|Node)")
    thread = check_a_waiter(profd, processes, waiter)
    assert {frame["compiled"] for frame in thread["frames"] if frame["function"] == "leaf"} == {
        False}


def assert_one_bug(profd, tmp_path, places, culprit):
    for path in report_paths(tmp_path):
        crashed = parse_report(path.read_text())["threads"][0]
        assert own_places(crashed) == places, crashed
    [group] = listing(profd)["groups"]
    assert (group["count"], group["function"]) == (2, culprit)


@pytest.mark.jvms(in_ci=[25])
def test_a_crash_in_java_is_one_bug_whichever_tier_has_called_it(profd, jvm, workload, tmp_path):
    library = workload("java/chores.c", "-shared", "-fPIC", name="libchores.so")
    for rounds in 0, 3000:
        record(profd, *jvm.command("Chores", rounds, library, flags=HOT_JAVA),
               status=-signal.SIGABRT, options=["--mode=none"])
    assert_one_bug(profd, tmp_path, java_places("// crashes"), "Java_Chores_fault")


@pytest.mark.nodes(in_ci=[26])
def test_a_crash_in_node_is_one_bug_whichever_tier_has_called_it(profd, node, tmp_path):
    for flags in [], ["--sparkplug", "--always-sparkplug"]:
        record(profd, *node.command("chores.cjs", "crash", flags=flags), status=-signal.SIGABRT,
               options=["--mode=none"])
    assert_one_bug(profd, tmp_path, node_places("// crashes"), "leaf (chores.cjs)")


@pytest.mark.nodes(in_ci=[26], only=[26])
def test_top_shows_functions_and_markers(profd, processes, node):
    need_root("to load BPF programs")
    target = processes.start_ready(*node.command("chores.cjs", "busy", flags=["--expose-gc"]))
    top = profd.start("top", "--interval=100ms", target.pid)
    wait_until(lambda: re.search(r"chores\.cjs +compute", top.stdout) and COLLECTION in top.stdout,
               "it shows both", lambda: top.stdout[-2000:])
