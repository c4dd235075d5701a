"""What a recording writes, as outside programs read it, and when the output fails."""

import os
import re
import signal
import subprocess
import sys

import pytest

from support import ROOT
from support.made_stream import PERIOD, Code, MadeStream, is_safe_for_a_terminal
from support.needs import need_root
from support.processes import wait_until
from support.readers import assert_cause_and_cure, pprof_total, read_folded
from support.stream import uncompressed

SCHEMA = [f"-I{ROOT / 'proto'}", "profd.proto"]


@pytest.fixture
def client(processes, tmp_path):
    """Starts the documented example, with code generated as its instructions say."""
    processes.run("protoc", "--python_out=.", *SCHEMA)
    return lambda source: processes.start(sys.executable, ROOT / "docs/examples/hot_functions.py",
                                          stdin=source, env={"PYTHONPATH": str(tmp_path)})


def last_line(client, stream):
    process = client(subprocess.PIPE)
    process.popen.communicate(stream)
    process.wait()
    return process.stdout.splitlines()[-1]


def test_the_example_client_follows_resets_and_late_names(client):
    stream = MadeStream()
    stream.sample("main", Code(("outer", "inlined")), count=5)
    stream.reset()
    stream.sample("other", count=3)
    stream.sample("main", "inlined", count=2)
    stream.end()
    assert last_line(client, stream.to_bytes()) == (
        f"10 samples, {10 * PERIOD} ns: 'inlined' 70%, 'other' 30%")


@pytest.fixture
def spinner(processes, workload):
    return processes.start(workload("spin.c"), 600)


def test_outside_readers_give_the_totals_of_the_report(sampler, workload, client, tmp_path):
    profile = sampler.record(workload("spin.c"), 0.3, 5)
    report = sampler.report(profile.path)
    totals = report["samples"], report["weight"]
    assert report["samples"] > 0
    assert totals == (sum(sample.count for sample in profile.samples),
                      sum(sample.weight for sample in profile.samples))

    stream = uncompressed(profile.path.read_bytes())
    decoded = subprocess.check_output(["protoc", "--decode=profd.v1.Stream", *SCHEMA], input=stream)
    assert totals == tuple(sum(map(int, re.findall(rb"^ +%b: (\d+)$" % column, decoded, re.M)))
                           for column in (b"counts", b"weights"))
    assert last_line(client, stream).startswith("%d samples, %d ns" % totals)

    sampler.run("export", profile.path, "-o", "out.pb.gz")
    assert pprof_total(tmp_path / "out.pb.gz", "-unit=ns") == report["weight"]
    folded = read_folded(sampler.run("export", profile.path, "-f", "folded").stdout)
    assert (pprof_total(tmp_path / "out.pb.gz", "-sample_index=samples") == sum(folded.values())
            == report["count"])


def test_record_writes_an_export_directly(profd, collector, workload, tmp_path):
    for name in "out.folded", "out.pb.gz":
        profd.run("record", "--collector", collector, "-o", name, "--", workload("spin.c"), 0.1)
    assert any(";descend;work" in stack
               for stack in read_folded((tmp_path / "out.folded").read_text()))
    assert pprof_total(tmp_path / "out.pb.gz", "-unit=ns", "-focus=^work$") > 0


def test_hostile_names_of_a_real_program_break_no_reader(sampler, processes, workload, tmp_path):
    program = tmp_path / os.fsdecode(b"a;b\n\x1b[2J\xff")
    processes.run("objcopy", "--strip-debug", "--redefine-sym", f"work={program.name}",
                  workload("spin.c"), program)
    recording = sampler.launch(program, 0.1)
    profile = recording.finish()
    assert profile.under("descend", "a;b\n\x1b[2J\ufffd")
    assert is_safe_for_a_terminal(recording.process.stderr.encode())
    for command in ["report"], ["export", "-f", "folded"]:
        assert is_safe_for_a_terminal(sampler.run(*command, profile.path).stdout_bytes)


@pytest.mark.narrow("perf", "ptrace")
def test_a_live_client_sees_names_and_ends_the_recording(profd, collector, spinner, client):
    attach = profd.start("attach", "--collector", collector, "-o", "-", spinner.pid,
                         stdout=subprocess.PIPE)
    reader = client(attach.popen.stdout)
    attach.popen.stdout.close()
    wait_until(lambda: re.search(r"ns: '[^?]", reader.stdout), "the client shows a name")
    assert attach.running
    reader.signal(signal.SIGKILL)
    attach.wait(1)
    assert_cause_and_cure(attach, "closed the pipe")
    assert spinner.running


@pytest.mark.narrow("perf")
def test_a_killed_recording_stays_readable(sampler, spinner):
    recording = sampler.attach(spinner.pid)
    wait_until(lambda: '"work"' in sampler.run("report", "--json", recording.path,
                                               status=None).stdout, "named samples are on disk")
    recording.process.signal(signal.SIGKILL)
    recording.process.wait(-signal.SIGKILL)
    report = sampler.run("report", "--limit=all", recording.path)
    assert_cause_and_cure(report, "cut short")
    assert "work" in report.stdout


@pytest.mark.collectors("bpf")
def test_a_full_disk_leaves_a_readable_recording(profd, collector, processes, spinner):
    need_root("to mount a small disk")
    script = """mkdir disk && mount -t tmpfs -o size=12k none disk || exit 9
                "$@"; status=$?; cp disk/x.profd .; exit $status"""
    attach = processes.run("unshare", "--mount", "sh", "-c", script, "sh", profd.program, "attach",
                           "--collector", collector, "-o", "disk/x.profd", spinner.pid, status=1)
    assert_cause_and_cure(attach, "the disk is full")
    report = profd.report(processes.folder / "x.profd")
    assert report["cut"] and report["samples"] > 0
