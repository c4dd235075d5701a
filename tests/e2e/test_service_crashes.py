"""Crash reports in the service, with a pid namespace for the whole host."""

import json
import os
import signal
import stat
from pathlib import Path

import pytest

from support.host import ALICE, BOB, children, inner_pid
from support.planted_reports import plant_report
from support.processes import wait_until
from support.reports import functions, parse_report
from support.service import Service
from support.stream import read_profile

KEPT = 50
SYS_RECVMSG = 47


@pytest.fixture
def host(host_apart):
    return host_apart


@pytest.fixture
def service(host):
    return Service(host, continuous="yes", frequency=499)


def watched(host):
    return ["env", f"LD_PRELOAD={host.folder}/agent/libprofd-preload.so", "PROFD_CRASH_HANDLER=1"]


def agents_of(service):
    """The inodes of the agents' memories that the history's worker has mapped."""
    maps = Path(f"/proc/{service.workers()[0]}/maps").read_text()
    return {line.split()[4] for line in maps.splitlines() if "memfd:profd-agent" in line}


def start(service, uid, *command):
    before = agents_of(service)
    target = service.host.log_in(uid).start_ready(*watched(service.host), *command)
    wait_until(lambda: agents_of(service) - before, "the worker has found the agent")
    return target


def crash(service, target):
    """Returns its report's path."""
    pid = inner_pid(target)
    target.send()
    target.wait(-signal.SIGSEGV)
    [path] = (service.state / "crashes").glob(f"crash-{pid}-?????????????.json")
    return path


@pytest.mark.parametrize("uid", [ALICE, 0], ids=["user", "root"])
def test_a_crash_lands_in_the_state_folder(host, service, workload, uid):
    target = start(service, uid, host.install(workload("crasher.c")), "write_null", 2, "cue")
    target.wait_for_cpu(0.2)
    pid = inner_pid(target)
    path = crash(service, target)

    report = parse_report(path.read_text())
    assert (report["pid"], report["signal"], report["notes"]) == (pid, "SIGSEGV", [])
    assert functions(report["threads"][0], "crasher")[-2:] == ["main", "_start"]
    assert [(thread["state"], thread["system_call"]) for thread in report["threads"]
            if "stand_by" in functions(thread)] == [("sleeping", "pause")] * 2
    assert path.stat().st_uid == uid
    last_seconds = read_profile(path.with_name(report["flight_recording"]))
    assert pid in {sample.process.pid for sample in last_seconds.samples}
    assert service.status().history.crash_reports == 1


def test_a_crash_at_the_very_start(host, service, workload):
    host.log_in(ALICE).run(*watched(host), host.install(workload("crasher.c")), "write_null",
                           status=-signal.SIGSEGV)
    [path] = (service.state / "crashes").glob("*.json")
    assert functions(parse_report(path.read_text())["threads"][0])[0] == "write_null"


@pytest.mark.parametrize("starter, way", [(0, ALICE), (ALICE, "undumpable")],
                         ids=["changed_user", "undumpable"])
def test_an_undumpable_server_gets_stacks_that_only_root_can_read(host, service, workload, starter,
                                                                  way):
    program = host.install(workload("guarded_server.c"))
    program.chmod(0o711 if starter else 0o700)
    path = crash(service, start(service, starter, program, way))

    report = parse_report(path.read_text())
    crashed, bystander = report["threads"]
    assert functions(crashed, "guarded_server") == ["serve", "main", "_start"]
    assert "stand_by" in functions(bystander)
    assert not crashed["truncated"] and not bystander["truncated"] and not report["notes"]
    assert path.stat().st_uid == 0
    for file in path, path.with_name(report["flight_recording"]):
        assert file.stat().st_uid != ALICE and stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_frame_that_leaps_into_the_guard_is_an_overflow(host, service, workload):
    program = host.install(workload("guarded_server.c", "-fno-stack-clash-protection"))
    path = crash(service, start(service, 0, program, ALICE, "leap"))
    assert parse_report(path.read_text())["threads"][0]["stack_overflow"]


def test_the_reporter_has_only_the_rights_of_the_programs_user(host, workload):
    """It waits for the last seconds, which a stopped worker does not save. With nothing else to
    watch, the worker asks its broker only for the reporter."""
    service = Service(host, programs="guarded_server", frequency=1)
    target = start(service, 0, host.install(workload("guarded_server.c")), ALICE)
    [worker] = service.workers()
    [broker] = children(worker)
    os.kill(broker, signal.SIGSTOP)
    target.send()
    wait_until(lambda: Path(f"/proc/{worker}/syscall").read_text().startswith(f"{SYS_RECVMSG} "),
               "the worker has asked")
    os.kill(worker, signal.SIGSTOP)
    os.kill(broker, signal.SIGCONT)
    wait_until(lambda: list((service.state / "crashes").glob("*.state_writer_done")), "it waits")
    [holder] = children(broker)
    [reporter] = children(holder)
    status = Path(f"/proc/{reporter}/status").read_text()
    assert "Uid:" + f"\t{ALICE}" * 4 in status and f"CapPrm:\t{0:016}\n" in status
    assert Path(f"/proc/{reporter}/status").stat().st_uid == 0, "it is not dumpable"
    tracers = {line for task in Path(f"/proc/{target.pid}/task").iterdir()
               for line in (task / "status").read_text().splitlines() if "TracerPid" in line}
    assert tracers == {"TracerPid:\t0", f"TracerPid:\t{holder}"}
    os.kill(worker, signal.SIGCONT)
    target.wait(-signal.SIGSEGV)


def bugs_in(service):
    text = service.host.root.profd.run("crashes", "--json", service.state / "crashes").stdout
    return json.loads(text)["groups"]


def test_a_crash_loop_pushes_out_no_other_users_bug(host, service, workload):
    his = [plant_report(service.state / "crashes", bug, bug, BOB) for bug in range(1, KEPT - 1)]
    for _ in range(4):
        crash(service, start(service, ALICE, host.install(workload("crasher.c")), "write_null", 0,
                             "cue"))
    assert all(path.exists() for path in his)
    loop = bugs_in(service)[0]
    assert (loop["count"], len(loop["reports"])) == (4, 2)


@pytest.mark.parametrize("wrapper", [[], ["unshare", "--map-root-user"]],
                         ids=["plain", "user_namespace"])
def test_the_user_with_the_most_bugs_makes_the_room(host, service, workload, wrapper):
    folder = service.state / "crashes"
    others = [plant_report(folder, bug, bug, BOB if bug % 2 else 0) for bug in range(1, 11)]
    hers = [plant_report(folder, bug, bug, ALICE) for bug in range(11, KEPT + 1)]
    program = host.install(workload("guarded_server.c"))
    new = crash(service, start(service, ALICE, *wrapper, program, "undumpable"))
    assert [path for path in (*others, *hers, new) if not path.exists()] == hers[:1]
    assert new.with_suffix(f".user.{ALICE}").exists(), "root's file counts as hers"


def test_the_user_with_the_most_bytes_makes_the_room(host, service, workload):
    folder = service.state / "crashes"
    his = [plant_report(folder, bug, bug, BOB) for bug in range(1, 11)]
    hers = [plant_report(folder, bug, bug, ALICE) for bug in range(11, 14)]
    for path in hers:
        os.truncate(path, 100 << 20)
    crash(service, start(service, 0, host.install(workload("guarded_server.c")), 0))
    assert [path for path in (*his, *hers) if not path.exists()] == hers[:1]
