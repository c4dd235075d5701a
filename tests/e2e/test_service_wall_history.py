"""The history in wall mode, with a pid namespace for the whole host."""

import os
import shutil
import signal
import time

import pytest

from support.host import ALICE, BOB, inner_pid
from support.processes import process_state, wait_until
from support.service import Service, status_of
from support.stream import seconds, stream_class
from support.threads import by_thread

CONTINUOUS = 1
FREQUENCY = 49
MODE_CPU, MODE_WALL = 1, 2


@pytest.fixture
def host(host_apart):
    return host_apart


def between(start, end):
    return "--since", f"@{start:.6f}", "--until", f"@{end:.6f}"


def let_pass(service, login, length):
    """A query that ends in the future waits for its end. Returns its range and its answer."""
    start = time.time()
    options = between(start, start + length)
    return options, service.query(login, *options)


def start_sleepers(host, workload, login, name, count=3):
    return login.start_ready(host.install(workload("sleepers.c", name=name)), count)


def test_a_query_gives_each_threads_states_and_true_time(host, workload):
    alice, bob = host.log_in(ALICE), host.log_in(BOB)
    hers = start_sleepers(host, workload, alice, "hers")
    bob.start("sleep", "600")
    service = Service(host, continuous="yes", mode="wall", frequency=FREQUENCY,
                      segment_length="700ms")
    assert status_of(host.root)["history"]["wall"]
    options, _ = let_pass(service, alice, 2)
    let_pass(service, alice, 0.5)

    profile = service.query(alice, *options, "--pid", inner_pid(hers))
    assert profile.header.settings.mode == MODE_WALL
    threads = by_thread(profile)
    assert len(threads) == 4
    for tid, samples in threads.items():
        is_busy = tid == inner_pid(hers)
        assert seconds(samples) == pytest.approx(2, rel=0.25 if is_busy else 0.1)
        assert {sample.state for sample in samples} <= (
            {"running", "runnable"} if is_busy else {"sleeping"})
        assert is_busy or all(sample.has_chain("sleeper") for sample in samples)

    assert {sample.labels["uid"] for sample in service.query(alice).samples} == {str(ALICE)}
    assert "sleep" not in {sample.process.name for sample in service.query(alice).samples}
    assert "sleep" in {sample.process.name for sample in service.query(bob).samples}


def test_a_stall_is_found_across_segments_and_workers(host, workload):
    target = start_sleepers(host, workload, host.root, "stalled", 0)
    idle = host.root.start("sleep", "600")
    settings = {"programs": "stalled sleep", "mode": "wall", "segment_length": "400ms"}
    service = Service(host, frequency=FREQUENCY, **settings)
    start = time.time()
    let_pass(service, host.root, 0.5)
    target.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(target.pid) == "T", "it has stopped")
    stopped = time.time()
    let_pass(service, host.root, 0.5)
    service.configure(frequency=FREQUENCY + 1, **settings)
    service.reload()
    wait_until(lambda: service.recording(CONTINUOUS).frequency > FREQUENCY, "the worker is new")
    let_pass(service, host.root, 1)
    target.signal(signal.SIGCONT)
    continued = time.time()
    let_pass(service, host.root, 0.5)
    end = time.time()
    let_pass(service, host.root, 0.3)

    profile = service.query(host.root, *between(start, end))
    assert seconds(by_thread(profile)[inner_pid(idle)]) == pytest.approx(end - start, rel=0.1)
    wait = host.root.profd.report(profile.path)["longest_waits"][0]
    assert (wait["pid"], wait["state"], wait["cut"]) == (inner_pid(target), "stopped", False)
    assert wait["duration"] / 1e9 == pytest.approx(continued - stopped, rel=0.2)


def test_a_query_names_a_locks_holder(host, workload):
    alice = host.log_in(ALICE)
    convoy = alice.start_ready(host.install(workload("convoy.c")), "sleeps")
    service = Service(host, programs="convoy", mode="wall", frequency=FREQUENCY,
                      segment_length="600ms")
    options, _ = let_pass(service, alice, 2)
    # Its last wait must have ended.
    let_pass(service, alice, 0.5)
    profile = service.query(alice, *options)
    assert convoy.running
    report = host.root.profd.report(profile.path, metric="blame", thread="waiter")
    times = {row["name"]: row["total_weight"] for row in report["functions"]}
    assert times["work_with_lock"] > 0.8 * times["wait_for_lock"]
    assert "work_without_lock" not in times


@pytest.mark.parametrize("watched", ["cat bobs_secret", "cat"])
def test_a_user_learns_nothing_of_anothers_waker(host, watched):
    alice, bob = host.log_in(ALICE), host.log_in(BOB)
    pipe = host.folder / "pipe"
    os.mkfifo(pipe)
    pipe.chmod(0o666)
    reader = alice.start("cat", pipe)
    writer = bob.start(shutil.copy("/bin/dash", host.folder / "bobs_secret"), "-c",
                       f"while read line; do echo $line; done > {pipe}")
    service = Service(host, programs=watched, mode="wall", frequency=FREQUENCY)
    for number in range(4):
        let_pass(service, host.root, 0.2)
        writer.send(f"line{number}")
        reader.wait_for(f"line{number}")

    def wakers(login, *options):
        report = host.root.profd.report(service.query(login, *options).path, metric="blame",
                                        pid=inner_pid(reader))
        return {(row["chain"][0]["kind"], row["chain"][0]["name"]) for row in report["blame"]}

    assert any("bobs_secret" in name for _, name in wakers(host.root))
    assert ("outsider", "bobs_secret, not recorded") in wakers(
        host.root, "--pid", inner_pid(reader))
    assert {kind for kind, _ in wakers(alice)} - {"still_waiting"} == {"unknown"}
    answer = service.open(ALICE, query={}).read_rest()
    assert b"bobs_secret" not in answer
    for packet in stream_class().FromString(answer).packets:
        assert not packet.wakes.outsider_pids and not packet.wakes.waker_threads
        assert {process.pid for process in packet.definitions.processes} <= {inner_pid(reader)}
        assert not any(waited.peer_pid for waited in packet.definitions.wait_objects)


def test_a_thread_counts_only_while_it_is_watched(host):
    script = "echo ready; read _; printf %s > /proc/$$/comm; echo renamed; read _"
    leaving = host.root.start_ready("sh", "-c",
                                    "printf watched > /proc/$$/comm;" + script % "other")
    coming = host.root.start_ready("sh", "-c", script % "watched")
    service = Service(host, programs="watched", mode="wall", frequency=FREQUENCY)
    let_pass(service, host.root, 1)
    start = time.time()
    for process in leaving, coming:
        process.send()
        process.wait_for("renamed")
    let_pass(service, host.root, 0.5)
    _, later = let_pass(service, host.root, 0.3)
    assert set(by_thread(later)) == {inner_pid(coming)}
    whole = service.query(host.root, "--pid", inner_pid(coming))
    assert seconds(whole.samples) < time.time() - start + 0.5


def test_a_query_does_not_add_up_two_modes(host, workload):
    start_sleepers(host, workload, host.root, "hers")
    service = Service(host, continuous="yes")
    earlier, _ = let_pass(service, host.root, 0.5)
    service.configure(continuous="yes", mode="Wall")
    service.reload()
    wait_until(lambda: service.recording(CONTINUOUS).frequency == 9, "it has wall mode's rate")
    let_pass(service, host.root, 0.5)

    both = service.query(host.root)
    assert both.header.settings.mode == MODE_WALL
    assert min(sample.time for sample in both.samples) / 1e9 > float(earlier[-1][1:])
    assert any("changed its mode" in note for note in both.notes)
    assert service.query(host.root, *earlier).header.settings.mode == MODE_CPU


def test_idle_threads_take_little_room(host):
    host.root.start_ready("python3", "-c", """if True:
        import threading
        for _ in range(500):
            threading.Thread(target=threading.Event().wait).start()
        print("ready", flush=True)""")
    service = Service(host, programs="python3", mode="wall")

    def is_all_defined():
        samples = let_pass(service, host.root, 0.5)[1].samples
        return len(samples) == 501 and all(
            frame.places for sample in samples for frame in sample.stack)

    wait_until(is_all_defined, "all threads are asleep, and their frames have names")
    [segment] = (service.state / "history").glob("*.profd")
    before = segment.stat().st_size
    _, profile = let_pass(service, host.root, 2)
    assert (segment.stat().st_size - before) / seconds(profile.samples) < 2
    assert len(profile.samples) == 501
