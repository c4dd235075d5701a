"""What `report`, `export` and `diff` read: several files, standard input, and names added later."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.made_stream import MadeStream
from support.processes import wait_until
from support.readers import assert_cause_and_cure, read_folded
from support.stream import read_profile, stream_class

WORK = "shapes::circle::work"


@pytest.fixture
def two_files(tmp_path):
    first, second = MadeStream(), MadeStream(start_unix_time=1_700_000_060 * 10**9)
    first.sample("main", "parse", count=30)
    second.sample("main", "send", count=5)
    second.sample("main", "parse", count=10)
    return first.save(tmp_path, "first"), second.save(tmp_path, "second")


def self_samples(report):
    return {row["name"]: row["self_samples"] for row in report["functions"] if row["self_samples"]}


def test_files_and_standard_input_are_added_up(profd, two_files):
    first, second = two_files
    with open(second, "rb") as piped:
        report = json.loads(profd.run("report", "--json", first, "-", stdin=piped).stdout)
    assert (report["recordings"], self_samples(report)) == (2, {"parse": 40, "send": 5})
    folded = profd.run("export", first, second, "--from", "1m", "-f", "folded").stdout
    assert read_folded(folded) == {"main;parse": 10, "main;send": 5}


def test_a_window_leaves_out_what_precedes_the_first_file(profd, two_files):
    first, second = two_files
    report = json.loads(profd.run("report", "--json", second, first, "--to=5.5ms").stdout)
    assert (self_samples(report), report["duration"]) == ({"send": 5}, 5_500_000)
    assert "earliest file first" in report["notes"][0]
    assert not json.loads(profd.run("report", "--json", first, second, "--to=1s").stdout)["notes"]


def test_files_are_joined_into_one(profd, two_files, tmp_path):
    profd.run("export", *two_files, "-o", "both.profd")
    assert self_samples(profd.report(tmp_path / "both.profd")) == {"parse": 40, "send": 5}
    process = profd.run("export", *two_files, "-o", two_files[1], "-f", "profd", status=2)
    assert_cause_and_cure(process, "would replace")


def test_a_fault_names_its_file(profd, two_files):
    first, second = two_files
    first.write_bytes(first.read_bytes()[:-3])
    process = profd.run("report", first, second)
    assert_cause_and_cure(process, "first is cut short")
    assert "second" not in process.stderr
    assert_cause_and_cure(profd.run("report", second, "third", status=1), "cannot read third")
    assert_cause_and_cure(profd.run("report", "-", "-", status=2), "only once")


def test_a_cut_is_not_blamed_on_the_target(profd, tmp_path):
    path = MadeStream().save(tmp_path)
    path.write_bytes(path.read_bytes()[:-3])
    message = profd.run("report", path).stderr
    assert "cut short" in message and "hardly ran" not in message


@pytest.mark.parametrize("words, status, message", [
    (["report", "--lines", "--callers", "main"], 2, "once for each"),
    (["report", "--thread", "main,io"], 1, "repeat --thread"),
    (["export", "--metric", "live-bytes", "-o", "x.profd"], 2, "keeps every metric"),
    (["export", "-o", "-"], 2, "-f FORMAT"),
])
def test_options_that_would_do_nothing(profd, two_files, words, status, message):
    assert message in profd.run(*words, two_files[0], status=status).stderr


def test_a_killed_export_leaves_no_file(profd, two_files, tmp_path):
    (tmp_path / "out").mkdir()
    stream = MadeStream()
    stream.sample("main")
    stream.add(watermark={"time": stream.time})
    export = profd.start("export", "-", "-o", "out/copy.profd")
    export.popen.stdin.write(stream.to_bytes())
    export.popen.stdin.flush()

    def is_writing():
        written = Path(f"/proc/{export.pid}/io").read_text()
        return "wchar: 0\n" not in written
    wait_until(is_writing, "the export has written something")
    export.signal(signal.SIGKILL)
    export.wait(-signal.SIGKILL)
    assert os.listdir(tmp_path / "out") == []


@pytest.fixture
def unnamed(profd, workload, tmp_path):
    """A recording of a stripped program, which is gone. `kept` has its debug file by build id."""
    program = shutil.copy(workload("named.cc"), tmp_path)
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = notes.split("Build ID: ")[1].split()[0]
    folder = tmp_path / "kept/.build-id" / build_id[:2]
    folder.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, folder / f"{build_id[2:]}.debug"],
                   check=True)
    subprocess.run(["strip", program], check=True)
    recording = profd.launch(program, 0.3)
    recording.process.send()
    recording.finish()
    os.unlink(program)
    return recording.path


def total_shares(report):
    return {row["name"]: row["total_share"] for row in report["functions"]}


def test_symbols_name_a_recording_later(profd, unnamed, workload, tmp_path):
    assert WORK not in total_shares(profd.report(unnamed))
    named = profd.report(unnamed, symbols="kept")
    assert total_shares(named)["main"] > 0.9 and total_shares(named)[WORK] > 0.1
    assert any(row["file"].endswith("named.cc") and row["line"] for row in named["lines"])

    profd.run("export", unnamed, "--symbols", "kept", "-o", "named.profd")
    assert profd.report(tmp_path / "named.profd")["functions"] == named["functions"]
    assert WORK in {place.function for sample in read_profile(tmp_path / "named.profd").samples
                    for frame in sample.stack for place in frame.places}

    raw = profd.run("export", unnamed, "-f", "profd").stdout_bytes
    (tmp_path / "cut").write_bytes(raw[:-2])
    assert profd.report(tmp_path / "cut", symbols="kept")["functions"] == named["functions"]

    (tmp_path / "other").mkdir()
    shutil.copy(workload("named.cc", "-O1"), tmp_path / "other")
    process = profd.run("report", unnamed, "--symbols", "other")
    assert WORK not in process.stdout
    assert_cause_and_cure(process, "added no names")


def test_symbols_name_a_file_that_the_recording_could_not_read(profd, workload, tmp_path):
    """Such a recording holds offsets into the file, which differ from addresses without PIE."""
    program = workload("named.cc", "-no-pie")
    recording = profd.launch(program, 0.2)
    recording.process.send()
    recording.finish()
    stream = stream_class().FromString(
        profd.run("export", recording.path, "-f", "profd").stdout_bytes)
    mappings = [mapping for packet in stream.packets for mapping in packet.definitions.mappings]
    number, mapping = next(each for each in enumerate(mappings, 1) if each[1].path == str(program))
    mapping.problem = "it was deleted"
    for packet in stream.packets:
        if packet.HasField("names"):
            packet.ClearField("names")
        for index, frame_mapping in enumerate(packet.definitions.frame_mappings):
            if frame_mapping == number:
                packet.definitions.frame_offsets[index] -= (
                    mapping.code_start - mapping.code_file_offset)
    (tmp_path / "offsets").write_bytes(stream.SerializeToString())
    named = profd.report(tmp_path / "offsets", symbols=program.parent)
    assert total_shares(named)[WORK] == total_shares(profd.report(recording.path))[WORK]
