"""What -e takes and refuses, `profd events`, and an ordinary user's events."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support.needs import need_root
from support.tolerance import assert_share


def listed(profd, *arguments):
    return json.loads(profd.run("events", "--json", *arguments).stdout)


def refusal(profd, events, *options, command="touch"):
    failed = profd.run("record", "-e", events, *options, "--", command, "ran", status=None)
    assert failed.popen.returncode in (1, 2) and len(failed.stderr.splitlines()) >= 2
    assert not [*profd.processes.folder.glob("ran"), *profd.processes.folder.glob("*.profd")]
    return " ".join(failed.stderr.split())


@pytest.mark.parametrize("typed, said", [
    ("page-fault", "Did you mean page-faults?"), ("cylces:u", "Did you mean cycles?"),
    ("aloc", "Did you mean alloc"), ("fsync", "Did you mean syscall:fsync?"),
    ("syscall:fsinc", "Did you mean syscall:fsync?"), ("syscall:pread", "syscall:pread64?"),
    ("sched:switch", "Did you mean sched:sched_switch?"), ("sched:*", "one by one"),
    ("../../x:y", "no counter"), ("faults:x", "modifier"), ("cs:u", "Leave out :u"),
    ("uprobe:libc", "uprobe:FILE:FUNCTION"), ("uprobe:libc:mallok", "Did you mean malloc?"),
    ("uprobe:libc:malloc+4", "only at its start"), ("uprobe:/etc/passwd:f", "ELF"),
    ("uretprobe:libc:malloc", "plants no probe"), ("usdt:no:such", "--probes"),
    (",".join(f"r{number}" for number in range(17)), "at most 16")])
def test_a_wrong_event_is_refused_before_the_command_starts(profd, typed, said):
    need_root("to look up tracepoints")
    assert said in refusal(profd, typed)


def test_ptrace_refuses_the_kernels_events(profd):
    assert "Leave out --collector ptrace" in refusal(profd, "faults", "--collector", "ptrace")


def test_tracefs_is_left_unmounted(processes, profd):
    need_root("to mount")
    script = (f"umount -a -t tracefs; {profd.program} record -e SCHED:sched_process_exit -- true "
              "&& ! grep tracefs /proc/mounts")
    processes.run("unshare", "-m", "sh", "-c", script)


@pytest.mark.collectors("bpf", "perf")
def test_hardware_counters_work_or_say_why_not(sampler, workload, processes):
    program = workload("known_events.c")
    counted = processes.run("unshare", "-rm", "perf", "stat", "-x,", "-e", "cycles:u", "--", "true")
    if "<not supported>" in counted.stderr:
        said = refusal(sampler, "cycles", "--collector", sampler.collector)
        assert "no hardware counters" in said and "page-faults" in said
        assert "cycles" not in [event["name"] for event in listed(sampler)["events"]]
        return
    profile = sampler.record(program, "calls", 200_000_000, events="cycles:u", mode="none")
    total = profile.kernel_total("cycles:u")
    assert total >= 200_000_000
    assert_share(profile.occurrences("cycles:u", "work", "first") / total, 0.7,
                 len(profile.hits) // 4)


def test_functions_are_found_by_every_kind_of_name(profd, workload, tmp_path):
    need_root("to plant probes")
    program = shutil.copy(workload("probed_names.cc"), tmp_path)
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    expected = {f"uprobe:{program}:shop::Cart::add": 20, "uprobe:probed_names:hidden": 10,
                "uprobe:./probed_names:_ZN4shop4Cart3addEi": 10, "uprobe:libc:memrchr": 10,
                f"uprobe:{libc}:pthread_cond_signal": 10}
    profile = profd.record(program, events=",".join(expected), collector="perf", mode="none")
    assert {event: profile.occurrences(event, "main") for event in expected} == expected
    profile.path.unlink()
    for function, said in ("indirect", "IFUNC"), ("trap", "not safe"), ("add", "shop::Cart::add?"):
        assert said in refusal(profd, f"uprobe:probed_names:{function}", command=program)


def test_a_file_is_looked_up_in_the_targets_own_mounts(profd, workload, processes, tmp_path):
    need_root("to mount and to plant probes")
    (tmp_path / "inside").mkdir()
    target = processes.start_ready(
        "unshare", "-m", "sh", "-c", f"mount -t tmpfs none inside && "
        f"cp {workload('known_events.c')} inside && exec inside/known_events calls 10 cued")
    events = [f"uprobe:{tmp_path}/inside/known_events:probed", "uprobe:known_events:third"]
    recording = profd.attach(target.pid, events=",".join(events), collector="perf", mode="none")
    target.send()
    target.wait_for("done")
    profile = recording.stop()
    assert [profile.kernel_total(event) for event in events] == [10, 1]


def test_events_lists_every_kind(profd, workload):
    need_root("to list tracepoints")
    kinds = {event["name"]: event["kind"] for event in listed(profd)["events"]}
    assert kinds.items() >= {"alloc": "agent", "page-faults": "software",
                             "syscall:fsync": "syscall", "sched:sched_switch": "tracepoint"}.items()
    assert [line.split()[0] for line in profd.run("events", "SYSCALL:f*sync").stdout.splitlines()
            ] == ["Event", "syscall:fsync", "syscall:fdatasync"]
    assert "no event matches" in profd.run("events", "nothing-such", status=1).stderr
    probes = listed(profd, "--probes", workload("known_events.c"), "known")["events"]
    assert [probe["name"] for probe in probes] == ["usdt:known:passed__mark"]


def test_an_ordinary_user_gets_faults_and_the_cure_for_the_rest(user, workload):
    program = user.copy(workload("known_events.c"))
    level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    closed = ["syscall:read", "sched:sched_switch", "uprobe:libc:malloc"] + ["cs"] * (level > 1)
    for events in closed:
        assert "sudo" in refusal(user.profd, events)
    if level > 2:
        assert "perf_event_paranoid=2" in refusal(user.profd, "page-faults")
        return
    names = [event["name"] for event in listed(user.profd)["events"]]
    assert "page-faults" in names and "syscall:read" not in names
    profile = user.profd.record(program, "faults", 100_000, "steps", events="page-faults")
    assert 100_000 < profile.kernel_total("page-faults") < 100_300
    hits = profile.hits_of("page-faults", "work")
    weights = [hit.weight for hit in hits]
    assert all(hit.whole for hit in hits)
    assert_share(profile.occurrences("page-faults", "first") / sum(weights), 0.7,
                 sum(weights) ** 2 // sum(weight ** 2 for weight in weights))
