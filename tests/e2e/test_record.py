"""`record` and `attach` as commands: how they start, what they show and how they end."""

import os
import re
import signal
import sys

import pytest
from google.protobuf.message import DecodeError

from support import BUILD, PROFD, ROOT
from support.processes import cpu_seconds, process_state, wait_until
from support.profd import SAMPLING_LINE
from support.stream import parse_profile, read_profile, seconds
from support.terminal import CONTROL_C, Terminal


@pytest.fixture
def spinner(processes, workload):
    return processes.start(workload("spin.c"), 600)


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM),
])
def test_record_exits_with_the_status_of_the_command(sampler, script, status):
    profile = sampler.launch("sh", "-c", script).finish(status)
    assert profile.header.settings.collector == sampler.collector


def test_the_command_inherits_what_it_would_without_profd(sampler, processes):
    script = ("read -r line; echo $line; ls /proc/$$/fd; cat /proc/$$/limits; umask; pwd; "
              "grep -E '^(Sig(Blk|Ign)|Cpus_allowed|NoNewPrivs)' /proc/self/status; nice; env")
    plain = processes.start("sh", "-c", script)
    recording = sampler.launch("sh", "-c", script)
    for process in plain, recording.process:
        process.send("typed")
        process.wait()

    profiled = [line for line in recording.process.stdout.splitlines() if "PROFD_" not in line]
    assert profiled[0] == "typed"
    assert profiled == [line for line in plain.stdout.splitlines() if "PROFD_" not in line]


def test_defaults(profd, collector, workload, tmp_path):
    output = tmp_path / "profile.profd"
    output.write_bytes(b"earlier")
    profd.run("record", "--collector", collector, "--", workload("spin.c"), 0.1)

    assert (tmp_path / "profile.profd.old").read_bytes() == b"earlier"
    profile = read_profile(output)
    settings = profile.header.settings
    assert settings.frequency == (99 if collector == "ptrace" else 999)
    assert (settings.max_depth, settings.unwind) == (1024, "auto")
    assert profile.under("main", "descend", "work")


def test_a_recording_ends_with_the_hottest_functions_and_its_quality(sampler, workload):
    recording = sampler.launch(workload("spin.c"), sampler.seconds_for(500))
    profile = recording.finish()
    summary = recording.process.stderr

    assert recording.process.stdout == ""
    assert re.search(r"%.*\b(work|burn)\b", summary)
    quality, = [line for line in summary.splitlines() if "whole" in line]
    assert f"{sum(sample.count for sample in profile.samples)} samples" in quality.replace(",", "")
    assert "named" in quality and "lost" in quality
    assert not re.search("[\r\x1b]", summary), "progress is for terminals"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP],
                         ids=lambda number: number.name)
def test_a_signal_ends_an_attach_cleanly(sampler, spinner, number):
    recording = sampler.attach(spinner.pid)
    spinner.wait_for_cpu(0.1)
    recording.process.signal(number)

    assert seconds(recording.finish().under("main", "descend", "work")) > 0.07
    spinner.wait_for_cpu(0.01)


def test_sigterm_reaches_the_recorded_command(sampler):
    recording = sampler.launch("sh", "-c", "trap 'exit 5' TERM; echo ready; while :; do :; done")
    recording.process.wait_for("ready\n")
    recording.process.signal(signal.SIGTERM)
    assert recording.finish(status=5).end_time


def test_the_command_outlives_a_killed_profd(sampler, workload):
    recording = sampler.launch("sh", "-c", 'echo "$$ ready"; exec "$0" 600', workload("spin.c"))
    wait_until(lambda: "ready" in recording.process.stdout, "the command runs")
    pid = int(recording.process.stdout.split()[0])
    recording.process.signal(signal.SIGKILL)
    recording.process.wait(-signal.SIGKILL)

    goal = cpu_seconds(pid) + 0.05
    wait_until(lambda: cpu_seconds(pid) > goal, "the command computes")
    assert process_state(pid) == "R"


@pytest.mark.narrow("perf")
def test_progress_and_control_c_on_a_terminal(processes, collector, spinner, tmp_path):
    terminal = Terminal(processes, PROFD, "attach", "--collector", collector, spinner.pid)
    terminal.wait_for(SAMPLING_LINE)
    wait_until(lambda: len(set(re.findall(r"([\d,]+) samples", terminal.output))) > 1,
               "the count of samples moves")
    terminal.type(CONTROL_C)
    terminal.wait_for("whole")
    terminal.process.wait()

    profile = read_profile(tmp_path / "profile.profd")
    assert profile.end_time and profile.share("main", "descend", "work") > 0.9


def test_the_command_may_survive_control_c(processes, collector):
    """The status is 1 if profd sends the signal a second time."""
    # Python would put off a handler whose signal comes just before it blocks in input().
    script = ("from signal import *; pthread_sigmask(SIG_BLOCK, {SIGINT}); print('ready'.upper());"
              "sigwait({SIGINT}); print('caught'.upper());"
              "status = int(input()); exit(1 if sigpending() else status)")
    terminal = Terminal(processes, PROFD, "record", "--collector", collector, "--",
                        sys.executable, "-c", script)
    terminal.wait_for("READY")
    terminal.type(CONTROL_C)
    terminal.wait_for("CAUGHT")
    terminal.type("9\n")
    terminal.process.wait(9)


@pytest.mark.parametrize("duration", ["0.3", "0.3s", "300ms"])
@pytest.mark.narrow("perf", "ptrace", duration="0.3")
def test_duration_ends_an_attach(sampler, spinner, duration):
    profile = sampler.attach(spinner.pid, duration=duration).finish()
    times = [sample.time for sample in profile.samples]

    assert profile.end_time - profile.header.start_time >= 0.3e9
    assert 0.1e9 < max(times) - min(times) < 0.4e9
    assert spinner.running


def test_options_may_follow_the_pid(profd, collector, spinner, tmp_path):
    profd.run("attach", spinner.pid, "-d", "100ms", "-F", 251, "--collector", collector, "-o", "x")
    assert read_profile(tmp_path / "x").header.settings.frequency == 251


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_the_command_does_not_write_into_a_stream_on_standard_output(profd, name):
    process = profd.run("record", "--mode=none", "-o", name, "-f", "folded", "--", "echo", "a", "b")
    assert not process.stdout and "\na b\n" in process.stderr


@pytest.mark.narrow("bpf")
def test_named_samples_reach_a_pipe_while_the_recording_runs(profd, collector, processes, spinner):
    reader = processes.start("cat")
    recorder = profd.start("attach", spinner.pid, "--collector", collector, "-o", "-",
                           stdout=reader.popen.stdin)

    def named_so_far():
        try:
            profile = parse_profile(reader.stdout_bytes)
        except DecodeError:
            return False
        return profile.watermarks and profile.under("main", "descend", "work")

    wait_until(named_so_far, "named samples arrive")
    assert recorder.running


@pytest.mark.narrow("ptrace")
def test_installed_program(processes, collector, workload, tmp_path):
    processes.run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")
    program, = (tmp_path / "root").rglob("bin/profd")
    schema = program.parents[1] / "share/profd/profd.proto"

    assert schema.read_text() == (ROOT / "proto/profd.proto").read_text()
    processes.run(program, "record", "--collector", collector, "--", workload("spin.c"), 0.1,
                  env={"PATH": os.defpath})
    assert "work" in processes.run(program, "report", "profile.profd").stdout


def test_a_link_to_no_file_yet_is_followed(profd, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/latest").symlink_to("today.profd")
    (tmp_path / "profile.profd").symlink_to("kept/latest")
    profd.run("record", "--", "true")
    assert (tmp_path / "profile.profd").is_symlink()
    assert read_profile(tmp_path / "kept/today.profd").end_time


def test_a_copy_is_as_private_as_its_recording(profd, tmp_path):
    profd.run("record", "--", "true")
    profd.run("export", "-o", "copy.profd", umask=0)
    assert (tmp_path / "copy.profd").stat().st_mode & 0o777 == 0o600
