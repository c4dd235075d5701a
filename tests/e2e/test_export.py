"""`profd export` of streams whose figures are known by construction, read by the real tools."""

import json
import os
import random
import re
import stat

import pytest

from support.made_stream import (HOSTILE_NAMES, PERIOD, START, Code, MadeStream, hostile_stream,
                                 is_safe_for_a_terminal, kernel, truncated)
from support.readers import assert_cause_and_cure, pprof_top, pprof_total, read_folded, run_pprof
from support.stream import read_profile


@pytest.fixture
def recording(tmp_path):
    stream = MadeStream()
    stream.sample("main", Code(("parse", "next"), line=12), count=40, labels={"request": "7"})
    stream.sample("main", "send", kernel("tcp_write"), count=20, thread=(10, 11, "main"))
    stream.sample("main", "send", count=1, thread=(10, 11, "io"))
    stream.reset()
    stream.sample("main", Code(("parse", "next"), line=13), count=30)
    stream.sample(truncated(1), "lonely", count=9)
    stream.add(loss={"cause": "ring full", "count": 3})
    return stream.save(tmp_path)


def test_folded(profd, recording):
    process = profd.run("export", "-f", "folded")
    assert process.stdout == ("[truncated];lonely 9\n"
                              "main;parse;next 70\n"
                              "main;send 1\n"
                              "main;send;tcp_write_[k] 20\n")
    assert_cause_and_cure(process, "lost 3")


def test_pprof_agrees_with_the_report(profd, recording, tmp_path):
    out = tmp_path / "out.pb.gz"
    profd.run("export", recording, "-o", out)
    rows = profd.report(recording)["functions"]
    assert pprof_top(out, "-unit=ns") == {
        row["name"]: (row["self_weight"], row["total_weight"]) for row in rows}
    assert pprof_total(out, "-sample_index=samples", "-tagfocus=thread=io") == 21
    assert pprof_total(out, "-sample_index=samples", "-tagfocus=request=^7$") == 40
    raw = run_pprof(out, "-raw")
    for part in "/bin/app abcd", "next /src/app.c:12", "Period: 1000000", "ring full":
        assert part in raw


def test_pprof_renames_a_label_that_collides(profd, tmp_path):
    stream = MadeStream()
    labels = {"pid": "mine", "label_pid": "too", "thread": "T", "span": "fake", "state": "idle"}
    stream.sample("main", labels=labels)
    [label_set] = [each for packet in stream.message.packets
                   for each in packet.definitions.label_sets]
    label_set.span = stream.string("idle")
    profd.run("export", stream.save(tmp_path), "-o", "out.pprof")
    assert dict(re.findall(r"(\w+):\[(.*?)\]", run_pprof(tmp_path / "out.pprof", "-raw"))) == {
        "process": "app", "pid": "10", "thread": "main", "tid": "10", "span": "idle",
        "label_label_pid": "mine", "label_pid": "too", "label_thread": "T", "label_span": "fake",
        "state": "idle"}


def test_rounding_keeps_the_total(profd, tmp_path):
    chance = random.Random(2)
    weights = [chance.randrange(PERIOD // 10, PERIOD * 3 // 4) for _ in range(200)]
    stream = MadeStream()
    for number, weight in enumerate(weights):
        stream.sample(f"f{number}", weight=weight, thread=(1, 1 + number % 3, "t"))
    path = stream.save(tmp_path)
    counts = read_folded(profd.run("export", "-f", "folded").stdout)
    profd.run("export", "-o", "out.pprof")
    assert (sum(counts.values()) == pprof_total(tmp_path / "out.pprof", "-sample_index=samples")
            == profd.report(path)["count"] == round(sum(weights) / PERIOD))
    assert set(counts.values()) == {1}


@pytest.mark.parametrize("options, samples", [
    ({}, 100), ({"thread": "io"}, 21), ({"label": "request=7"}, 40),
    ({"from": "10.5ms", "to": "70.5ms"}, 60)])
def test_a_filtered_stream_reports_as_the_filter_does(profd, recording, tmp_path, options, samples):
    out = tmp_path / "part.profd"
    profd.run("export", "-o", out, *(f"--{name}={value}" for name, value in options.items()))
    assert sum(sample.count for sample in read_profile(out).samples) == samples
    part, filtered = profd.report(out), profd.report(recording, **options)
    assert (part["functions"], part["duration"]) == (filtered["functions"], filtered["duration"])


def test_a_part_of_several_recordings_has_its_own_start_and_length(profd, tmp_path):
    first_start = 1_700_000_000 * 10**9
    for minute, name in enumerate("abc"):
        stream = MadeStream(start_unix_time=first_start + minute * 60 * 10**9)
        stream.sample("main", count=10_000)
        stream.add(watermark={"time": stream.time})
        stream.save(tmp_path, name)
    profd.run("export", *"abc", "--from=1m2s", "--to=1m5s", "-o", "part.profd")
    part = profd.report(tmp_path / "part.profd")
    assert (part["start_unix_time"], part["duration"]) == (first_start + 62 * 10**9, 3 * 10**9)


def test_timelines_clip_the_spans_that_overlap_their_window(profd, tmp_path):
    stream = MadeStream()
    for name, start, end, tid in [("early", 0, 5, 10), ("into", 6, 12, 10), ("other", 0, 22, 11),
                                  ("out", 15, 25, 10), ("late", 26, 28, 10), ("over", 0, 30, 10)]:
        stream.time = START + (end - 2) * PERIOD
        stream.sample("main")
        stream.event("span_end", name=stream.string(name), depth=1,
                     duration=(end - start) * PERIOD, thread=(10, tid, "main"))
    path = stream.save(tmp_path)
    window = {"from": "10ms", "to": "20ms", "thread": 10}
    options = [f"--{name}={value}" for name, value in window.items()]
    trace = json.loads(profd.run("export", "-f", "trace", *options).stdout)["traceEvents"]
    spans = {event["name"]: (event["ts"], event["dur"]) for event in trace if event["ph"] == "X"}
    assert spans == {"into": (10_000, 2000), "out": (15_000, 5000), "over": (10_000, 10_000)}
    [thread] = json.loads(profd.run("export", "-f", "firefox", *options).stdout)["threads"]
    assert sorted(thread["markers"]["endTime"]) == [12, 20, 20]
    assert [(row["name"], row["total"]) for row in profd.report(path, **window)["spans"]] == [
        ("into", 6 * PERIOD)]


def test_a_part_keeps_the_end_of_a_wait_that_began_in_it(profd, tmp_path):
    stream = MadeStream("none")
    for _ in range(2):
        stream.event("lock_contention", "main", lock=0x10)
        stream.reset()
        stream.event("lock_acquired", lock=0x10, duration=PERIOD)
    path = stream.save(tmp_path)
    profd.run("export", "--to=1.5ms", "-o", "part.profd")
    part = profd.report(tmp_path / "part.profd")
    assert part["locks"] == profd.report(path, to="1.5ms")["locks"]
    assert (part["locks"]["total"], part["duration"]) == (PERIOD, 1.5 * PERIOD)
    assert part["events"] == {"lock_contention": 1, "lock_acquired": 1}


def test_one_process_keeps_no_event_of_another(profd, tmp_path):
    stream = MadeStream("none")
    for thread in (10, 10, "main"), (20, 20, "child"):
        stream.event("method_name", method=1, title=stream.string("run"), thread=thread)
        stream.event("native_free", lock=0x10, thread=thread)
    profd.run("export", stream.save(tmp_path), "--pid=20", "-o", "part.profd")
    assert profd.report(tmp_path / "part.profd")["events"] == {"method_name": 1, "native_free": 1}


def test_one_threads_stream_keeps_what_others_collected(profd, tmp_path):
    stream = MadeStream("none")
    for tag in 1, 2:
        stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=tag)
    stream.event("gc_sample_freed", tag=1, thread=(10, 11, "collector"))
    profd.run("export", stream.save(tmp_path), "--thread=main", "-o", "part.profd")
    assert profd.report(tmp_path / "part.profd")["live"]["total"] == 100


@pytest.mark.parametrize("name", ["out.folded", "out.pb.gz"])
def test_stacks_of_events_alone_ask_for_a_metric(profd, tmp_path, name):
    stream = MadeStream("none")
    stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=1)
    stream.save(tmp_path)
    assert_cause_and_cure(profd.run("export", "-o", name), "no samples")
    assert not profd.run("export", "-o", name, "--metric=alloc-bytes").stderr
    assert not profd.run("export", "-o", "out.html").stderr


def test_hostile_names_break_no_format(profd, tmp_path):
    path = hostile_stream().save(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"<script>", b"\xff\xfe\xc3(bad!"))
    folded = profd.run("export", "-f", "folded")
    assert is_safe_for_a_terminal(folded.stdout_bytes)
    assert [(stack.count(";"), count) for stack, count in read_folded(folded.stdout).items()] == [
        (2, 1)] * len(HOSTILE_NAMES)
    out = tmp_path / "out.pb.gz"
    profd.run("export", "-o", out)
    assert pprof_total(out, "-sample_index=samples", "-tagfocus=state=sleep") == len(HOSTILE_NAMES)
    assert is_safe_for_a_terminal(run_pprof(out, "-raw").encode())


def test_an_earlier_file_is_kept_and_a_link_is_followed(profd, recording, tmp_path):
    (tmp_path / "real").write_text("earlier")
    (tmp_path / "OUT.FOLDED").symlink_to("real")
    profd.run("export", "-oOUT.FOLDED")
    assert (tmp_path / "real.old").read_text() == "earlier"
    assert (tmp_path / "OUT.FOLDED").is_symlink() and "lonely" in (tmp_path / "real").read_text()


def test_a_fifo_and_a_descriptor_are_written_in_place(profd, processes, recording, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    reader = processes.start("cat", "fifo")
    profd.run("export", "-o", "fifo", "-f", "profd")
    reader.wait()
    assert reader.stdout_bytes == recording.read_bytes()
    assert stat.S_ISFIFO((tmp_path / "fifo").stat().st_mode)
    assert "lonely" in profd.run("export", "-o", "/dev/fd/1", "-f", "folded").stdout


@pytest.mark.parametrize("name", ["out.folded", "out.pb.gz", "out.profd", "out.html",
                                  "out.firefox.json", "out.trace.json"])
def test_a_failed_export_changes_nothing(profd, processes, recording, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    (tmp_path / "damaged").write_bytes(recording.read_bytes() + b"garbage")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_cause_and_cure(profd.run("export", "damaged", "-o", name, status=1), "damaged")
    assert_cause_and_cure(profd.run("export", "--pid=9", "-o", name, status=1), "match none")
    # Through a pipe, because the limit would cut a message to a file short too.
    limited = processes.run(
        "bash", "-o", "pipefail", "-c", 'prlimit --fsize=20 "$0" export -o "$1" 2>&1 | cat >&2',
        profd.program, name, status=1)
    assert_cause_and_cure(limited, "limit on a file's size")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_start_of_a_damaged_file_can_be_saved(profd, recording, tmp_path):
    (tmp_path / "damaged").write_bytes(recording.read_bytes() + b"garbage")
    saved = profd.run("export", "damaged", "-f", "profd", status=1)
    assert saved.stdout_bytes == recording.read_bytes()


def test_one_thread_of_a_damaged_file_can_be_saved(profd, recording, tmp_path):
    (tmp_path / "damaged").write_bytes(recording.read_bytes() + b"garbage")
    options = "--thread=main", "-f", "profd"
    saved = profd.run("export", "damaged", *options, status=1)
    assert saved.stdout_bytes == profd.run("export", *options).stdout_bytes


def test_the_input_is_never_replaced(profd, recording, tmp_path):
    (tmp_path / "profile.profd.old").write_bytes(recording.read_bytes())
    for source in "profile.profd", "profile.profd.old":
        process = profd.run("export", source, "-o", "./profile.profd", status=2)
        assert_cause_and_cure(process, "would replace")


@pytest.mark.parametrize("arguments, status, cause", [
    ("", 2, "what to write"), ("-o x.svg", 2, "cannot tell a format"), ("-f svg", 2, "no format"),
    ("-o none/x.folded", 1, "folder does not exist"), ("-o . -f folded", 1, "is a folder")])
def test_a_wrong_output(profd, recording, arguments, status, cause):
    assert_cause_and_cure(profd.run("export", *arguments.split(), status=status), cause)


@pytest.mark.parametrize("name", ["folded", "pprof", "profd"])
def test_a_full_disk_and_a_closed_pipe(profd, recording, name):
    with open("/dev/full", "wb") as full:
        assert_cause_and_cure(profd.run("export", "-f", name, stdout=full, status=1), "is full")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert not profd.run("export", "-f", name, stdout=pipe).stderr


def test_binary_is_not_written_to_a_terminal(profd, recording):
    screen, terminal = os.openpty()
    with open(screen, "rb"), open(terminal, "wb") as output:
        process = profd.run("export", "-f", "pprof", stdout=output, status=2)
    assert_cause_and_cure(process, "is a terminal")
