"""Memory that a program maps itself counts, and an allocator's counts once."""

import json
import math
import os
import random
import signal
from pathlib import Path

import pytest

from support import WORKLOADS
from support.agent import PRELOAD
from support.dotnet import dotnet_command
from support.made_stream import MadeStream
from support.mono import build_csharp, with_module
from support.needs import need_files, need_tools
from support.processes import process_state, wait_until
from support.random_recording import (LABELS, MAPPED_PAGES, MAPPING_ACTIONS, THREADS,
                                      change_mapping)
from support.stock import PYTHON
from support.tolerance import STANDARD_ERRORS

MIB = 1 << 20
RECORD = {"mode": "none", "events": "alloc", "alloc_interval": "16K", "lossless": True}
# Allocated and live, as the workload's comments have them.
KINDS = {"forgets": (48, 48), "unmaps": (9, 0), "trims": (16, 9), "unmaps_across": (12, 5),
         "is_overlaid": (10, 4), "overlays": (3, 3), "survives_failures": (6, 6),
         "commits": (14, 11), "is_remapped": (20, 4), "grows": (13, 13), "shrinks": (2, 2),
         "moves": (8, 8), "mirrors": (3, 3), "moves_the_break": (11, 7), "uses_malloc": (5, 5)}
OWN_ALLOCATOR = "heap/mapping_allocator.c"


def mebibytes(section, key="total"):
    return {site["function"]: round(site[key] / MIB) for site in section["sites"]
            if site[key] >= MIB}


@pytest.fixture
def mappings(workload):
    return workload("heap/mappings.c", "-w")


def test_each_way_to_take_and_give_back(profd, mappings):
    path = profd.record(mappings, "kinds", **RECORD).path
    report = profd.report(path, limit="all")
    live = {name: size for name, (_, size) in KINDS.items() if size}
    assert mebibytes(report["allocations"]) == {name: size for name, (size, _) in KINDS.items()}
    assert mebibytes(report["live"]) == live
    assert not report["notes"]

    del live["uses_malloc"]
    assert mebibytes(report["live"], "mapped") == live
    assert report["live"]["mapped"] == sum(live.values()) * MIB
    assert mebibytes(profd.report(path, label="memory=mapped")["live"]) == live
    assert "48.0 MiB  48.0 MiB" in profd.run("report", path).stdout
    folded = profd.run("export", path, "--metric=live-bytes", "-ffolded").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == report["live"]["total"]


def test_a_huge_range_without_a_reserve_has_a_note_and_an_exec_ends_all(profd, mappings):
    report = profd.report(profd.record(mappings, "exec", **RECORD).path)
    assert mebibytes(report["allocations"]) == {"forgets": 48, "is_sparse": 24}
    assert mebibytes(report["live"]) == {"is_sparse": 24}
    [note] = report["notes"]
    assert "64.0 GiB with MAP_NORESERVE" in note


def test_small_mappings_are_sampled(profd, mappings):
    interval = 128 << 10
    profile = profd.record(mappings, "small", **RECORD | {"alloc_interval": interval})
    report = profd.report(profile.path)
    for key, count in ("allocations", 4000), ("live", 1000):
        sites = {site["function"]: site["total"] for site in report[key]["sites"]}
        size = count * (16 << 10)
        assert sites["maps_small"] == pytest.approx(
            size, abs=STANDARD_ERRORS * math.sqrt(size * interval))
    assert sites["grows_from_a_page"] == 7 * MIB
    assert len(profile.named("mapping_sample")) == pytest.approx(500, abs=3)


@pytest.mark.parametrize("scene, kept", [("race", 4 * 300 * 2), ("signals", 50 * 2)])
def test_an_address_that_is_reused_at_once(profd, mappings, scene, kept):
    report = profd.report(profd.record(mappings, scene, **RECORD).path)
    assert mebibytes(report["live"]) == {"keeps": kept}


@pytest.mark.parametrize("lead, way", [([f"LD_PRELOAD={PRELOAD}"], {}), ([], {"inject": True})],
                         ids=["preloaded", "injected"])
def test_ranges_from_before_an_attach(profd, processes, mappings, lead, way):
    target = processes.start_ready("env", *lead, mappings, "attach")
    recording = profd.attach(target.pid, **RECORD, **way)
    target.send()
    assert mebibytes(profd.report(recording.finish().path)["live"]) == {"uses_earlier": 15}


def wait_for_ranges_of_child(recording):
    def agents():
        lines = Path(f"/proc/{recording.process.pid}/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if "memfd:profd" in line and "r--s" in line}

    wait_until(lambda: len(agents()) == 2, "profd to hear of the child")
    wait_until(lambda: process_state(recording.process.pid) == "S", "profd to have read its ranges")


def test_a_child_changes_its_own_copy_of_the_ranges(profd, mappings):
    recording = profd.launch(mappings, "fork", **RECORD)
    recording.process.wait_for("ready")
    wait_for_ranges_of_child(recording)
    recording.process.send()
    assert mebibytes(profd.report(recording.finish().path)["live"]) == {"is_remapped": 4,
                                                                        "uses_earlier": 15}


def test_a_child_that_changes_a_range_before_profd_has_read_it(profd, mappings):
    recording = profd.launch(mappings, "hasty", **RECORD)
    recording.process.wait_for("ready")
    os.kill(recording.process.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: process_state(recording.process.pid) == "T", "profd to stop")
        recording.process.send()
        recording.process.wait_for("changed")
    finally:
        os.kill(recording.process.pid, signal.SIGCONT)
    wait_for_ranges_of_child(recording)
    recording.process.send()
    [note] = profd.report(recording.finish().path)["notes"]
    assert "missing from mapped memory" in note


def test_the_last_seconds_tell_of_older_ranges(profd, processes, mappings):
    target = processes.start_ready("env", f"LD_PRELOAD={PRELOAD}", mappings, "commit")
    profile = profd.attach(target.pid, **RECORD, last="1s", duration=1.5).finish()
    assert any("missing from mapped memory" in note for note in profd.report(profile.path)["notes"])


def record_blocks(profd, program, *settings):
    profile = profd.record(*(["env", *settings] if settings else []), program, "blocks", **RECORD)
    return profd.report(profile.path)


@pytest.mark.parametrize("library", ["libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                     "libmimalloc.so.2", "own"])
def test_an_allocators_mappings_do_not_count(profd, workload, mappings, library):
    path = (workload(OWN_ALLOCATOR, "-shared", "-fPIC", name="libown.so") if library == "own"
            else f"/usr/lib/x86_64-linux-gnu/{library}")
    need_files(path)
    report = record_blocks(profd, mappings, f"LD_PRELOAD={PRELOAD}:{path}",
                           "MALLOC_CONF=background_thread:true")
    for key in "allocations", "live":
        assert mebibytes(report[key]) == {"allocates_blocks": 24, "keeps": 2}
        assert report[key]["mapped"] == 2 * MIB


def test_a_block_cancels_the_range_that_another_library_mapped_for_it(profd, workload, mappings):
    libraries = [workload(OWN_ALLOCATOR, "-shared", "-fPIC", f"-D{part}_ONLY", name=f"lib{part}.so")
                 for part in ("BLOCKS", "PAGES")]
    report = record_blocks(profd, mappings, "LD_PRELOAD={}:{}:{}".format(PRELOAD, *libraries))
    for key in "allocations", "live":
        assert mebibytes(report[key]) == {"allocates_blocks": 24, "keeps": 2}


def test_an_allocator_in_the_executable_counts_by_its_mappings(profd, workload):
    report = record_blocks(profd, workload("heap/mappings.c", "-w", WORKLOADS / OWN_ALLOCATOR))
    assert mebibytes(report["allocations"]) == {"allocates_blocks": 24, "keeps": 2}


@pytest.mark.parametrize("events, has_heap", [("alloc", False), ("native_allocation", True)])
def test_a_managed_heap_counts_by_its_objects_or_its_mappings(profd, events, has_heap):
    need_tools("mono", "mcs")
    profile = profd.record("env", f"LD_PRELOAD={PRELOAD}", *with_module("alloc"),
                           build_csharp("Hoard"), mode="none", events=events, lossless=True)
    assert profile.named("native_allocation")
    assert bool(profile.named("gc_allocation_sample")) != has_heap
    assert (profd.report(profile.path)["allocations"]["mapped"] >= 4 * MIB) == has_heap


@pytest.mark.parametrize("events, has_heap", [("alloc", False), ("native_allocation", True)])
def test_dotnets_heap_counts_by_its_objects_or_its_mappings(profd, events, has_heap):
    profile = profd.record("env", f"LD_PRELOAD={PRELOAD}", *dotnet_command("Events", "allocate"),
                           mode="none", events=events, lossless=True)
    assert profile.named("native_allocation")
    assert bool(profile.named("gc_allocation_sample")) != has_heap
    assert (profd.report(profile.path)["allocations"]["mapped"] >= 6 * MIB) == has_heap


def test_an_executable_whose_new_leads_to_its_own_malloc(profd, workload):
    program = workload("heap/mappings.c", "-w", WORKLOADS / OWN_ALLOCATOR, "-DNEW",
                       "-Wl,--no-as-needed", "-lstdc++")
    report = record_blocks(profd, program)
    for key in "allocations", "live":
        assert mebibytes(report[key]) == {"allocates_blocks": 24, "keeps": 2}
        assert mebibytes(report[key], "mapped") == {"keeps": 2}


def test_pythons_mmap_and_ctypes(profd):
    script = """
import ctypes, mmap, os
libc = ctypes.CDLL("libc.so.6")
libc.mmap.restype = ctypes.c_void_p
def resizes():
    memory = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)
    memory.resize(20 << 20)
    return memory
def closes():
    mmap.mmap(-1, 30 << 20).close()
def by_handle():
    start = libc.mmap(None, 12 << 20, 3, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    libc.munmap(ctypes.c_void_p(start), 5 << 20)
kept = resizes(), closes(), by_handle()
os._exit(0)
"""
    live = mebibytes(profd.report(profd.record(PYTHON, "-Sc", script, **RECORD).path)["live"])
    assert [live.get(name) for name in ("resizes", "closes", "by_handle")] == [20, None, 7]


def test_a_diff_has_what_is_left_of_each_mapping(profd, mappings):
    paths = [profd.record(mappings, scene, **RECORD).path.rename(profd.processes.folder / scene)
             for scene in ("sparse", "kinds")]
    changes = json.loads(profd.run("diff", "--json", "--metric=live-bytes", *paths).stdout)
    sizes = {row["name"]: (row["self"]["before"] / MIB, row["self"]["after"] / MIB)
             for row in changes["functions"]}
    assert (sizes["is_sparse"], sizes["trims"]) == ((24, 0), (0, 9))
    verdicts = {row["name"]: row["self"]["verdict"] for row in changes["functions"]}
    assert (verdicts["is_sparse"], verdicts["trims"]) == ("better", "worse")


def test_a_part_that_begins_within_an_mremap(profd, tmp_path):
    """Another thread has reserved the old address by the time that the call returns."""
    stream = MadeStream()
    for action, start in ("writable", MIB), ("remap_begin", MIB), ("reserved", MIB):
        stream.event("mapping_change", lock=start, length=MIB,
                     action=MAPPING_ACTIONS.index(action), detail=4)
    for action, start in ("remap_end", 8 * MIB), ("opened", MIB):
        stream.event("mapping_sample", action, thread=(10, 11, "worker"), lock=start, length=MIB,
                     action=MAPPING_ACTIONS.index(action), detail=4, weight=MIB)
    profd.run("export", stream.save(tmp_path), "--thread=worker", "-o", "part.profd")
    assert mebibytes(profd.report(tmp_path / "part.profd")["live"]) == {"remap_end": 1, "opened": 1}


@pytest.mark.parametrize("seed", range(6))
def test_a_part_has_the_memory_of_the_filtered_whole(profd, tmp_path, seed):
    chance = random.Random(seed)
    stream = MadeStream()
    for step in range(300):
        thread, labels = chance.choice(THREADS), chance.choice(LABELS)
        change_mapping(stream, chance, ["main", f"f{step % 7}"], thread, labels, races=True)
        if step % 20 == 0:
            stream.event("native_allocation", "main", thread=thread, size=8, weight=8,
                         lock=chance.randrange(MAPPED_PAGES) * 4096 + step + 1)
        if step % 70 == 0:
            stream.reset()
    path = stream.save(tmp_path)
    duration = profd.report(path)["duration"] / 1e6
    options = {"from": f"{int(chance.uniform(0.1, 0.5) * duration)}.5ms",
               "to": f"{int(chance.uniform(0.6, 0.9) * duration)}.5ms",
               **[{}, {"thread": "worker"}, {"label": "route=/a"}][seed % 3]}
    profd.run("export", path, *(f"--{name}={value}" for name, value in options.items()),
              "-o", "part.profd")
    whole, part = profd.report(path, **options), profd.report(tmp_path / "part.profd")
    for key in "allocations", "live":
        assert part[key]["total"] == whole[key]["total"] > 0
        assert sorted(map(str, part[key]["sites"])) == sorted(map(str, whole[key]["sites"]))
