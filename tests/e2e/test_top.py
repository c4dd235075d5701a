"""profd top, on a terminal and without one."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.needs import need_root
from support.processes import process_state, wait_until
from support.readers import assert_cause_and_cure
from support.tmux import Tmux
from support.tolerance import assert_share

SPLIT = {"seventy": 0.7, "twenty": 0.2, "ten": 0.1}
QUICK = "--no-inline --interval 100ms"


def totals(text):
    rows = re.findall(r"^ *\S+% .* ([\d.]+)% +\S+ \w+ +\S+ +(\S+)$", text, re.MULTILINE)
    return {name: float(share) / 100 for share, name in rows}


def samples(text):
    found = re.search(r"([\d,]+) samples,", text)
    return int(found[1].replace(",", "")) if found else 0


def assert_split(text):
    for name, share in SPLIT.items():
        assert_share(totals(text)[name], share, samples(text), name)


@pytest.fixture
def target(processes, workload):
    process = processes.start(workload("shares.c"), "split", 600)
    process.send()
    process.wait_for("ready")
    return process


@pytest.fixture
def tmux(processes):
    return Tmux(processes, lines=40)


def start_top(tmux, profd, arguments):
    """Returns its pid. The shell notes the terminal's settings first."""
    tmux.press(f"stty -g > settings; {profd.program} top {arguments}", "Enter")
    tmux.wait_for("q quit")
    shell = tmux.state("pane_pid")
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


def drawn(tmux, pid, text):
    """The screen once it shows `text` and top has drawn the rest of it."""
    tmux.wait_for(text)
    wait_until(lambda: process_state(pid) == "S", "top rests")
    return tmux.screen()


def assert_restored(tmux):
    wait_until(lambda: tmux.state("pane_current_command") == "bash", "the shell is back")
    assert (tmux.state("alternate_on"), tmux.state("cursor_flag")) == ("0", "1")
    tmux.press("echo status $? $(stty -g | cmp - settings && echo restored)", "Enter")
    return int(tmux.wait_until(lambda screen: re.search(r"status (\d+) restored", screen),
                               "the settings are as before")[1])


def test_shares_pause_sorting_callers_and_resizing(tmux, profd, target):
    pid = start_top(tmux, profd, f"{QUICK} --window 1m {target.pid}")
    tmux.wait_until(lambda screen: samples(screen) > 400, "there are samples")
    tmux.press("p")
    paused = drawn(tmux, pid, "PAUSED")
    assert_split(paused)
    assert list(totals(paused))[0] == "seventy"
    target.wait_for_cpu(0.3)
    assert tmux.screen() == paused

    tmux.press("s")
    by_total = list(totals(drawn(tmux, pid, "by total time")).values())
    assert by_total == sorted(by_total, reverse=True) and by_total[0] == 1

    tmux.press("s", "Enter")
    share = f"{totals(paused)['seventy']:.2%}"
    assert re.search(rf"Callers\n +{share} .* split\n", drawn(tmux, pid, "Callers and callees"))
    tmux.press("Down", "Enter")
    tmux.wait_until(lambda screen: re.search(
        r"Callers\n.* main\n.*Callees\n.* seventy\n.* twenty\n.* ten\n", screen), "split is shown")
    tmux.press("Left", "Left")
    tmux.wait_until(paused.__eq__, "the first table is back")

    for columns, lines in (1, 1), (30, 8), (120, 50):
        tmux.run("resize-window", "-x", columns, "-y", lines)
        tmux.wait_until(lambda screen: lines == 1 or screen.split("\n")[lines - 1].startswith(
            "q quit"), "the keys are on the last line")
    assert totals(tmux.screen()).items() >= totals(paused).items()

    tmux.press("p")
    tmux.wait_until(lambda screen: samples(screen) > samples(paused), "it goes on")
    tmux.press("q")
    assert assert_restored(tmux) == 0


def test_a_narrow_screen_keeps_the_whole_quality_line(processes, profd, target):
    tmux = Tmux(processes, columns=50)
    start_top(tmux, profd, f"{QUICK} {target.pid}")
    tmux.wait_until(lambda screen: re.search(r"samples,\n.* named, 0 lost.*\nFunctions by", screen),
                    "it takes two lines")


def test_wall_mode_and_one_thread(tmux, profd, processes, workload):
    target = processes.start(workload("sleepers.c"), 1)
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 2, "the sleeper is there")
    [sleeper] = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    pid = start_top(tmux, profd, f"{QUICK} --sort total {target.pid}")
    assert "sleeper" not in totals(tmux.wait_for(" busy\n"))

    tmux.press("m")
    tmux.wait_for("wall time")
    tmux.wait_until(lambda screen: 0.45 < totals(screen).get("sleeper", 0) < 0.55, "half sleeps")
    tmux.press("p", "t")
    screen = drawn(tmux, pid, "TID")
    assert re.search(rf"Running +Runnable +Waiting.*\n.*\n.*% +{target.pid} +{sleeper} ", screen)
    tids = re.findall(rf"{target.pid} +(\d+) ", screen)
    assert sorted(tids) == sorted([sleeper, str(target.pid)])
    tmux.press(*["Down"] * tids.index(sleeper), "Enter")
    alone = totals(drawn(tmux, pid, f"in thread {sleeper}"))
    assert alone["sleeper"] == 1 and "busy" not in alone

    tmux.press("Escape")
    tmux.wait_until(lambda screen: "in thread" not in screen, "all threads are back")
    tmux.press("m")
    tmux.wait_until(lambda screen: "cpu time" in screen and totals(screen).get("busy", 0) > 0.9,
                    "it samples CPU time again")


@pytest.mark.parametrize("ending", ["C-c", "SIGTERM", "the target's exit"])
def test_every_ending_restores_the_terminal(tmux, profd, target, ending):
    pid = start_top(tmux, profd, f"{QUICK} {target.pid}")
    tmux.wait_for("seventy")
    if ending == "C-c":
        tmux.press(ending)
    elif ending == "SIGTERM":
        os.kill(pid, signal.SIGTERM)
    else:
        target.end()
        assert "seventy" in totals(tmux.wait_for("ended."))
    assert assert_restored(tmux) == 0


def test_a_suspended_top_leaves_terminal_and_target(tmux, profd, target):
    pid = start_top(tmux, profd, f"{QUICK} --collector ptrace {target.pid}")
    tmux.wait_for("seventy")
    tmux.press("C-z")
    assert_restored(tmux)
    assert process_state(pid) == "T"
    assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
    tmux.press("fg", "Enter")
    tmux.wait_for("seventy")
    tmux.press("q")
    wait_until(lambda: not Path(f"/proc/{pid}").exists(), "top has ended")


def test_names_cannot_drive_the_terminal(tmux, profd, processes, workload, tmp_path):
    program = tmp_path / "\x1b]2;x\x07日本"
    program.write_bytes(workload("sleepers.c").read_bytes())
    program.chmod(0o700)
    title = tmux.state("pane_title")
    start_top(tmux, profd, f"{QUICK} {processes.start(program, 1).pid}")
    assert re.search(r"\\x1b\]2;x\\\w+日本 +busy", tmux.wait_for(" busy\n"))
    assert tmux.state("pane_title") == title


def test_snapshots_without_a_terminal(sampler, target):
    top = sampler.start("top", "--no-inline", "--interval=200ms", "--window=1m", "-n3", target.pid,
                        "--collector", sampler.collector, "-F", sampler.frequency)
    wait_until(lambda: any(samples(each) > 400 for each in top.stdout.split("\n\n")), "samples")
    target.end()
    top.wait()
    last = top.stdout.split("\n\n")[-2]
    assert "\x1b" not in top.stdout and len(totals(last)) == 3
    assert_share(totals(last)["seventy"], 0.7, samples(last))


@pytest.mark.parametrize("what, options, hits, total", [
    ("faults", ["-e", "page-faults"], None, "140"),
    ("writes", ["-e", "syscall:p*", "--metric=syscall:pwrite64:bytes"], 200, "13.7 KiB")])
def test_a_kernel_event_takes_the_timers_place(profd, processes, workload, what, options, hits,
                                               total):
    need_root("to watch system calls")
    target = processes.start(workload("known_events.c"), what, 200, "cued")
    target.wait_for("ready")
    top = profd.start("top", *options, "--interval=100ms", "--window=1m", "-nall", target.pid)
    top.wait_for("Function")
    target.send()
    target.wait_for("done")
    target.send()
    top.wait()
    last = top.stdout.split("\n\n")[-2]
    assert re.search(rf"% +{total} +known_events\S* +first$", last, re.MULTILINE), last
    assert f" {options[-1].removeprefix('--metric=')} a second; {hits or ''}" in last


def test_old_samples_leave_the_window(profd, target):
    top = profd.start("top", "--no-inline", "--interval=100ms", "--window=200ms", target.pid)
    top.wait_for("seventy")
    target.signal(signal.SIGSTOP)
    wait_until(lambda: "0.00 CPUs; 0 samples" in top.stdout.split("seventy")[-1], "it is empty")


def test_a_duration_and_a_closed_pipe_end_it(profd, processes, target):
    assert samples(profd.run("top", "-d", "300ms", target.pid).stdout) > 0
    processes.run("sh", "-c", f'"$0" top {QUICK} {target.pid} | head -1', profd.program)


@pytest.mark.parametrize("arguments, cause", [
    ([], "top needs a pid"), (["--mode=none", "PID"], "takes none"),
    (["--interval=0", "PID"], "--interval cannot be"), (["--window=soon", "PID"], "--window"),
    (["--sort=name", "PID"], "--sort cannot be"), (["-o", "x", "PID"], "unknown option"),
    (["-e", "alloc", "PID"], "not the agent's"), (["--metric=page-faults", "PID"], "-e"),
    (["-e", "page-faults", "--metric=cycles", "PID"], "--metric cannot be"),
    (["-e", "page-faults", "--mode=wall", "PID"], "either")])
def test_wrong_usage(profd, target, arguments, cause):
    words = [target.pid if word == "PID" else word for word in arguments]
    assert_cause_and_cure(profd.run("top", *words, status=2), cause)
