"""What one user of the service cannot get at."""

import os
import shutil
from pathlib import Path

import pytest

from support.agent import AGENT_FLAGS
from support.host import ALICE, BOB, inner_pid
from support.readers import assert_cause_and_cure
from support.service import Service, reason


def functions_in(profile):
    return {function for sample in profile.samples for function in sample.functions}


def test_anothers_process_and_recording(host, workload):
    service = Service(host)
    target = host.log_in(ALICE).start(host.install(workload("spin.c")), 600)
    target.wait_for_cpu(0.02)
    hers = service.open(ALICE, start={"pids": [target.pid]}).id

    for request in {"start": {"pids": [target.pid]}}, {"dump": {"pid": target.pid}}:
        assert reason(service.ask(BOB, **request)) == "forbidden"
    for verb in "subscribe", "change", "stop":
        assert reason(service.ask(BOB, **{verb: {"id": hers}})) == "not_found"
    assert not service.ask(BOB, list={}).recordings
    assert not service.ask(BOB, get_status={}).recordings
    assert reason(service.ask(0, change={"id": hers, "frequency": 1})) == "forbidden"
    assert service.recording(hers).frequency == 999


def test_a_worker_has_only_its_users_rights(host):
    service = Service(host)
    reader = host.log_in(ALICE).start("dd", "if=/dev/zero", "of=/dev/null")
    reader.wait_for_cpu(0.02)
    starter = service.open(ALICE, start={"pids": [reader.pid], "keep_registers": True})
    worker = service.recording(starter.id).worker_pid
    status = Path(f"/proc/{worker}/status")
    assert f"Uid:\t{ALICE}\t{ALICE}\t{ALICE}" in status.read_text()
    assert "CapPrm:\t0000000000000000" in status.read_text()
    assert "NoNewPrivs:\t1" in status.read_text()
    assert status.stat().st_uid == 0, "it is not dumpable"

    reader.wait_for_cpu(0.1)
    service.ask(ALICE, stop={"id": starter.id})
    samples = starter.read_profile().samples
    assert {(frame.function, frame.offset) for sample in samples
            for frame in sample.kernel_frames} == {("[kernel]", 0)}
    assert max(max(sample.ip, sample.sp) for sample in samples) < 2**47


def test_an_undumpable_process_drops_out(host, workload):
    service = Service(host)
    alice = host.log_in(ALICE)
    target = alice.start(host.install(workload("secretive.c")), "hide")
    target.wait_for("ready")
    recordings = [alice.profd.attach(target.pid, mode=mode) for mode in ("cpu", "wall")]
    target.send()
    target.wait_for("hidden")
    for recording in recordings:
        seen = functions_in(recording.stop())
        assert "in_the_open" in seen and "in_hiding" not in seen
    assert reason(service.ask(ALICE, start={"pids": [target.pid]})) == "forbidden"
    assert reason(service.ask(ALICE, dump={"pid": target.pid})) == "forbidden"


def test_a_setuid_child_drops_out(host, workload):
    service = Service(host)
    alice = host.log_in(ALICE)
    plain = host.install(workload("spin.c"))
    privileged = Path(shutil.copy(plain, plain.with_name("privileged")))
    os.chown(privileged, BOB, BOB)
    privileged.chmod(0o4755)

    profile = alice.profd.record("sh", "-c", f"{privileged} 0.15; {plain} 0.1", socket=host.socket)
    paths = {frame.path for sample in profile.samples for frame in sample.user_frames}
    assert str(plain) in paths and str(privileged) not in paths

    running = alice.start(privileged, 600)
    running.wait_for_cpu(0.02)
    assert f"Uid:\t{ALICE}\t{BOB}" in Path(f"/proc/{running.pid}/status").read_text()
    assert reason(service.ask(ALICE, start={"pids": [running.pid]})) == "forbidden"


def test_all_processes_are_ones_own_even_with_a_reused_pid(host_apart, workload):
    host = host_apart
    Service(host)
    alice = host.log_in(ALICE)
    secretive = host.install(workload("secretive.c"))
    first = alice.start("sh", "-c", "echo ready; read -r cue")
    lasting = alice.start(secretive, "hide")
    first.wait_for("ready")
    lasting.wait_for("ready")
    pid = inner_pid(first)
    recordings = [alice.profd.attach(pid, inner_pid(lasting)), alice.profd.attach(all=True)]
    first.send()
    first.wait()
    host.root.run(secretive, "as", pid, BOB)
    lasting.send()
    lasting.wait_for("hidden")
    for recording in recordings:
        seen = functions_in(recording.stop())
        assert "in_the_open" in seen and "in_hiding" not in seen


@pytest.mark.parametrize("asker", [ALICE, 0], ids=["user", "root"])
@pytest.mark.parametrize("plant", ["nothing", "link", "fifo"])
def test_a_planted_jit_map(host, workload, asker, plant):
    """Root's recording is read through its broker, as the history is."""
    Service(host)
    target = host.log_in(ALICE).start("env", f"LD_LIBRARY_PATH={host.folder}/agent",
                                      host.install(workload("toy_jit.c", *AGENT_FLAGS)), "map", 0.1)
    planted = Path(f"/tmp/perf-{target.pid}.map")
    host.callback(planted.unlink, missing_ok=True)
    target.wait_for("ready")
    secret = host.root.folder / planted.name
    secret.write_text(planted.read_text().replace("first", "secret"))
    if plant != "nothing":
        planted.unlink()
        planted.symlink_to(secret) if plant == "link" else os.mkfifo(planted)
        os.lchown(planted, ALICE, ALICE)

    recording = host.log_in(asker).profd.attach(target.pid, socket=host.socket)
    target.send()
    target.wait_for("between")
    names = {frame.function for sample in recording.stop().samples for frame in sample.stack
             if frame.kind == "jit"}
    assert "first_inner" in names if plant == "nothing" else names == {"[anonymous code]"}


@pytest.mark.parametrize("plant", ["copy", "link", "fifo"])
def test_a_planted_debug_file(host, workload, plant):
    Service(host)
    alice = host.log_in(ALICE)
    secret, program = host.root.folder / "spin.debug", alice.folder / "spin"
    host.root.run("objcopy", "--only-keep-debug", workload("spin.c"), secret)
    host.root.run("objcopy", "--strip-all", f"--add-gnu-debuglink={secret}", workload("spin.c"),
                  program)
    place = alice.folder / secret.name
    {"copy": lambda: shutil.copy(secret, place), "link": lambda: place.symlink_to(secret),
     "fifo": lambda: os.mkfifo(place)}[plant]()
    profile = alice.profd.record(program, 0.05, socket=host.socket, symbols=alice.folder)
    assert profile.samples
    assert ("descend" in functions_in(profile)) == (plant == "copy")


def test_the_state_folder_leads_nowhere_else(host_apart):
    host = host_apart
    state, elsewhere = host.folder / "state", host.folder / "elsewhere"
    config = host.folder / "profd.conf"
    config.write_text("continuous = yes\n")
    daemon = ["daemon", "--config", config, "--state-dir", state]
    state.mkdir()
    elsewhere.mkdir()
    (state / "history").symlink_to(elsewhere)
    state.chmod(0o777)
    assert_cause_and_cure(host.root.profd.run(*daemon, status=1), "others can write")
    state.chmod(0o755)
    assert_cause_and_cure(host.root.profd.run(*daemon, status=1), "a file or a link")
    assert not list(elsewhere.iterdir())

    (state / "history").unlink()
    Service(host, continuous="yes")
    alice = host.log_in(ALICE)
    for folder in "history", "crashes":
        assert "Permission denied" in alice.run("ls", state / folder, status=2).stderr


def test_processes_of_ones_other_group_get_a_note(host_apart, workload):
    host = host_apart
    Service(host)
    target = host.root.start("setpriv", f"--reuid={ALICE}", f"--regid={BOB}", "--clear-groups",
                             host.install(workload("spin.c")), 600)
    target.wait_for_cpu(0.05)
    recording = host.log_in(ALICE).profd.attach(all=True, socket=host.socket)
    target.wait_for_cpu(0.05)
    assert f"pid {inner_pid(target)} are truncated and unnamed" in "".join(recording.stop().notes)
