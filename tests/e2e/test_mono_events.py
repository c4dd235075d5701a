"""Mono's events, with their names, and counts that are known or that its log profiler confirms."""

import re
from collections import Counter

import pytest

from support import ROOT
from support.agent import AGENT_FLAGS
from support.mono import SOURCES, build_csharp, log_report
from support.needs import need_tools
from support.processes import Processes
from support.profd import Profd

ABSENT_FROM_MONO = {"domain_failed", "assembly_failed", "method_transition", "iomap_report"}
NOT_A_RUNTIMES = {
    "failfast", "event_unavailable", "class_unloaded", "native_allocation", "native_free",
    "lock_contention", "lock_failed", "lock_acquired", "sample_hit", "span_begin", "span_end",
    "label_set", "counter", "mapping_change", "mapping_sample"}
THREADS = 2


@pytest.fixture(scope="module")
def module_profd(tmp_path_factory):
    need_tools("mono", "mcs", "mprof-report")
    with Processes(tmp_path_factory.mktemp("mono")) as processes:
        yield Profd(processes)


@pytest.fixture(scope="module")
def everything(module_profd):
    program = build_csharp("Everything")
    processes = module_profd.processes
    folder = processes.folder
    (folder / "cut.dll").write_bytes(program.read_bytes()[:600])
    (folder / "Base.cs").write_text("public class Base { }")
    (folder / "Child.cs").write_text("public class Child : Base { }")
    processes.run("mcs", "-t:library", "Base.cs")
    processes.run("mcs", "-t:library", "-r:Base.dll", "Child.cs")
    (folder / "Base.dll").unlink()
    return module_profd.record("mono", program, folder / "cut.dll", folder / "Child.dll",
                               events="all", lossless=True)


def names_of(profile, event, space):
    names = {each[space]: each["name"] for each in profile.named(f"{space}_name")}
    return [names.get(each[space]) for each in profile.named(event)]


def test_every_event_that_mono_has_is_seen(everything):
    catalogue = (ROOT / "agent/include/profd/catalogue.h").read_text()
    known = {name for number, name in re.findall(r"^PROFD_EVENT\((\d+), (\w+)", catalogue, re.M)
             if int(number) < 300}
    assert known - {event.name for event in everything.events} - NOT_A_RUNTIMES == ABSENT_FROM_MONO
    assert everything.samples
    assert not everything.lost("events")


def test_the_four_that_it_lacks_can_be_raised(profd, workload):
    profile = profd.record(workload(SOURCES / "absent_events.c", *AGENT_FLAGS), mode="none",
                           events=",".join(ABSENT_FROM_MONO))
    assert [(event.name, *event.fields.values()) for event in profile.events] == [
        ("domain_failed", 1), ("assembly_failed", 2), ("method_transition", 3, 1),
        ("iomap_report", "case", "DATA.TXT", "data.txt")]


def test_handles_have_their_names(everything):
    assert names_of(everything, "domain_unloaded", "domain") == ["second"]
    assert names_of(everything, "assembly_unloaded", "assembly") == ["Child"]
    assert "waiter" in [event["name"] for event in everything.named("thread_name")]
    for event, space, name in [
            ("image_failed", "image", "cut.dll"), ("class_failed", "class", "Child"),
            ("jit_failed", "method", "Fleeting"), ("method_free", "method", "Fleeting")]:
        # A failed or freed thing leaves its address to another, so the name is the one before it.
        names, seen = {}, []
        for each in everything.named(event, f"{space}_name"):
            if each.name == event:
                seen.append(names.get(each[space], ""))
            else:
                names[each[space]] = each["name"]
        assert any(name in text for text in seen), (event, seen)
    loaded = names_of(everything, "class_loaded", "class")
    assert None not in loaded
    assert {"Mortal", "System.Collections.Generic.List<System.Object>"} <= set(loaded)


def test_moves_and_roots_name_real_objects(everything):
    made = {event["object"] for event in everything.named("gc_allocation")}
    moves = [pair for event in everything.named("gc_moves")
             for pair in zip(event["old_addresses"], event["new_addresses"])]
    arrived = {new for _, new in moves}
    assert {old for old, _ in moves} <= made | arrived
    roots = [pair for event in everything.named("gc_roots")
             for pair in zip(event["objects"], event["root_types"])]
    assert {address for address, _ in roots} <= made | arrived
    stack, handle, other, pinning = 0, 2, 3, 1 << 8
    assert {stack | pinning, handle, other} <= {kind for _, kind in roots}


def test_tail_calls_are_counted(module_profd, everything):
    calls = {row["method"]: row for row in module_profd.report(everything.path)["calls"]}
    jump, land = calls["Tails:Jump (int)"], calls["Tails:Land (int)"]
    assert (jump["count"], jump["tail_calls"], land["count"]) == (25, 25, 25)


class Counted:
    """One run of Counted.cs under both profilers."""

    def __init__(self, profd):
        self.log = profd.processes.folder / "counted.mlpd"
        recording = profd.launch(
            "mono", f"--profile=log:calls,callspec=N:Shop,alloc,maxframes=0,output={self.log}",
            build_csharp("Counted"), mode="none", lossless=True, calls="Shop.*",
            events="gc,jit,exception,gc_alloc*,monitor_*", alloc_interval="16K")
        recording.process.wait()
        self.collections = [int(word) for word in recording.process.stdout.split()]
        self.path = recording.path
        self.report = profd.report(self.path)
        self.calls = {row["method"]: row for row in self.report["calls"]}
        assert not self.report["lost_events"]

    def logged(self, section, pattern):
        return re.findall(pattern, log_report(self.log, section), re.M)


@pytest.fixture(scope="module")
def counted(module_profd):
    return Counted(module_profd)


def test_calls_are_exact(counted):
    in_each_thread = {"Fib (int)": 1973, "Tiny (int)": 1000, "Same<int> (int)": 1000,
                      "Same<T_REF> (T_REF)": 1000, "Order (int)": 400, "Follow (Shop.Small)": 7}
    for method, count in in_each_thread.items():
        assert counted.calls[f"Shop.Counted:{method}"]["count"] == THREADS * count
    assert {name: row["exception_leaves"] for name, row in counted.calls.items()
            if row["exception_leaves"]} == {"Shop.Counted:Order (int)": THREADS * 100,
                                            "Shop.Counted:Follow (Shop.Small)": THREADS * 7}
    logged = counted.logged("call", r"^ *\d+ +\d+ +(\d+) (Shop\..*)$")
    assert {name: int(count) for count, name in logged} == {
        name: row["count"] for name, row in counted.calls.items()}


def test_calls_have_their_times(counted):
    nap, outer, main, fib = (counted.calls[f"Shop.Counted:{method}"]
                             for method in ("Nap ()", "Outer ()", "Main ()", "Fib (int)"))
    assert 50e6 <= nap["self"] == nap["total"] == outer["total"] - outer["self"] < main["total"]
    assert fib["total"] == fib["self"], "a recursive call counts once"


def test_throws_are_exact(counted):
    exceptions = counted.report["exceptions"]
    types = {row["name"]: row["count"] for row in exceptions["types"]}
    assert types["Shop.OutOfStock"] == THREADS * 100
    assert types["System.NullReferenceException"] == THREADS * 7
    assert [str(exceptions["count"])] == counted.logged("exception", r"Throws: (\d+)")
    sites = {row["function"]: row["count"] for row in exceptions["sites"]}
    assert sites["Shop.Counted:Order (int)"] == THREADS * 100
    assert sites["Shop.Counted:Follow (Shop.Small)"] == THREADS * 7


def test_collections_are_exact(counted):
    rows = {row["generation"]: row for row in counted.report["gc"]["generations"]}
    minor, major = counted.collections
    # Mono collects once more as it shuts down.
    assert (rows[0]["collections"], rows[1]["collections"]) == (minor, major + 1)
    assert counted.logged("gc", r"Gen(\d) collections: (\d+)") == [
        (str(generation), str(rows[generation]["collections"])) for generation in (0, 1)]
    for row in rows[0], rows[1]:
        assert row["pauses"] == row["collections"]
        assert 0 < row["min"] <= row["p50"] <= row["max"] <= row["total"]


def test_allocations_are_exact_by_class(counted):
    classes = {row["class"]: (row["bytes"], row["objects"])
               for row in counted.report["allocated_classes"]}
    assert classes["Shop.Small"] == (100_000 * 24, 100_000)
    assert classes["Shop.Large"] == (75_000 * 96, 75_000)
    logged = counted.logged("alloc", r"^ *(\d+) +(\d+) +\d+ (Shop\.\S+)$")
    # Mono's reader loses the name of a class if another thread's buffer reached the log first.
    by_name = {name: (int(size), int(count)) for size, count, name in logged}
    assert {"Shop.Small", "Shop.Large"} <= by_name.keys() and by_name.items() <= classes.items()
    total = counted.logged("alloc", r"Total memory allocated: (\d+) bytes in (\d+) objects")
    assert tuple(map(int, total[0])) == tuple(map(sum, zip(*classes.values())))


def test_allocations_are_sampled_by_stack(counted):
    sites = {row["function"]: row["total"] for row in counted.report["allocations"]["sites"]}
    # Each stretch of one interval has one sample, so only a function's two ends can be amiss.
    for method, size in ("MakeSmall", 100_000 * 24), ("MakeLarge", 75_000 * 96):
        assert sites[f"Shop.Counted:{method} ()"] == pytest.approx(size, abs=4 * 16384)


def test_a_wait_for_a_monitor_has_its_time_and_place(counted):
    sites = {row["function"]: row for row in counted.report["locks"]["sites"]}
    assert sites["Shop.Counted:WaitInVain (object)"]["count"] == 1
    assert sites["Shop.Counted:WaitInVain (object)"]["total"] > 50e6


def test_each_compiled_method_has_its_time(counted):
    compiles = {row["method"]: row for row in counted.report["compiles"]}
    assert set(counted.calls) <= set(compiles)
    main = compiles["Shop.Counted:Main ()"]
    assert (main["count"], main["failures"]) == (1, 0)
    assert main["total"] > 0 and main["code_bytes"] > compiles["Shop.Counted:Nap ()"]["code_bytes"]


def test_the_text_report_has_each_section(module_profd, counted):
    text = module_profd.run("report", counted.path, "-n", "all").stdout
    assert re.search(r"^GC pauses: .*\n.*\n.* generation 0\n.* generation 1$", text, re.M)
    assert re.search(r"^Allocations by class: .*\n.*\n.* 6.87 MiB +75,000  Shop.Large$", text, re.M)
    assert re.search(r"^JIT time: ", text, re.M)
    assert re.search(r" 800 .* 0 +200  Shop.Counted:Order \(int\)$", text, re.M)


def test_filters_split_the_calls(module_profd, counted):
    middle = counted.report["duration"] // 2
    halves = Counter()
    for option in "from", "to":
        for row in module_profd.report(counted.path, **{option: f"{middle / 1e9:.9f}s"})["calls"]:
            halves[row["method"]] += row["count"]
    assert halves == {name: row["count"] for name, row in counted.calls.items()}
