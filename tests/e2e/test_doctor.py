"""profd doctor's verdicts agree with what a recording then does."""

import os
import re
import resource

import pytest

from support.host import ALICE
from support.needs import need_root

FINDING = re.compile(r"^(ok|limited|FAILED) +(.{20}) (.*(?:\n +.*)*)", re.MULTILINE)
MACHINE = {"kernel", "BTF", "capabilities", "perf_event_paranoid", "Yama", "locked memory",
           "open files", "kernel symbols", "bpf", "perf", "ptrace"}


def examine(profd, *arguments, **options):
    findings = {}
    output = profd.run("doctor", *arguments, **options).stdout
    for verdict, subject, text in FINDING.findall(output):
        assert verdict == "ok" or "\n" in text, f"no cure for {subject}: {text}"
        findings.setdefault(subject.strip(), []).append((verdict, text))
    return findings


def test_root_has_every_collector(profd):
    need_root("for the BPF collector")
    findings = examine(profd)
    assert MACHINE <= findings.keys()
    assert {findings[subject][0][0] for subject in MACHINE} == {"ok"}
    assert "auto takes" in findings["bpf"][0][1]


def test_findings_that_cannot_be_written_are_a_failure(profd):
    with open("/dev/full", "wb") as full:
        assert "No space" in profd.run("doctor", stdout=full, status=1).stderr


def test_a_user_is_told_which_collectors_work(user):
    findings = examine(user.profd)
    assert "sudo" in findings["capabilities"][0][1]
    assert findings["bpf"][0][0] == "FAILED"
    for collector in "bpf", "perf", "ptrace":
        user.profd.run("record", "--collector", collector, "--", "true",
                       status=int(findings[collector][0][0] == "FAILED"))
    chosen = user.profd.record("true").header.settings.collector
    assert "auto takes" in findings[chosen][0][1]


@pytest.mark.parametrize("has_collector", [True, False])
def test_a_users_own_service_counts_only_with_a_collector(host, workload, has_collector):
    alice = host.log_in(ALICE)
    without_perf = host.install(workload("without_perf.c"))
    socket, config = alice.folder / "own.sock", alice.folder / "profd.conf"
    config.write_text("")
    alice.start(*([] if has_collector else [without_perf]), host.program, "daemon",
                "--config", config, "--socket", socket,
                "--state-dir", alice.folder / "state").wait_for("profd: ready at")

    profd = ["env", f"PROFD_SOCKET={socket}", without_perf, host.program]
    status = 0 if has_collector else 1
    alice.run(*profd, "record", "--", "true", status=status)
    output = alice.run(*profd, "doctor", status=status).stdout
    assert ("serves this user" if has_collector else "does not sample") in output


def test_a_low_limit_comes_with_its_command(user):
    findings = examine(user.profd,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    verdict, text = findings["open files"][0]
    assert verdict == "limited" and text.startswith("64,") and "prlimit" in text


def test_names_are_judged_for_each_file(profd, processes, workload):
    for flags, expected in ([], "inlined frames"), (["-g0"], "no lines"), (["-s"], "stripped"):
        target = processes.start(workload("sleepers.c", *flags), 1)
        target.wait_for("ready")
        symbols = examine(profd, target.pid)["symbols"]
        assert [expected in text for _, text in symbols if "sleepers" in text] == [True]
        target.signal(9)


def test_a_missing_process_fails(profd):
    assert "no such process" in examine(profd, 2**22 - 1, status=1)["target"][0][1]


def test_a_stranger_fails(user):
    need_root("to have a process of another user")
    verdict, text = examine(user.profd, os.getpid(), status=1)["target"][0]
    assert verdict == "FAILED" and "belongs to user root" in text
