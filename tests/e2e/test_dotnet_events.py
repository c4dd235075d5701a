"""The .NET profiler library: its events, and its coming and going."""

import os
import signal
from collections import Counter

import pytest

from support.dotnet import ask, dotnet_command, managed_functions, start_dotnet, traces_in
from support.processes import wait_until
from support.roots import assert_whole

GC_START, GC_END, STOP_WORLD, WORLD_STARTED = 0, 5, 6, 9
UNKNOWN_GENERATION = 255
EVENTS = "jit,image,class,gc,exception,thread,method_free"


def names(profile, kind):
    return {event[kind]: event["name"] for event in profile.named(f"{kind}_name")}


def named(profile, event, kind):
    known = names(profile, kind)
    return [known.get(each[kind], "") for each in profile.named(event)]


def numbers(answer):
    return [int(word) for word in answer.split(",")]


def check_collections(profile, counts):
    """Against GC.CollectionCount(), where a generation is collected with every older one."""
    started = [event["generation"] for event in profile.named("gc_event")
               if event["phase"] == GC_START]
    assert len(started) == len(profile.named("gc_resize")) == counts[0]
    assert started.count(2) == counts[2]
    # .NET does not tell the generation of a young collection that opens a background one.
    assert 0 <= counts[1] - counts[2] - started.count(1) <= started.count(UNKNOWN_GENERATION)


def wait_until_it_is_as_it_was(target):
    wait_until(lambda: not traces_in(target.pid), "the library has left")


def check_throws(profile):
    assert Counter(event["type"] for event in profile.named("exception_type")) == {
        "Shop.OutOfStock": 250}
    throws = profile.named("exception_throw")
    assert len(throws) == 250
    assert_whole(throws)
    assert all(managed_functions(throw)[-2:] == ["Shop.Events.Throw", "Shop.Events.Refuse"]
               for throw in throws), throws[0].functions
    assert Counter(named(profile, "exception_clause", "method")) == {"Shop.Events.Throw": 250}


def check_loading(profile):
    assert "Shop.OutOfStock" in named(profile, "class_loaded", "class")
    assert named(profile, "assembly_unloaded", "assembly") == ["Events"]
    assert any(path.endswith("/Events.dll") for path in named(profile, "image_unloaded", "image"))
    compiled = named(profile, "jit_done", "method")
    assert {"Shop.Events.Refuse", "Shop.Events.Plugin", "Generated"} <= set(compiled)
    assert named(profile, "jit_begin", "method").count("Shop.Events.Plugin") == 1
    assert all(event["address"] and event["size"] for event in profile.named("jit_done"))
    assert {"Shop.Events.Plugin", "Generated"} <= set(named(profile, "method_free", "method"))


def check_threads(profile):
    workers = {event["thread"]: event["name"] for event in profile.named("thread_name")
               if event["name"].startswith("worker")}
    assert sorted(event["name"] for event in profile.named("thread_name")
                  if event["name"].startswith("worker")) == [f"worker {i} 🛒" for i in range(5)]
    for name in "thread_started", "thread_exited":
        assert sum(event["thread"] in workers for event in profile.named(name)) >= 5


def count_pauses(profile):
    phases = [event["phase"] for event in profile.named("gc_event")
              if event["phase"] in (STOP_WORLD, WORLD_STARTED)]
    assert phases == [STOP_WORLD, WORLD_STARTED] * (len(phases) // 2)
    return len(phases) // 2


@pytest.mark.parametrize("is_server", ["0", "1"])
def test_attach_raises_the_runtimes_events(profd, processes, is_server):
    target = start_dotnet(processes, *dotnet_command("Events"), DOTNET_gcServer=is_server)
    before = numbers(ask(target, "collections"))
    recording = profd.attach(target.pid, events=EVENTS, lossless=True)
    for line in "throw", "threads", "collect", "unload", "mode":
        ask(target, line)
    after = numbers(ask(target, "collections"))
    profile = recording.stop()
    assert not profile.lost("events") and not profile.notes
    check_throws(profile)
    check_loading(profile)
    check_threads(profile)
    check_collections(profile, [late - early for early, late in zip(before, after)])
    assert count_pauses(profile)
    assert max(event["size"] for event in profile.named("gc_resize")) > 300000 * 32
    wait_until_it_is_as_it_was(target)


def test_each_tier_of_a_method_has_its_own_code(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    recording = profd.attach(target.pid, events="jit", lossless=True)
    ask(target, "promote")
    profile = recording.stop()
    methods = named(profile, "jit_done", "method")
    addresses = [event["address"] for event, method in zip(profile.named("jit_done"), methods)
                 if method == "Shop.Events.Tiered"]
    assert len(set(addresses) - {0}) == len(addresses) == 3


def test_a_pause_ends_before_the_next_begins(profd, processes, tmp_path):
    """The runtime's own sampler suspends it every millisecond, and so right after collections."""
    target = start_dotnet(processes, "taskset", "-c", min(os.sched_getaffinity(0)),
                          *dotnet_command("Events"), DOTNET_EnableEventPipe="1",
                          DOTNET_EventPipeConfig="Microsoft-DotNETCore-SampleProfiler:0:5",
                          DOTNET_EventPipeOutputPath=str(tmp_path / "own.nettrace"))
    before = numbers(ask(target, "collections"))[0]
    recording = profd.attach(target.pid, events="gc", lossless=True)
    after = numbers(ask(target, "race"))[0]
    assert count_pauses(recording.stop()) >= after - before >= 250


def test_the_young_collection_that_opens_a_background_one_is_counted(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"), DOTNET_GCgen0size="400000")
    before = numbers(ask(target, "collections"))
    recording = profd.attach(target.pid, events="gc", mode="none", lossless=True)
    after = numbers(ask(target, "age"))
    profile = recording.stop()
    check_collections(profile, [late - early for early, late in zip(before, after)])
    rows = profd.report(recording.path)["gc"]["generations"]
    assert [row["collections"] > 0 for row in rows if row["generation"] is None] == [True]


def test_the_gc_mode_does_not_change(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    concurrent = "Interactive,False,True"
    assert ask(target, "mode") == concurrent
    recording = profd.attach(target.pid, events="all")
    assert ask(target, "mode") == concurrent
    assert "profd record -e alloc" in "".join(recording.stop().notes)
    wait_until_it_is_as_it_was(target)
    assert ask(target, "mode") == concurrent

    recording = profd.launch(*dotnet_command("Events", "mode"), events="gc")
    assert recording.finish().named("gc_event")
    assert concurrent in recording.process.stdout


def test_record_counts_allocations_by_class(profd):
    command = dotnet_command("Events", "allocate", "throw", "threads", "unload", "collections")
    recording = profd.launch(*command, events=f"{EVENTS},alloc,runtime", lossless=True)
    profile = recording.finish()
    assert not profile.lost("events")
    classes = names(profile, "class")
    sizes = Counter((classes[event["class"]], event["size"])
                    for event in profile.named("gc_allocation"))
    assert sizes["Shop.Order", 32] == 200000
    assert sizes["Shop.Shelf+Größe<System.Collections.Generic.List<System.Int32>>[]", 104] == 300
    sampled = [event for event in profile.named("gc_allocation_sample")
               if managed_functions(event)[-1:] == ["Shop.Events.Allocate"]]
    assert sum(event["weight"] for event in sampled) == pytest.approx(200000 * 32, rel=0.2)
    check_throws(profile)
    check_loading(profile)
    check_threads(profile)
    check_collections(profile, numbers(recording.process.stdout.split()[-1]))
    assert len(profile.named("runtime_initialized", "runtime_shutdown_begin")) == 2


def test_the_library_leaves_when_profd_is_killed(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    killed = profd.attach(target.pid, events="gc")
    assert any("libprofd-coreclr.so" in trace for trace in traces_in(target.pid))
    killed.process.signal(signal.SIGKILL)
    wait_until(lambda: not any("coreclr" in trace for trace in traces_in(target.pid)), "it left")
    recording = profd.attach(target.pid, events="exception")
    ask(target, "throw")
    check_throws(recording.stop())
    wait_until_it_is_as_it_was(target)


def test_a_process_may_exit_with_the_library_in_it(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    recording = profd.attach(target.pid, events="runtime")
    target.popen.stdin.close()
    target.wait(0)
    profile = recording.finish()
    assert profile.named("runtime_shutdown_begin") and not profile.notes


@pytest.mark.parametrize("attaches", [7, pytest.param(100, marks=pytest.mark.full)])
def test_many_rounds_on_a_busy_process(profd, processes, attaches):
    target = start_dotnet(processes, *dotnet_command("Events"))
    ask(target, "busy")
    for _ in range(attaches):
        recording = profd.attach(target.pid, events=EVENTS, mode="none")
        assert ask(target, "throw") == "250"
        profile = recording.stop()
        assert len(profile.named("exception_throw")) >= 250 and not profile.notes
        wait_until_it_is_as_it_was(target)
    rounds, mistakes = numbers(ask(target, "tally"))
    assert rounds > attaches and mistakes == 0
    target.popen.stdin.close()
    target.wait(0)
