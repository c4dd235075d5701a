"""Continuous profiling and queries, with a pid namespace for the whole host."""

import os
import random
import re
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from support import ROOT
from support.exports import decoded
from support.host import ALICE, BOB, inner_pid
from support.made_stream import MadeStream
from support.processes import cpu_seconds, wait_until
from support.readers import assert_cause_and_cure, pprof_top, read_folded
from support.roots import assert_whole
from support.sabotage import SYS_POLL, SYS_PREAD, crash_at
from support.service import Service, framed, reason
from support.stream import read_profile, seconds

CONTINUOUS = 1
DAY = 86400 * 10**9


@pytest.fixture
def host(host_apart):
    return host_apart


@pytest.fixture
def spin(host, workload):
    def start(login, length=600, name="spin"):
        return login.start(host.install(workload("spin.c", name=name)), length)
    return start


def pids_in(profile):
    return {sample.process.pid for sample in profile.samples}


def segments(service):
    """As the service's own mounts show them."""
    return sorted(Path(f"/proc/{service.process.pid}/root{service.state}/history").glob("*.profd"))


def test_a_query_gives_its_time_and_its_askers_processes(host, spin):
    service = Service(host, continuous="yes", frequency=499, segment_length="300ms")
    alice, bob = host.log_in(ALICE), host.log_in(BOB)
    spin(alice, 0.4, "early").wait()
    between = time.time_ns()
    hers, his = spin(alice, name="late"), spin(bob, name="bobs_secret")
    hers.wait_for_cpu(0.2)
    his.wait_for_cpu(0.01)

    everything = service.query(host.root)
    early = [sample for sample in everything.under("work") if sample.process.name == "early"]
    assert seconds(early) == pytest.approx(0.4, rel=0.25)
    assert_whole(early)
    assert {(s.labels["uid"], s.labels["host"]) for s in early} == {
        (str(ALICE), socket.gethostname())}
    assert {inner_pid(hers), inner_pid(his)} <= pids_in(everything)

    moment = f"@{between / 1e9:.6f}"
    for option, name in ("--until", "early"), ("--since", "late"):
        part = service.query(alice, option, moment)
        assert {sample.process.name for sample in part.under("work")} == {name}
    assert pids_in(service.query(host.root, "--pid", inner_pid(his))) == {inner_pid(his)}

    stream = service.open(ALICE, query={}).read_rest()
    assert b"early" in stream and b"bobs_secret" not in stream
    assert {frame.offset for sample in service.query(alice).samples
            for frame in sample.kernel_frames} == {0}
    assert_cause_and_cure(alice.profd.run("query", "--pid", inner_pid(his), status=1),
                          "no samples of your own processes")
    assert reason(service.ask(ALICE, subscribe={"id": CONTINUOUS})) == "not_found"
    assert reason(service.ask(stop={"id": CONTINUOUS})) == "forbidden"

    alice.profd.run("query", "--since", "1h", "-o", "hers.pb.gz")
    assert pprof_top(alice.folder / "hers.pb.gz", "-sample_index=0")["work"][1] > 100


def test_a_reload_chooses_programs(host, spin):
    service = Service(host, programs="wan*", frequency=199)
    wanted, other = spin(host.root, name="wanted"), spin(host.root, name="other")
    wanted.wait_for_cpu(0.1)
    assert {sample.process.name for sample in service.query(host.root).samples} == {"wanted"}

    service.configure(programs="other", frequency=299)
    service.reload()
    wait_until(lambda: service.recording(CONTINUOUS).frequency == 299, "the change is in force")
    changed = time.time()
    other.wait_for_cpu(0.1)
    assert pids_in(service.query(host.root, "--since", f"@{changed}")) == {inner_pid(other)}


def test_a_query_is_refused_a_slice(host):
    Service(host, continuous="yes")
    assert_cause_and_cure(host.root.profd.run("query", "--unit", "system.slice", status=1),
                          "not their slices")


def plant_segment(host, content, mode=0o644):
    (host.folder / "state").mkdir(mode=0o700)
    (host.folder / "state/history").mkdir()
    segment = host.folder / f"state/history/{time.time_ns()}.profd"
    segment.write_bytes(content)
    segment.chmod(mode)


def test_a_query_opens_its_page(host):
    stream = MadeStream()
    stream.sample("main", "in_the_history")
    stream.end()
    plant_segment(host, stream.to_bytes())
    Service(host)
    page = host.folder / "answer.html"
    process = host.root.run("env", "BROWSER=true", host.root.profd.program, "query",
                            "--since", "@0", "--open", "-o", page)
    assert f"opening {page}" in process.stderr and "in_the_history" in decoded(page)


def test_a_query_for_one_process_has_no_notes_on_others(host):
    stream = MadeStream()
    stream.sample("main")
    for text in "pid 99999 has a secret.", "all samples are in doubt.":
        stream.add(note={"time": stream.time, "text": text})
    stream.end()
    plant_segment(host, stream.to_bytes())
    service = Service(host)
    whole = service.query(host.root, "--since", "@0")
    assert len(whole.notes) == 2
    assert service.query(host.root, "--since", "@0", "--pid", *pids_in(whole)).notes == [
        "all samples are in doubt."]


def test_a_query_ends_with_its_spikes(host):
    stream = MadeStream()
    for second in range(10):
        stream.sample("main", "serve", count=100)
        stream.sample("main", "copy", "helper", thread=(20, 20, "backup"),
                      count=800 if second == 7 else 1)
        stream.time += (100 if second == 7 else 899) * 10**6
    stream.end()
    plant_segment(host, stream.to_bytes())
    Service(host)
    summary = host.root.profd.run("query", "--since", "@0", "--hide", "helper").stderr
    row = summary.partition("Busiest intervals")[2].split("\n")[2].split()
    assert row[2:] == ["0.90", "88.89%", "backup", "88.89%", "copy"]
    run = host.root.profd.run("report", "--from", row[0], "--to", row[1])
    assert "900 ms of CPU time in 1.00 s" in run.stdout


def test_a_users_query_says_whose_losses_it_counts(host):
    stream = MadeStream()
    stream.sample("main", labels={"uid": str(ALICE)})
    stream.add(loss={"time": stream.time, "cause": "ring full", "count": 3})
    stream.end()
    plant_segment(host, stream.to_bytes())
    service = Service(host)
    assert not service.query(host.root, "--since", "@0").notes
    [note] = service.query(host.log_in(ALICE), "--since", "@0").notes
    assert "all users" in note


def test_a_query_is_held_to_the_memory_limit(host):
    """Its client reads nothing, so the worker goes on holding 4 MB of names."""
    stream = MadeStream()
    stream.sample(*(f"{number:04}" * 1000 for number in range(1000)))
    stream.end()
    plant_segment(host, stream.to_bytes())
    service = Service(host, memory_per_recording="2M")
    service.connect().socket.sendall(framed(query={}))
    service.process.wait_for("more memory than a recording may")


@pytest.mark.parametrize("mode, cause", [(0o644, "is damaged"), (0o600, "Permission denied")])
def test_a_query_tells_why_it_could_read_no_segment(host, mode, cause):
    plant_segment(host, b"no recording", mode)
    Service(host)
    assert_cause_and_cure(host.root.profd.run("query", status=1), cause)


def test_sigkill_loses_at_most_a_second(host, spin):
    generator = random.Random(7)
    target = spin(host.root)
    service = Service(host, continuous="yes", frequency=199, segment_length="1.3s")
    for _ in range(3):
        begun = time.time_ns()
        time.sleep(generator.uniform(1.2, 2))
        killed = time.time_ns()
        for pid in *service.workers(), service.process.pid:
            os.kill(pid, signal.SIGKILL)
        service.process.wait(None)
        service.start()
        kept = service.query(host.root, "--pid", inner_pid(target), "--since", f"@{begun / 1e9}",
                             "--until", f"@{killed / 1e9}")
        assert kept.end_time > killed - 10**9
        assert kept.under("work") and not kept.notes
    for path in (service.state / "history").glob("*.profd"):
        host.root.profd.run("report", path)


def test_a_full_disk_loses_nothing_that_memory_holds(host, spin):
    mount = 'mkdir "$0" && mount -t tmpfs -o size=256k,mode=700 tmpfs "$0" && exec "$@"'
    service = Service(host, "sh", "-c", mount, host.folder / "state", continuous="yes",
                      frequency=499, segment_length="200ms")
    target = spin(host.root)
    wait_until(lambda: len(segments(service)) > 2, "there are older segments")
    older = segments(service)[:-1]
    filler = older[0].parents[1] / "filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2**20))
    wait_until(lambda: service.status().problems, "the service has noticed")
    assert "No space left" in host.root.profd.run("status").stderr
    for path in older:
        copy = shutil.copy(path, host.folder)
        assert "cut short" not in host.root.profd.run("report", copy).stderr

    assert not service.status().history.recording, "so scrapes take samples of their own"
    begun, before = time.time(), cpu_seconds(target.pid)
    target.wait_for_cpu(0.4)
    ended, spent = time.time(), cpu_seconds(target.pid) - before
    wait_until(lambda: any("the disk was full" in note for note in service.query(host.root).notes),
               "a query tells of what is not on the disk")
    filler.unlink()
    wait_until(lambda: not service.status().problems, "the service writes again")
    kept = service.query(host.root, "--since", f"@{begun}", "--until", f"@{ended}")
    assert seconds(kept.under("work")) == pytest.approx(spent, rel=0.25)


def test_a_query_tells_of_the_time_that_a_killed_service_missed(host, spin):
    target = spin(host.root)
    service = Service(host, continuous="yes", frequency=199)
    assert not history_while_computing(service, target).notes
    for pid in *service.workers(), service.process.pid:
        os.kill(pid, signal.SIGKILL)
    service.process.wait(None)
    target.wait_for_cpu(0.3)
    service.start()
    target.wait_for_cpu(0.1)
    whole = service.query(host.root)
    [note] = whole.notes
    number, unit = re.search(r"lacks ([\d.]+) (m?s) of this time, in 1 gap", note).groups()
    times = sorted(sample.time for sample in whole.samples)
    longest_silence = max(later - earlier for earlier, later in zip(times, times[1:])) / 1e9
    assert 0.3 <= float(number) / (1000 if unit == "ms" else 1) <= longest_silence * 1.01


def test_segments_dated_in_the_future_go_first(host, spin):
    """As the first release left them after the clock had stepped back."""
    [stored] = (ROOT / "tests/fixtures/history").iterdir()
    plant_segment(host, stored.read_bytes())
    for days in range(1, 65):
        shutil.copy(stored, host.folder / f"state/history/{time.time_ns() + days * DAY}.profd")
    service = Service(host, continuous="yes", frequency=199, segment_length="100ms",
                      history_size="256K")
    begun, target = time.time(), spin(host.root, 0.3)
    target.wait()
    kept = service.query(host.root, "--since", f"@{begun}")
    assert seconds(kept.under("work")) == pytest.approx(0.3, rel=0.25)


def await_next_worker(service):
    wait_until(lambda: (status := service.status()).worker_crashes and status.history.recording
               and not status.problems, "another worker has begun")


def history_while_computing(service, *targets):
    begun = time.time()
    for target in targets:
        target.wait_for_cpu(0.1)
    return service.query(service.host.root, "--since", f"@{begun}")


def test_the_history_outlives_its_worker_and_blames_no_idle_file(host, spin):
    service = Service(host, continuous="yes", frequency=199)
    target = spin(host.root)
    [worker] = service.workers()
    assert history_while_computing(service, target).under("work")
    crash_at(worker, lambda call, _: call == SYS_POLL)
    await_next_worker(service)
    assert "skipped" not in service.process.stderr
    assert history_while_computing(service, target).under("main", "descend", "work")


def test_a_file_that_killed_the_worker_is_skipped_until_a_reload(host, spin, workload):
    service = Service(host, continuous="yes", frequency=199)
    program = host.install(workload("spin.c", name="fatal"))
    fatal = host.root.start_ready("sh", "-c", f"echo ready; read -r cue; exec {program} 600")
    [worker] = service.workers()
    crash_at(worker, lambda call, fd: call == SYS_PREAD
             and program.samefile(f"/proc/{worker}/fd/{fd}"), cue=fatal.send)
    await_next_worker(service)
    profile = history_while_computing(service, spin(host.root), fatal)
    assert inner_pid(fatal) in pids_in(profile)
    assert {sample.process.name for sample in profile.under("work")} == {"spin"}
    [problem] = {frame.mapping.problem for sample in profile.samples for frame in sample.stack
                 if frame.mapping and frame.mapping.path == str(program)}
    assert "crashed while it was reading" in problem

    def present_worker():
        return service.ask(list={}).recordings[0].worker_pid

    shunning = present_worker()
    service.reload()
    wait_until(lambda: present_worker() != shunning, "the reload is in force")
    assert "fatal" in {sample.process.name
                       for sample in history_while_computing(service, fatal).under("work")}


@pytest.mark.parametrize("limit", [{"history_size": "64K"}, {"history_age": "1s"}], ids=str)
def test_the_oldest_segments_go(host, spin, limit):
    service = Service(host, continuous="yes", segment_length="100ms", **limit)
    spin(host.root)
    first = wait_until(lambda: segments(service), "there is a segment")[0]
    wait_until(lambda: not first.exists(), "the first segment is gone")
    history = service.status().history
    assert history.segments > 1 and history.bytes <= history.size_limit


def test_a_segment_of_the_first_release_is_still_read(host):
    """The fixture is never made again. In it, uid 61001 ran `spin` in the unit demo.service."""
    (host.folder / "state").mkdir(mode=0o700)
    shutil.copytree(ROOT / "tests/fixtures/history", host.folder / "state/history")
    [segment] = (host.folder / "state/history").iterdir()
    segment.chmod(0o644)
    start = int(segment.stem) / 1e9
    service = Service(host, history_age="36500d")
    window = ["--since", f"@{start - 1}", "--until", f"@{start + 60}", "--unit", "demo"]
    folded = read_folded(host.log_in(ALICE).profd.run("query", *window, "-f", "folded",
                                                      "-o", "-").stdout)
    in_work = sum(count for stack, count in folded.items() if ";main;descend;work" in stack)
    assert in_work == pytest.approx(seconds(read_profile(segment).under("work")) * 199, abs=1)
    assert in_work > 20
    assert not service.query(host.root, *window).notes


@pytest.mark.parametrize("words, cause", [
    (["--since", "yesterdayish"], "--since cannot be"), (["--until", "25:00"], "--until cannot be"),
    (["--since", "5m", "--until", "10m"], "is not before"), (["10m"], "is no option"),
    (["--unit", ""], "--unit is empty"), (["--pid", " "], "--pid is empty")])
def test_a_wrong_window(profd, words, cause):
    assert_cause_and_cure(profd.run("query", *words, status=2), cause)


def test_times_as_people_type_them(host, spin):
    service = Service(host, continuous="yes", frequency=199)
    spin(host.root, 0.05).wait()
    before = time.localtime(time.time() - 120)
    for since in ["2 Min ago", "-2m", time.strftime("%H:%M", before),
                  time.strftime("%F %T", before), time.strftime("%FT%T%z", before),
                  time.strftime("%F", before)]:
        assert service.query(host.root, f"--since={since}").under("work"), since
    host.root.profd.run("query", "--since", "1h", "--until", time.strftime("%T", before), status=1)
    host.root.profd.run("query", "--since", "2020-03-01 23:50", "--until", time.strftime("%T"),
                        status=1)


def test_one_users_mini_debug_info_leaves_room_for_anothers(host, workload):
    """Alice's files unpack to more than the 64 MiB that all may take."""
    service = Service(host, continuous="yes", memory_per_recording="256M", frequency=499,
                      segment_length="300ms")
    alice, bob = host.log_in(ALICE), host.log_in(BOB)
    program = host.install(workload("spin.c"))
    pack = (f"objcopy --only-keep-debug {program} mini; truncate -s 4000K mini; xz -0 mini; "
            f"strip -o 0 {program}; objcopy --add-section .gnu_debugdata=mini.xz 0")
    alice.run("sh", "-ec", f"{pack}; for i in $(seq 17); do cp 0 $i; ./$i 0.03; done")

    def lacks_room(login):
        return any("has no room" in note for note in service.query(login).notes)

    wait_until(lambda: lacks_room(alice), "her share is used up")
    bob.run("sh", "-ec", f"{pack}; ./0 0.1")
    wait_until(lambda: service.query(bob).under("work"), "his program has names")
    assert not lacks_room(bob)

    count = len(segments(service))
    wait_until(lambda: len(segments(service)) > count + 1, "the notes lie in earlier segments")
    since = f"@{time.time()}"
    alice.run("./17", 0.1)
    wait_until(lambda: any("/17: the service has no room" in note
                           for note in service.query(alice, "--since", since).notes), "it says why")
