"""What is live is what the program holds, by whichever way it allocates and frees."""

import gzip
import math
import os
import shutil

import pytest

from support.agent import PRELOAD
from support.heap import ALLOCATORS, MIB, mebibytes
from support.needs import need_files
from support.stock import PYTHON
from support.stream import read_profile
from support.tolerance import STANDARD_ERRORS

# At this interval a block of a MiB has its true size, and the smaller ones add up to less.
RECORD = {"mode": "none", "alloc_interval": "16K", "lossless": True}


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_allocators_own_entry_points(profd, workload, allocator, binding):
    library = f"/usr/lib/x86_64-linux-gnu/{ALLOCATORS[allocator]}"
    need_files(library)
    program = workload("heap/allocators.c", f"-D{allocator}", library, f"-Wl,-z,relro,-z,{binding}")
    report = profd.report(profd.record(program, events="alloc", **RECORD).path)

    leaks = {"leak": 2, "leak_by_dlsym": 3, "leak_after_failure": 4, "leak_in_libc": 5}
    assert mebibytes(report["live"]) == leaks
    assert mebibytes(report["allocations"]) == leaks | {"others": 6, "frees_all": 11,
                                                        "small_blocks": 16}


@pytest.mark.parametrize("flags", [os.RTLD_NOW | os.RTLD_DEEPBIND, os.RTLD_LAZY | os.RTLD_DEEPBIND,
                                   os.RTLD_LAZY], ids=["deep-now", "deep-lazy", "plain"])
def test_a_plugin_that_finds_libc_first(profd, processes, workload, tmp_path, flags):
    plugin = workload("heap/plugin.c", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", name="plugin.so")
    (tmp_path / "plugins").mkdir()
    for name in "plugin.so", "beside.so":
        shutil.copy(plugin, tmp_path / "plugins" / name)
    command = [workload("heap/plugin_host.c", "-rdynamic"), "plugins/plugin.so", flags, "beside.so"]
    recording = profd.launch(*command, events="alloc,locks", **RECORD)
    report = profd.report(recording.finish().path)

    assert mebibytes(report["live"]) == {"plugin_leaks": 4}
    assert mebibytes(report["allocations"]) == {"plugin_leaks": 4, "hands_over": 4,
                                                "frees_by_handle": 2}
    assert [site["function"] for site in report["locks"]["sites"]] == ["plugin_waits"]
    alone = processes.run(*command).stdout
    assert recording.process.stdout == alone
    assert "its search path: 1\nother allocators: 0\n" in alone


@pytest.fixture
def lifetimes(workload):
    return workload("heap/lifetimes.c", "-w")


def test_a_failed_realloc_leaves_its_block_live(profd, lifetimes):
    report = profd.report(profd.record(lifetimes, "realloc", events="alloc", **RECORD).path)
    assert mebibytes(report["live"]) == {"survives_realloc": 2}
    assert mebibytes(report["allocations"]) == {"survives_realloc": 2, "freed_after_realloc": 4}


def test_a_realloc_ends_no_other_threads_block_at_its_old_address(profd, lifetimes):
    report = profd.report(profd.record(lifetimes, "race", events="alloc", **RECORD).path)
    assert mebibytes(report["live"]) == {"keeps": 4 * 300 * 2}


@pytest.mark.parametrize("scene, then, live", [
    ("exec", "self", {"after_exec": 4}),
    ("thread-exec", "self", {"after_exec": 4}),
    ("exec", "static", {}),
    ("exec", "absent", {"before_exec": 3}),
    ("vfork", "self", {"before_exec": 3, "after_exec": 4}),
])
def test_an_exec_frees_what_the_program_held(profd, workload, lifetimes, scene, then, live):
    program = (workload("heap/lifetimes.c", "-w", "-static") if then == "static"
               else lifetimes if then == "self" else "/absent")
    path = profd.record(lifetimes, scene, program, "last", events="alloc", **RECORD).path
    report = profd.report(path)
    assert mebibytes(report["live"]) == live
    assert mebibytes(report["allocations"])["before_exec"] == 3


def test_blocks_are_live_until_the_exec_and_not_in_a_part_after_it(profd, lifetimes, tmp_path):
    profile = profd.record(lifetimes, "thread-exec", lifetimes, "last", events="alloc", **RECORD)
    [replaced] = profile.named("program_replaced")
    [block] = [event for event in profile.named("native_allocation") if event["size"] == 3 * MIB]
    assert block.time < replaced.time
    before = f"{(block.time + 1 - profile.header.start_time) / 1e9:.9f}s"
    assert mebibytes(profd.report(profile.path, to=before)["live"]) == {"before_exec": 3}

    profd.run("export", profile.path, "--thread", block.thread.tid, "-o", "part.profd")
    assert read_profile(tmp_path / "part.profd").named("program_replaced")
    assert "before_exec" not in mebibytes(profd.report(tmp_path / "part.profd")["live"])


def test_a_late_recording_misses_no_threads_first_bytes(profd, processes, lifetimes):
    threads, interval = 600, 512 << 10
    target = processes.start_ready("env", f"LD_PRELOAD={PRELOAD}", lifetimes, "crowd", threads)
    recording = profd.attach(target.pid, mode="none", events="alloc", lossless=True)
    target.send()
    path = recording.finish().path

    allocations, size = profd.report(path)["allocations"], threads * (128 << 10)
    assert allocations["total"] == pytest.approx(
        size, abs=STANDARD_ERRORS * math.sqrt(size * interval))
    samples = allocations["estimating_samples"]
    assert samples == allocations["total"] / interval
    assert f"estimated from {samples} samples" in profd.run("report", path).stdout
    for kind, mark in (("pb.gz", b"small blocks are estimated"),
                       ("trace.json", b"small blocks estimated"),
                       ("firefox.json", b"small blocks estimated")):
        export = path.with_name(f"bytes.{kind}")
        run = profd.run("export", path, "--metric=alloc-bytes", "-o", export)
        assert "small blocks are estimated" in run.stderr
        data = export.read_bytes()
        assert mark in (gzip.decompress(data) if kind == "pb.gz" else data)


@pytest.mark.parametrize("lead, call, note", [
    ([], "CDLL('libmimalloc.so.2')", "after its start"),
    ([f"LD_PRELOAD={PRELOAD}:libjemalloc.so.2"],
     "CDLL(None).mallctl(b'arena.99.reset', None, None, None, None)", "arena"),
    ([], "CDLL(None).dlmopen(c_long(-1), b'libz.so.1', 2)", "dlmopen()"),
], ids=["late-allocator", "arena", "dlmopen"])
def test_a_heap_out_of_reach_has_a_note(profd, lead, call, note):
    profile = profd.record("env", *lead, "PYTHONMALLOC=malloc", PYTHON, "-Sc",
                           f"from ctypes import *; {call}", mode="none", events="alloc")
    assert [note in text for text in profile.notes] == [True]
