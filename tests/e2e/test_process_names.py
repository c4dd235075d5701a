"""Processes given by name or with -p, and what users of perf and samply type out of habit."""

import json
import re
import shutil
import uuid
from pathlib import Path

import pytest

from support.made_stream import MadeStream, is_safe_for_a_terminal
from support.needs import need_root
from support.processes import wait_until
from support.readers import assert_cause_and_cure
from support.stream import read_profile


@pytest.fixture
def name():
    """No other process has it, not even in the 15 bytes that the kernel keeps."""
    return "n" + uuid.uuid4().hex[:12]


def start_as(processes, name, *arguments, program="cat"):
    """It runs until its input ends."""
    path = processes.folder / name
    if not path.exists():
        shutil.copy(shutil.which(program), path)
    process = processes.start(path, *arguments)
    wait_until(lambda: Path(f"/proc/{process.pid}/cmdline").read_bytes().startswith(bytes(path)),
               "its exec is complete")
    return process


def targets(profd, *words):
    process = profd.run("attach", "--collector=perf", "-d", "1ms", *words)
    return [int(pid) for pid in re.findall(r"(\d+) \(", process.stderr.splitlines()[0])]


def test_every_command_takes_a_name(profd, processes, name):
    """The program lies in the working folder, where `dump` also looks for a core file."""
    pid = start_as(processes, name).pid
    assert targets(profd, name) == targets(profd, "-p", name) == [pid]
    assert targets(profd, f"./{name}") == [pid]
    for words in [name], ["-p", pid], [f"./{name}"]:
        assert json.loads(profd.run("dump", "--json", *words).stdout)["pid"] == pid
    assert f"pid {pid} ({name})" in profd.run("top", "-d", "100ms", name).stderr
    assert str(pid) in profd.run("doctor", "-p", name).stdout


def test_lists_of_pids_and_names(profd, processes, name):
    first, second = start_as(processes, name).pid, start_as(processes, name + " 2").pid
    assert targets(profd, f"-p{first},{second}") == [first, second]
    assert targets(profd, "-p", first, "--pid", second, first) == [first, second]
    assert targets(profd, f"{name},{second}") == targets(profd, name, name + " 2") == [
        first, second]


def test_a_name_longer_than_the_kernel_keeps(profd, processes, name, tmp_path):
    pids = [start_as(processes, f"{name}-worker-{i}").pid for i in range(2)]
    (tmp_path / f"{name}-worker-1").unlink()
    assert targets(profd, f"{name}-worker-1") == pids[1:]
    script = tmp_path / f"{name}-worker.sh"
    script.write_text("#!/bin/sh\necho ready; read line\n")
    script.chmod(0o755)
    pid = processes.start_ready(script).pid
    assert targets(profd, script.name) == [pid]


def test_an_ambiguous_name_lists_the_candidates(profd, processes, name, tmp_path):
    first = start_as(processes, name, "-", "--", "alpha")
    second = start_as(processes, name, "-", "--", "beta\n1 \x1b[2J")
    for command in "attach", "top", "dump", "doctor":
        process = profd.run(command, name, status=2)
        assert "2 processes have the name" in process.stderr
        assert re.search(rf" {first.pid} .* {name} - -- alpha\n", process.stderr)
        assert re.search(rf" {second.pid} .* {name} - -- beta\\n1", process.stderr)
        assert is_safe_for_a_terminal(process.stderr.encode())
    assert not (tmp_path / "profile.profd").exists()


def test_a_server_and_its_workers_are_one_target(profd, processes, name):
    server = start_as(processes, name, "-c", "exec 3<&0; for i in 1 2; do "
                      "(echo worker $i; read line <&3) & done; wait", program="sh")
    wait_until(lambda: server.stdout.count("worker") == 2, "both workers run")
    assert targets(profd, name) == [server.pid]
    assert "3 processes have the name" in profd.run("dump", name, status=2).stderr


def test_a_near_name_is_suggested_and_never_taken(profd, processes, name):
    editor = start_as(processes, "editor", "-", f"{name}.py")
    process = profd.run("attach", name.upper(), status=2)
    assert "no process has that name" in process.stderr
    assert re.findall(r"(?m)^ +(\d+) ", process.stderr) == [str(editor.pid)]


def test_a_user_gets_their_own_process(user, processes, name):
    need_root("to be two users")
    start_as(processes, name)
    assert_cause_and_cure(user.profd.run("attach", name, status=1), "belongs to user root")
    pid = start_as(user.processes, name).pid
    assert targets(user.profd, name) == [pid]


@pytest.mark.parametrize("typed", [
    "record -F 99 -p PID -g -- sleep 0.2", "record -gp PID --call-graph dwarf,8192 -F99 sleep .2",
    "attach -F99 --call-graph=fp PID -- /bin/sleep 0.2s",
    "record --save-only --pid PID -d 0.2 -F 99"])
def test_perfs_way_to_sample_a_running_process(profd, processes, tmp_path, typed):
    target = start_as(processes, "cat")
    profd.run(*typed.replace("PID", str(target.pid)).split())
    profile = read_profile(tmp_path / "profile.profd")
    settings = profile.header.settings
    assert (settings.target, settings.frequency) == (f"pid {target.pid} (cat)", 99)
    assert profile.end_time - profile.header.start_time >= 0.2e9 and target.running


def test_perfs_way_to_sample_everything(profd, processes, tmp_path):
    need_root("for a pid namespace")
    processes.run("unshare", "--pid", "--fork", "--mount-proc", profd.program,
                  *"record -F 99 -ag -- sleep 0.1".split())
    assert read_profile(tmp_path / "profile.profd").header.settings.target == "all processes"


def test_options_that_ask_for_what_profd_does_anyway(profd, tmp_path):
    process = profd.run("record", "-g", "--call-graph", "dwarf", "-F99", "echo", "-g", "-a")
    assert process.stdout == "-g -a\n" and "99 Hz" in process.stderr
    stream = MadeStream()
    stream.sample("main", "work", count=3)
    stream.save(tmp_path, "perf.profd")
    assert profd.run("report", "--stdio", "--no-children", "-i", "perf.profd").stdout == (
        profd.run("report", "perf.profd").stdout)
    assert profd.run("export", "-iperf.profd", "perf.profd", "-ffolded").stdout == "main;work 6\n"
    assert "call-graph" not in profd.run("record", "--help").stdout


@pytest.mark.parametrize("typed, hint", [
    ("record -a -- touch ran", "Leave out -a"), ("record -p 4194303 touch ran", "Leave out -p"),
    ("record --rate 500 touch ran", "with -F"), ("record -t 12", "--thread TID"),
    ("record --off-cpu touch ran", "--mode wall"),
    ("report -g graph,0.5,caller", "--callees"), ("report --tui", "--open"),
    ("diff -i a -i b", "old.profd new.profd"), ("script", "-f folded"), ("load x", "--open")])
def test_what_profd_spells_otherwise_gets_a_hint(profd, tmp_path, typed, hint):
    assert hint in profd.run(*typed.split(), status=2).stderr.splitlines()[1]
    assert not list(tmp_path.iterdir())
