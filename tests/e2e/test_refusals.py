"""What `record` and `attach` say when they cannot do as asked: the cause, and the cure."""

import os
from pathlib import Path

import pytest

from support.needs import need_root
from support.processes import process_state, wait_until
from support.stream import read_profile

FAILED, WRONG_USAGE = 1, 2


def assert_explains(process, *causes):
    """The message's first line names each of the causes, and a cure follows it."""
    cause, *cure = process.stderr.splitlines()
    assert cause.startswith("profd: "), process
    assert all(str(word) in cause for word in causes), process
    assert cure and cure[0].strip(), process
    assert process.stdout == ""


def test_missing_pid(profd, tmp_path):
    never_a_pid = int(Path("/proc/sys/kernel/pid_max").read_text())
    earlier = tmp_path / "profile.profd"
    earlier.write_bytes(b"earlier")

    assert_explains(profd.run("attach", never_a_pid, status=FAILED), never_a_pid)
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_bytes() == b"earlier"


def test_pid_that_has_exited(profd, processes):
    zombie = processes.start("true")
    wait_until(lambda: process_state(zombie.pid) == "Z", "it has exited")
    assert_explains(profd.run("attach", zombie.pid, status=FAILED), zombie.pid, "exited")


def test_command_that_exits_at_once(profd, collector, tmp_path):
    process = profd.run("record", "--collector", collector, "-F", 1, "--", "true")

    profile = read_profile(tmp_path / "profile.profd")
    assert profile.end_time
    assert profd.report(profile.path)["samples"] == len(profile.samples)
    assert profile.samples or "no samples" in process.stderr.lower()


@pytest.mark.parametrize("command", ["no-such-command", "./not-executable"])
def test_command_that_cannot_start(profd, collector, tmp_path, command):
    (tmp_path / "not-executable").touch()
    (tmp_path / "profile.profd").write_bytes(b"earlier")
    process = profd.run("record", "--collector", collector, "--", command, status=FAILED)

    assert_explains(process, command)
    assert (tmp_path / "profile.profd").read_bytes() == b"earlier"


def test_process_of_another_user(user, processes):
    need_root("to be two users")
    target = processes.start("sleep", 600)
    process = user.profd.run("attach", target.pid, status=FAILED)
    assert_explains(process, target.pid, "root")
    assert "sudo" in process.stderr


def test_bpf_without_the_rights(user):
    process = user.profd.run("record", "--collector", "bpf", "--", "touch", "ran", status=FAILED)
    assert_explains(process)
    assert "bpf" in process.stderr.lower() and "sudo" in process.stderr
    assert sorted(os.listdir(user.home)) == ["profd"]


def test_output_that_cannot_be_written(profd, collector, tmp_path):
    process = profd.run("record", "--collector", collector, "-o", "missing/x.profd", "--",
                        "touch", "ran", status=FAILED)
    assert_explains(process, "missing/x.profd")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("options, cause", [
    ("--frequncy 99", "--frequncy"),
    ("-F 0", "0"),
    ("-F -5", "-5"),
    ("-F fast", "fast"),
    ("-F 99999999999999999999", "99999999999999999999"),
    ("-d 0", "0"),
    ("-d soon", "soon"),
    ("-d 5parsecs", "5parsecs"),
    ("-d nan", "nan"),
    ("--mode sideways", "sideways"),
    ("--collector dtrace", "dtrace"),
    ("--format jpeg", "jpeg"),
    ("--max-depth 0", "0"),
])
def test_bad_option(profd, tmp_path, options, cause):
    process = profd.run("record", *options.split(), "--", "touch", "ran", status=WRONG_USAGE)
    assert_explains(process, cause)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments, cause", [
    ("record", "command"), ("record --", "command"),
    ("attach", "pid"), ("attach 0", "0"), ("attach 12x", "12x"),
    ("attach no-such-program", "no-such-program"),
])
def test_bad_target(profd, arguments, cause):
    assert_explains(profd.run(*arguments.split(), status=WRONG_USAGE), cause)


@pytest.mark.parametrize("name, words", [
    ("job", "-o job -- ./job"), ("job", "-o job -- sh job"), ("job", "-o job -- dd if=job"),
    ("job.old", "-o job -- sh job.old"), ("profile.profd", "-- cat profile.profd"),
    ("profile.profd.old", "-- cat ./profile.profd.old"),
    ("profile.html", "-f html -- ./profile.html"),
])
def test_an_output_that_the_command_needs(profd, tmp_path, name, words):
    names = {name, name.removesuffix(".old")}
    for each in names:
        (tmp_path / each).write_text("#!/bin/sh\n")
        (tmp_path / each).chmod(0o755)
    assert_explains(profd.run("record", *words.split(), status=WRONG_USAGE), name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        names, "#!/bin/sh\n")


def test_an_unknown_event_lists_each_group_once(profd):
    message = profd.run("record", "-e", "qqqqqq", "--", "true", status=WRONG_USAGE).stderr
    groups = message.partition("a group: ")[2].partition(".\n")[0].split(", ")
    assert "alloc" in groups and len(groups) == len(set(groups))
