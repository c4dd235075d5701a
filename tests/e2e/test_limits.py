"""Streams and programs at and past the limits, with little memory and little CPU time."""

import json
import subprocess

import pytest

from support import PROFD
from support.made_stream import MadeStream
from support.readers import assert_cause_and_cure
from support.roots import assert_whole
from support.stream import read_profile, stream_class

DEEPEST = 131_072
MIB = 1 << 20


@pytest.fixture
def capped(processes):
    """Runs profd. Passing the cap on CPU time ends it with a signal."""
    def run(*arguments, status=0, memory=512 * MIB):
        return processes.run("prlimit", f"--as={memory}", "--cpu=10", "--core=0", PROFD,
                             *arguments, status=status)
    return run


def packet(**content):
    return stream_class()(packets=[content]).SerializeToString()


def compressed(data, *options):
    return subprocess.check_output(["zstd", *options], input=data)


def bomb(data):
    """A recording in which `data` comes 10,000 times."""
    return compressed(MadeStream().to_bytes()) + compressed(data) * 10_000


def chain(depth):
    """One function that calls itself."""
    return packet(definitions={"frame_kinds": [0], "frame_mappings": [0], "frame_offsets": [0],
                               "stack_frames": [1] * depth, "stack_parent_distances": [1] * depth})


def recording(*packets):
    return MadeStream().to_bytes() + b"".join(packets)


PAST_A_LIMIT = {
    "4 MiB": lambda: recording(b"\x0a\xff\xff\xff\xff\x7f"),
    "is no packet": lambda: bomb(bytes(4 * MIB)),
    "too much memory": lambda: compressed(recording(), "--long=31"),
    "256 MiB of text": lambda: bomb(packet(definitions={"strings": ["x" * 3 * MIB]})),
    "131,072 frames": lambda: bomb(chain(DEEPEST)),
    "1,024 inlined": lambda: recording(chain(1), packet(names={
        "frames": [1], "sources": [0], "depths": [1025], "functions": [0] * 1025,
        "files": [0] * 1025, "lines": [0] * 1025})),
    "256 labels": lambda: recording(packet(definitions={
        "label_sets": [{"keys": [0] * 257, "values": [0] * 257}]})),
    "16 fields": lambda: recording(packet(definitions={"event_types": [{"fields": [{}] * 17}]})),
    "65,536 event types": lambda: bomb(packet(definitions={"event_types": [{}] * 1000})),
}


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_past_a_limit(capped, tmp_path, cause):
    (tmp_path / "profile.profd").write_bytes(PAST_A_LIMIT[cause]())
    assert_cause_and_cure(capped("report", status=1), cause)


def test_a_recording_that_outgrows_memory(capped, tmp_path):
    mappings = packet(definitions={"mappings": [{}] * 100_000})
    (tmp_path / "profile.profd").write_bytes(bomb(mappings))
    process = capped("export", "-o", "out.html", status=1, memory=128 * MIB)
    assert_cause_and_cure(process, "not enough memory")
    assert not (tmp_path / "out.html").exists()


def test_one_thread_is_exported_from_a_segment_larger_than_memory(capped, tmp_path):
    stream = MadeStream()
    stream.sample("main")
    stream.thread(10, 11, "flood")
    stream.add(definitions={"event_types": [{"name": "tick", "fields": [
        {"name": "value", "type": "FIELD_TYPE_REAL"}]}]})
    flood = packet(events={
        "time_deltas": [1] * 50_000, "run_lengths": [50_000], "run_threads": [2],
        "run_label_sets": [0], "tables": [{"type": 1, "columns": [{"reals": [1] * 50_000}]}]})
    (tmp_path / "profile.profd").write_bytes(
        compressed(stream.to_bytes()) + compressed(flood) * 400 + compressed(packet(end={})))
    capped("export", "--thread=main", "-o", "out.profd", memory=128 * MIB)
    part = read_profile(tmp_path / "out.profd")
    assert (len(part.samples), len(part.events)) == (1, 0)


def test_a_json_report_that_outgrows_memory(capped, tmp_path):
    numbers = range(1, DEEPEST + 1)
    (tmp_path / "profile.profd").write_bytes(recording(
        packet(definitions={"frame_kinds": [0] * DEEPEST, "frame_mappings": [0] * DEEPEST,
                            "frame_offsets": numbers, "stack_frames": numbers,
                            "stack_parent_distances": numbers}),
        packet(sample_hits={"stacks": numbers, "counts": [1] * DEEPEST}), packet(end={})))
    process = capped("report", "--json", status=1, memory=192 * MIB)
    assert_cause_and_cure(process, "not enough memory")
    assert not process.stdout


@pytest.mark.parametrize("form", ["html", "pprof", "folded", "firefox", "trace", "profd"])
def test_the_deepest_stack_is_exported(capped, tmp_path, form):
    (tmp_path / "profile.profd").write_bytes(recording(
        chain(DEEPEST), packet(sample_hits={"stacks": [DEEPEST], "counts": [1],
                                            "weights": [10**6]}), packet(end={})))
    output = capped("export", "-f", form).stdout_bytes
    assert output.count(b";") == DEEPEST - 1 if form == "folded" else output


def test_one_sample_of_many_ticks_makes_a_small_timeline(capped, tmp_path):
    stream = MadeStream("wall")
    stream.sample("main", count=2**32 - 1, state="sleeping")
    stream.save(tmp_path)
    [thread] = json.loads(capped("export", "-f", "firefox").stdout)["threads"]
    assert thread["samples"]["length"] == 1000
    assert sum(thread["samples"]["weight"]) == pytest.approx(2**32 - 1)


@pytest.mark.collectors("bpf")
@pytest.mark.parametrize("functions, rows, whole", [(20, 20_000, 0.999), (1, 400_000, 0)])
def test_functions_with_very_many_unwind_rows(capped, collector, processes, workload, tmp_path,
                                              functions, rows, whole):
    target = processes.start(workload("many_rows.S", f"-DFUNCTIONS={functions}", f"-DROWS={rows}"))
    target.wait_for_cpu(0.02)
    capped("attach", "--collector", collector, "-d", "0.5", target.pid, memory=4096 * MIB)
    profile = read_profile(tmp_path / "profile.profd")
    assert_whole(profile.samples, at_least=whole)
    for sample in profile.samples:
        callers = [frame.function for frame in sample.user_frames][:-1]
        assert not any(name.startswith("rows_") for name in callers)
