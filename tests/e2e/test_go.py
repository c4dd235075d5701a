"""Go's stacks across its changes of stack, and the names from its own table."""

import os
import re
import struct
import subprocess
from collections import Counter

import pytest

from support import WORKLOADS
from support.go import OLD_RELEASES, RELEASES, build_go
from support.processes import process_state, wait_until
from support.readers import run_pprof
from support.reports import functions, parse_report
from support.stream import describe

MAIN = "runtime.goexit runtime.main main.main"
TO_C = r"main._Cfunc_\w+ runtime.cgocall runtime.asmcgocall _cgo_\S+?"
TO_GO = (r"cCallsBack\S* fromC crosscall2 runtime.cgocallback runtime.cgocallbackg "
         r"runtime.cgocallbackg runtime.cgocallbackg1 _cgoexp_\S+ main.fromC")
JOBS = ["grow", "statistics", "clock", "c", "callback", "fault", "yield"]
# The stacks of go_switches.go, down to a function beyond each switch. Each word is a pattern for
# one frame, which may be missing if the word ends in "?".
CHAINS = {
    "morestack": r"runtime.goexit main.grow.func1 (main.deep\s)*main.deep runtime.morestack "
                 "runtime.newstack runtime.copystack",
    "systemstack": rf"{MAIN} main.readStatistics runtime.ReadMemStats runtime.st\w+TheWorld? "
                   r"runtime.systemstack \S+.func1 runtime.(readmemstats_m|st\w+TheWorldWithSema)",
    "vdso": f"{MAIN} main.readClock time.Now time.runtimeNow? time.now",
    "asmcgocall": f"{MAIN} main.callC {TO_C} cWork",
    "cgocallback": f"runtime.goexit main.callBack.func1 {TO_C} {TO_GO} {TO_C} {TO_GO} main.goWork",
    "moved stack": rf"runtime.goexit main.callBack.func1 {TO_C} cCallsBack\S* cWorkAfterwards",
    "sigpanic": f"{MAIN} main.faults main.fault main.load runtime.sigpanic",
    "mcall": "runtime.mcall runtime.gosched_m",
}
# Where the runtimes of old releases take other ways.
OLD_TO_GO = (r"cCallsBack\S* fromC crosscall2 _cgoexp_\S+ runtime.cgocallback "
             r"runtime.cgocallback_gofunc runtime.cgocallbackg runtime.cgocallbackg1 "
             r"runtime.call32 main._cgoexpwrap_\S+ main.fromC")
OLDEST_WAYS = {TO_GO: OLD_TO_GO, r"\S+.func1 runtime.(": r"\S+.func1? runtime.("}
OTHER_WAYS = {"1.12": OLDEST_WAYS, "1.13": OLDEST_WAYS,
              "1.16": {"runtime.cgocallbackg runtime.cgocallbackg ": "runtime.cgocallbackg "}}
# perf copies one stack. Beyond it, only a chain of frame pointers can lead on.
WHOLE_WITH_PERF = {"systemstack", "vdso", "asmcgocall", "sigpanic", "mcall"}
# Up to Go 1.16 a signal returns straight into sigpanic, so the handler's samples reach it too.
WHOLE_IN_OLD_RELEASES = {"vdso", "mcall"}
# After a preemption, morestack has no goroutine.
ROOT = re.compile(r"runtime.(goexit|mstart|mcall|rt0_go|clone)\b|"
                  r"runtime.morestack runtime.newstack runtime.(gopreempt_m|preemptPark)")


def follows(sample, chain):
    """A truncated stack may lack any number of the outer frames."""
    pattern = ""
    for word in chain.split():
        frame = f"({word[:-1]} )?" if word.endswith("?") else f"{word} "
        pattern = pattern + frame if sample.whole else f"({pattern})?{frame}"
    return re.match(pattern, " ".join(sample.functions) + " ")


def reaches(sample, chain):
    names = sample.functions
    # Other goroutines' stacks grow too.
    if "runtime.copystack" in names and sample.whole and "main.grow.func1" not in names:
        return False
    return any(re.fullmatch(chain.split()[-1], name) for name in names)


@pytest.mark.parametrize("release", RELEASES + OLD_RELEASES)
@pytest.mark.narrow("ptrace", release="newest")
def test_each_switch_is_crossed_or_the_stack_is_truncated(sampler, release):
    seconds = max(sampler.seconds_for(150), 0.1)
    profile = sampler.record("env", "GOGC=off", build_go(release, "go_switches.go"), seconds,
                             *JOBS, *JOBS)
    false_roots = [sample for sample in profile.samples if sample.whole and sample.functions
                   and sample.functions[0].startswith("runtime.")
                   and not ROOT.match(" ".join(sample.functions))]
    assert not false_roots, describe(false_roots)
    whole_with_perf = WHOLE_WITH_PERF if release in RELEASES else WHOLE_IN_OLD_RELEASES
    for name, chain in CHAINS.items():
        for way, other in OTHER_WAYS.get(release, {}).items():
            chain = chain.replace(way, other)
        beyond = [sample for sample in profile.samples if reaches(sample, chain)]
        wrong = [sample for sample in beyond if not follows(sample, chain)]
        assert not wrong, f"{name}:\n{describe(wrong)}"
        assert beyond, name
        if sampler.collector != "perf" or name in whole_with_perf:
            truncated = [sample for sample in beyond if not sample.whole]
            assert len(truncated) <= 0.1 * len(beyond), f"{name}:\n{describe(truncated)}"
    if sampler.collector == "bpf" or sampler.collector == "perf" and release in RELEASES:
        assert profile.under(*MAIN.split(), "main.faults", "main.fault", "main.load",
                             "__restore_rt", "runtime.sigtramp")


@pytest.mark.collectors("bpf")
@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.parametrize("release", RELEASES)
def test_each_switch_is_crossed_before_the_kernel_has_rules(sampler, release, mode):
    profile = sampler.record("sh", "-c", 'for job; do GOGC=off "$0" 0.03 $job; done',
                             build_go(release, "go_switches.go"), *JOBS, *JOBS, mode=mode,
                             frequency=999)
    for name, chain in CHAINS.items():
        beyond = [sample for sample in profile.samples if reaches(sample, chain)]
        wrong = [sample for sample in beyond if not (sample.whole and follows(sample, chain))]
        assert not wrong, f"{name}:\n{describe(wrong)}"
    assert profile.under("cWork") and profile.under("main.goWork")
    handlers = profile.under("runtime.sigtramp")
    assert all(sample.whole for sample in handlers), describe(handlers)


@pytest.mark.collectors("perf")
def test_a_stack_that_another_goroutine_has_taken_gives_no_caller(sampler):
    profile = sampler.record(build_go(RELEASES[-1], "go_reused_stack.go"), 0.15)
    stacks = [" ".join(sample.functions) for sample in profile.samples
              if sample.functions[-1:] == ["workInC"]]
    assert any("main.inner" in stack for stack in stacks), stacks
    assert not [stack for stack in stacks if "main.other" in stack]
    assert len([note for note in profile.notes if note.startswith("the Go callers of C")]) == 1


@pytest.mark.collectors("perf")
def test_callers_of_c_that_cannot_call_back_are_certain(sampler):
    profile = sampler.record(build_go(RELEASES[-1], "go_calls_c.go"))
    assert any("main.main" in sample.functions for sample in profile.under("workInC"))
    assert not profile.notes


@pytest.mark.parametrize("release", RELEASES)
def test_an_allocation_in_c_has_its_goroutines_stack(profd, release):
    profile = profd.record(build_go(release, "go_allocates.go"), mode="none", events="alloc",
                           alloc_interval="16K", lossless=True)
    blocks = [event for event in profile.named("native_allocation") if event["size"] >= 2 << 20]
    assert [(event.whole, event.functions[0], event.functions.count("main.work"),
             event.functions.count("main.deep")) for event in blocks] == [
        (True, "runtime.goexit", 1, depth) for depth in (0, 0, 501)] * 2
    sites = [site for site in profd.report(profile.path)["allocations"]["sites"]
             if site["mapped"] < site["total"] / 2]
    assert [(site["function"], site["total"] >> 20) for site in sites[:3]] == [
        ("main.deep", 8), ("cAllocates", 6), ("main.allocates", 4)]


@pytest.mark.parametrize("release", RELEASES)
def test_the_heap_counts_at_the_function_that_makes_it_grow(profd, release):
    profile = profd.record(build_go(release, "go_grows.go"), mode="none", events="alloc")
    first = profd.report(profile.path)["live"]["sites"][0]
    assert first["function"] == "main.grows" and 56 << 20 <= first["mapped"] <= 72 << 20


def way_to_switch(names):
    """The first switch and its caller. Go's profiler hides morestack."""
    kept = [name for name in names if name != "runtime.morestack"]
    return next((pair for pair in zip(kept, kept[1:])
                 if pair[1] in ("runtime.systemstack", "runtime.newstack")), ())


@pytest.mark.collectors("bpf")
def test_the_ways_to_a_switch_are_those_of_gos_own_profiler(sampler, tmp_path):
    profile = sampler.record(build_go("debian", "go_profiled.go"), "own.pprof")
    theirs = Counter()
    traces = run_pprof(tmp_path / "own.pprof", "-traces", "-unit=ms")
    for trace in re.split(r"-+\+-+\n", traces)[1:]:
        if trace.strip():
            time, *names = trace.replace("(inline)", "").split()
            theirs[way_to_switch(names[::-1])] += float(time.removesuffix("ms"))
    common = {way for way, milliseconds in theirs.items() if way and milliseconds >= 30}
    assert {way[-1] for way in common} == {"runtime.systemstack", "runtime.newstack"}
    assert common <= {way_to_switch(sample.functions) for sample in profile.samples if sample.whole}
    # Its handler for SIGPROF runs on a stack of its own, wherever the signal has come.
    assert not [sample for sample in profile.samples
                if sample.whole and sample.functions[:1] == ["runtime.sigtramp"]]


@pytest.mark.parametrize("release", RELEASES)
def test_dump_follows_a_wait_in_c_back_to_its_goroutine(profd, processes, release):
    target = processes.start(build_go(release, "go_switches.go"), 1, "wait")
    target.wait_for("waiting")
    wait_until(lambda: {process_state(int(tid)) for tid in os.listdir(f"/proc/{target.pid}/task")}
               == {"S"}, "all threads wait")
    threads = parse_report(profd.run("dump", target.pid, "--json").stdout)["threads"]
    (waiter,) = [thread for thread in threads if thread["system_call"] == "pause"]
    assert re.match(rf"{MAIN} main.waitInC main._Cfunc_cWaits runtime.cgocall runtime.asmcgocall "
                    r"(_cgo_\S+ )?cWaits", " ".join(functions(waiter)[::-1]))
    assert [thread["truncated"] for thread in threads] == [None] * len(threads)


def names_in_work(profd, program):
    profile = profd.record(program, 0.1)
    commonest = Counter(sample.user_frames[-1].places for sample in profile.under("main.work"))
    return [place.function for place in commonest.most_common(1)[0][0]], profile


@pytest.mark.parametrize("release, flags", [
    ("debian", []), ("newest", []),
    ("debian", ["-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"])],
    ids=["debian", "newest", "lld"])
def test_inlined_calls_are_named(profd, release, flags):
    names, profile = names_in_work(profd, build_go(release, "go_inlined.go", *flags))
    assert names == ["main.work", "main.outer", "main.inner"] and not profile.notes


@pytest.mark.parametrize("release", [12, 13, 16, 17])
def test_each_old_layout_of_the_table(profd, workload, release):
    profile = profd.record(workload("go_old_table.S", f"-DRELEASE={release}", "-nostdlib",
                                    "-static", "-s"))
    stacks = Counter((sample.whole, *((place.function, place.file, place.line)
                                      for frame in sample.user_frames for place in frame.places))
                     for sample in profile.samples)
    assert stacks.most_common(1)[0][0] == (True, ("runtime.goexit", "root.s", 7),
                                           ("main.work", "work.go", 20),
                                           ("main.inner", "work.go", 30))
    assert not profile.notes


@pytest.mark.parametrize("release", OLD_RELEASES)
@pytest.mark.parametrize("flags", [["-ldflags=-s -w"], ["-buildmode=pie"]], ids=["stripped", "pie"])
def test_an_old_release_has_whole_stacks_and_the_lines_of_its_own_traceback(profd, release, flags):
    program = build_go(release, "go_traceback.go", *flags)
    printed = subprocess.check_output([program, "0"], text=True).splitlines()
    profile = profd.record(program, 0.2)
    samples = profile.under("main.spin")
    assert len(samples) > 20 and not profile.notes
    for sample in samples:
        places = [f"{place.function} {os.path.basename(place.file)}:{place.line}"
                  for frame in sample.user_frames for place in frame.places]
        assert sample.whole and places[0].startswith("runtime.goexit ")
        assert places[1:len(printed)] == printed[::-1][1:]


def test_start_lines_are_those_of_the_func_keywords(profd, tmp_path):
    _, profile = names_in_work(profd, build_go("newest", "go_inlined.go"))
    source = (WORKLOADS / "go_inlined.go").read_text().splitlines()
    profd.run("export", profile.path, "-o", "profile.pb.gz")
    listed = run_pprof(tmp_path / "profile.pb.gz", "-raw")
    for name in "work", "outer", "inner":
        (line,) = set(re.findall(rf"main\.{name} \S+ s=(\d+)", listed))
        assert source[int(line) - 1].startswith(f"func {name}(")


def with_later_gofunc(program, words, copy):
    """Go 1.27 has three more words before gofunc in its module data. The section's header is
    pointed to a changed copy of them, so that the program still runs."""
    contents = bytearray(program.read_bytes())
    sections = subprocess.check_output(["readelf", "-SW", program], text=True)
    index, offset, size = re.findall(r"(\d+)\] .go.module +\S+ +\S+ (\S+) (\S+)", sections)[0]
    module = list(struct.unpack_from(f"<{int(size, 16) // 8}Q", contents, int(offset, 16)))
    symbols = subprocess.check_output(["nm", program], text=True)
    gofunc = module.index(int(re.findall(r"(\w+) . go:func.\*", symbols)[0], 16))
    # What takes gofunc's place points into the file too, as an offset may by chance.
    module[gofunc:gofunc] = [module[gofunc - 1]] * (40 + words - gofunc)
    (headers,) = struct.unpack_from("<Q", contents, 40)
    struct.pack_into("<Q", contents, headers + 64 * int(index) + 24, len(contents))
    copy.write_bytes(contents + struct.pack(f"<{len(module)}Q", *module))
    copy.chmod(0o755)
    return copy


def test_the_module_data_of_go_1_27(profd, tmp_path):
    program = with_later_gofunc(build_go("newest", "go_inlined.go"), 3, tmp_path / "next")
    names, profile = names_in_work(profd, program)
    assert names == ["main.work", "main.outer", "main.inner"] and not profile.notes


def test_module_data_of_an_unknown_layout_are_told_of(profd, tmp_path):
    program = with_later_gofunc(build_go("newest", "go_inlined.go"), 9, tmp_path / "future")
    names, profile = names_in_work(profd, program)
    assert names == ["main.work", "[inlined calls left out]"]
    assert [note for note in profile.notes if f"{program}: " in note and "unknown layout" in note]
