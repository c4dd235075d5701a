"""Unless the user allows it, profd stops no thread. Where nothing else works, it says so."""

import signal

import pytest

from support import PROFD
from support.processes import process_state, wait_until
from support.profd import SAMPLING_LINE
from support.reports import functions, parse_report
from support.stream import read_profile
from support.terminal import CONTROL_C, Terminal

CURES = ["sudo", "service", "sysctl kernel.perf_event_paranoid=2", "--collector ptrace"]
QUESTION = "[y/N]"
WATCHES = {"attach": ["attach", "-d", "0.2"], "top": ["top", "-d", "0.2"], "dump": ["dump"],
           "wall": ["attach", "-d", "0.2", "--mode", "wall"]}

every_watch = pytest.mark.parametrize("words", WATCHES.values(), ids=WATCHES)


@pytest.fixture
def unprivileged(workload):
    """The words that start a profd which only stops would serve."""
    return [workload("without_perf.c"), PROFD]


@pytest.fixture
def reader(processes, workload):
    return processes.start_ready(workload("long_reads.c"))


def short_reads(reader):
    reader.send()
    reader.wait()
    return int(reader.stdout.split()[1])


def assert_names_the_cures(text):
    assert all(cure in text for cure in CURES), text


@every_watch
@pytest.mark.parametrize("who", ["caller", "ordinary user"])
def test_long_reads_stay_whole(profd, user, workload, who, words):
    profd = profd if who == "caller" else user.profd
    reader = profd.processes.start_ready(user.copy(workload("long_reads.c")))
    run = profd.run(*words, reader.pid)
    assert "long_reads" in run.stdout + run.stderr
    assert short_reads(reader) == 0


def test_stops_do_cut_those_reads_short(profd, reader):
    recording = profd.attach(reader.pid, collector="ptrace", frequency=999)
    reader.wait_for_cpu(0.2)
    recording.stop()
    assert short_reads(reader) > 0


@pytest.mark.parametrize("options", [[], ["--mode", "wall"], ["--crash-dir", "crashes"]], ids=str)
def test_record_refuses_before_the_command_starts(processes, unprivileged, tmp_path, options):
    run = processes.run(*unprivileged, "record", *options, "--", "touch", "ran", status=1)
    assert_names_the_cures(run.stderr)
    assert not [path for path in tmp_path.iterdir() if path.is_file()]


@every_watch
def test_the_other_commands_refuse(processes, unprivileged, reader, words):
    run = processes.run(*unprivileged, *words, reader.pid, status=1)
    assert_names_the_cures(run.stderr)
    assert run.stdout == "" and short_reads(reader) == 0


def test_events_alone_need_no_collector(processes, unprivileged, tmp_path):
    processes.run(*unprivileged, "record", "--mode", "none", "--", "touch", "ran")
    assert (tmp_path / "ran").exists()


def test_a_dump_of_waiting_threads_needs_no_collector(processes, unprivileged):
    target = processes.start_ready("sh", "-c", "echo ready; read -r cue")
    wait_until(lambda: process_state(target.pid) == "S", "it waits")
    report = parse_report(processes.run(*unprivileged, "dump", "--json", target.pid).stdout)
    assert [(each["system_call"], each["truncated"]) for each in report["threads"]] == [
        ("read", None)]


def test_dump_stops_a_thread_when_that_is_asked_for(processes, unprivileged, reader):
    run = processes.run(*unprivileged, "dump", "--json", "--collector", "ptrace", reader.pid)
    assert "main" in functions(parse_report(run.stdout)["threads"][0])


def test_yes_allows_stops_and_leaves_later_input_to_the_command(processes, unprivileged, tmp_path):
    terminal = Terminal(processes, *unprivileged, "record", "--", "sh", "-c", "read -r x; exit $x")
    terminal.wait_for(QUESTION)
    terminal.type("y\n7\n")
    terminal.process.wait(7)
    assert read_profile(tmp_path / "profile.profd").header.settings.collector == "ptrace"


@pytest.mark.parametrize("keys, status", [("\n", 1), ("yellow\n", 1), ("\x04", 1),
                                          (CONTROL_C, -signal.SIGINT)])
def test_any_other_answer_starts_nothing(processes, unprivileged, tmp_path, keys, status):
    terminal = Terminal(processes, *unprivileged, "record", "--", "touch", "ran")
    terminal.wait_for(QUESTION)
    terminal.type(keys)
    terminal.process.wait(status)
    assert not list(tmp_path.iterdir())
    if status == 1:
        assert_names_the_cures(terminal.output)


@pytest.mark.parametrize("watch, shown", [("attach", SAMPLING_LINE), ("dump", "main")])
def test_the_other_commands_ask(processes, unprivileged, reader, watch, shown):
    terminal = Terminal(processes, *unprivileged, *WATCHES[watch], reader.pid)
    terminal.wait_for(QUESTION)
    terminal.type("yes\n")
    terminal.wait_for(shown)
    terminal.process.wait()


def test_control_c_ends_the_question_of_attach(processes, unprivileged, reader):
    terminal = Terminal(processes, *unprivileged, "attach", reader.pid)
    terminal.wait_for(QUESTION)
    terminal.type(CONTROL_C)
    terminal.process.wait(1)
    assert short_reads(reader) == 0


def test_top_asks_once_for_both_modes(processes, unprivileged, reader):
    terminal = Terminal(processes, *unprivileged, "top", reader.pid)
    terminal.wait_for(QUESTION)
    terminal.type("y\n")
    terminal.wait_for("ptrace")
    terminal.type("m")
    terminal.wait_for("wall")
    terminal.type("q")
    wait_until(lambda: terminal.output and not terminal.process.running, "top has ended")
    terminal.process.wait()
    assert terminal.output.count(QUESTION) == 1


def test_doctor_fails_where_record_would(processes, unprivileged):
    text = processes.run(*unprivileged, "doctor", status=1).stdout
    assert "auto takes" not in text and "--collector ptrace" in text
