"""--last, and the seconds that are saved beside a crash report."""

import re
import time
from pathlib import Path
from signal import SIGABRT, SIGINT, SIGUSR1

import pytest

from support.agent import AGENT_FLAGS
from support.crashes import FOLDER, only_report
from support.processes import wait_until
from support.stream import read_profile, seconds

SPAN = 0.3


@pytest.fixture
def phases(processes, workload):
    target = processes.start("env", "PROFD_CRASH_HANDLER=1", workload("two_phases.c", *AGENT_FLAGS))
    target.wait_for("first")
    return target


def let_compute(target, seconds):
    """For this much elapsed time, which is what a window counts."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        target.wait_for_cpu(0.02)


def go_to_second_phase(target, seconds):
    target.wait_for_cpu(0.1)
    target.send()
    target.wait_for("second")
    let_compute(target, seconds)


def assert_holds_only(profile, phase):
    assert profile.end_time - profile.header.start_time == pytest.approx(SPAN * 1e9, abs=10)
    assert profile.under("main", phase) and all(sample.whole for sample in profile.samples)
    assert not profile.under({"first": "second", "second": "first"}[phase])
    rounds = [event for event in profile.named("counter") if not event.earlier]
    assert {event["name"] for event in rounds} == {phase}
    values = [event["value"] for event in rounds]
    assert values[0] > 0 and values == [values[0] + step for step in range(len(values))]


def test_a_crash_saves_what_led_up_to_it(profd, phases, tmp_path):
    recording = profd.attach(phases.pid, crash_dir=FOLDER, events="counters,failfast")
    go_to_second_phase(phases, 0.1)
    phases.send()
    phases.wait(-SIGABRT)
    flight = read_profile(tmp_path / FOLDER / only_report(tmp_path)["flight_recording"])
    whole = recording.finish()
    assert "crash handler" not in recording.process.stderr
    for phase in "first", "second":
        assert len(flight.under("main", phase)) == len(whole.under("main", phase)) > 0
    assert len(flight.named("counter")) == len(whole.named("counter"))
    assert flight.named("failfast")[0]["message"] == "the end"
    assert profd.report(flight.path)["samples"] > 0


@pytest.mark.narrow("perf")
def test_last_is_written_on_a_signal_and_at_a_crash(sampler, phases, tmp_path):
    recording = sampler.attach(phases.pid, last=SPAN, crash_dir=FOLDER)
    let_compute(phases, SPAN + 0.1)
    assert not recording.path.exists()
    recording.process.signal(SIGUSR1)
    recording.process.wait_for("wrote the last seconds")
    assert_holds_only(read_profile(recording.path), "first")

    go_to_second_phase(phases, SPAN + 0.1)
    phases.send()
    phases.wait(-SIGABRT)
    recording.finish()
    assert_holds_only(read_profile(Path(f"{recording.path}.old")), "first")
    assert_holds_only(read_profile(tmp_path / FOLDER / only_report(tmp_path)["flight_recording"]),
                      "second")


def test_last_is_written_at_the_end_after_the_start_has_been_dropped(profd, phases):
    recording = profd.attach(phases.pid, last=SPAN)
    go_to_second_phase(phases, 3.5)
    profile = recording.stop()
    assert_holds_only(profile, "second")
    assert "Hottest functions" in recording.process.stderr


def test_no_save_destroys_another(profd, phases, tmp_path):
    path = tmp_path / "x.profd"
    path.write_text("earlier")
    process = profd.start("attach", phases.pid, "--last", SPAN, "-o", path)
    process.wait_for("sampling")
    for count in 1, 2, 3:
        process.signal(SIGUSR1)
        wait_until(lambda: process.stderr.count("wrote the last") == count, "it has saved")
    process.signal(SIGINT)
    process.wait()
    assert Path(f"{path}.old.1").read_text() == "earlier"
    ends = [read_profile(Path(f"{path}{ending}")).end_time
            for ending in (".old.2", ".old.3", ".old", "")]
    assert ends == sorted(set(ends))


def test_without_last_the_signal_ends_nothing(profd, phases):
    recording = profd.attach(phases.pid)
    recording.process.signal(SIGUSR1)
    recording.process.wait_for("only with --last")
    phases.wait_for_cpu(0.1)
    assert recording.stop().samples


def test_last_cuts_a_long_wait_to_fit(profd, processes):
    sleeper = processes.start("sleep", 1000)
    profile = profd.attach(sleeper.pid, mode="wall", last=SPAN, duration=1).finish()
    assert seconds(profile.samples) == pytest.approx(SPAN, abs=0.05)


def test_last_in_another_format(profd, phases, tmp_path):
    profd.run("attach", phases.pid, "--last", SPAN, "-d", 0.5, "-o", "last.folded")
    assert ";main;first" in (tmp_path / "last.folded").read_text()


def test_a_flood_of_events_takes_bounded_memory(profd, processes, workload):
    def peak_mebibytes():
        status = Path(f"/proc/{recording.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    flood = 20_000_000
    recording = profd.launch("sh", "-c", f"{workload('event_loop.c', *AGENT_FLAGS)} 1 {flood}; "
                             "echo over; read cue", mode="none", events="heap", lossless=True,
                             last="1h", runtime="none")
    recording.process.wait_for("over\n")
    peak = peak_mebibytes()
    recording.process.send()
    recording.process.wait()
    report = profd.report(recording.path)
    assert 0 < sum(report["events"].values()) < flood and peak < 180
    assert any("held only the last" in note for note in report["notes"])
