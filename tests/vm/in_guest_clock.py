"""The service's history while the wall clock is stepped. Only inside the guest."""

import contextlib
import gzip
import signal
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.host import Host
from support.made_stream import MadeStream
from support.processes import PATIENCE_SECONDS, wait_until
from support.sabotage import SYS_POLL
from support.service import Service
from support.workloads import build_workload

DAY = 86400

assert "profd.guest" in Path("/proc/cmdline").read_text(), "run these with ./dev vm"


def step(seconds):
    time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)


@pytest.fixture
def host():
    offset = time.time() - time.monotonic()
    with Host() as shared:
        yield shared
    time.clock_settime(time.CLOCK_REALTIME, time.monotonic() + offset)


@pytest.fixture
def spin(host):
    """Runs a program that is known by its pid."""
    program = host.install(build_workload("spin.c"))

    def run():
        process = host.root.start(program, 0.3)
        process.wait()
        return process.pid
    return run


def serve(host, **settings):
    return Service(host, programs="spin", frequency=99, **settings)


def pids(service, *options):
    """In the order of their samples' times."""
    samples = sorted(service.query(service.host.root, *options).samples, key=lambda s: s.time)
    return list(dict.fromkeys(sample.process.pid for sample in samples))


def segments(service):
    return set((service.state / "history").glob("*.profd"))


def test_queries_across_steps(host, spin):
    service = serve(host, history_age="1d")
    shown = [time.time()]
    ran = [spin()]
    shown.append(time.time())

    step(30 * DAY)
    after_step = time.time()
    ran.append(spin())
    assert pids(service, "--since", "10m") == ran
    assert pids(service, "--since", f"@{after_step}") == ran[1:]

    step(-60 * DAY)
    ran.append(spin())
    assert pids(service, "--since", f"@{shown[0]}", "--until", f"@{shown[1]}") == ran[:1]

    service.process.signal(signal.SIGTERM)
    service.process.wait()
    step(400 * DAY)
    service.start()
    ran.append(spin())
    assert pids(service, "--since", "10m") == ran
    assert 0 < time.time() - service.status().history.oldest_unix_time / 1e9 < 600


def scrape(service, seconds):
    token = (service.state / "token").read_text().strip()
    request = urllib.request.Request(
        f"{service.status().http_address}/debug/pprof/profile?seconds={seconds}",
        headers={"Authorization": f"Bearer {token}"})
    start = time.monotonic()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=PATIENCE_SECONDS) as response:
        return response.read(), time.monotonic() - start


def is_waiting(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/syscall").read_text().startswith(f"{SYS_POLL} ")


def fill_history(host, count):
    """With segments that take a block each."""
    (host.folder / "state").mkdir(mode=0o700)
    (host.folder / "state/history").mkdir()
    stream = MadeStream()
    stream.end()
    for number in range(count, 0, -1):
        path = host.folder / f"state/history/{time.time_ns() - number * 10**9}.profd"
        path.write_bytes(stream.to_bytes())


def test_a_full_history_and_a_scrape_across_steps(host, spin):
    fill_history(host, 64)
    service = serve(host, history_size="256K", listen="127.0.0.1:7070")
    target = host.root.start(host.folder / "bin/spin", 600)
    target.wait_for_cpu(0.1)

    for length in DAY, -2 * DAY:
        workers = set(service.workers())
        with ThreadPoolExecutor() as threads:
            answer = threads.submit(scrape, service, 2)
            wait_until(lambda: answer.done()
                       or any(is_waiting(pid) for pid in set(service.workers()) - workers),
                       "the scrape's query waits")
            before = segments(service)
            step(length)
            profile, taken = answer.result()
        assert taken >= 2 and b"descend" in gzip.decompress(profile)

    # Each step begins a segment, which makes room.
    new = wait_until(lambda: segments(service) - before, "a segment has begun since the step")
    step(-1)
    wait_until(lambda: segments(service) - before - new, "another has begun")
    assert new <= segments(service) and not before <= segments(service)
    assert pids(service, "--since", "10m") == [target.pid]


@pytest.fixture
def suspend(host):
    """The guest's shared folders do not outlive a real one, so programs are shown its effect."""
    preload, slept = Path("/etc/ld.so.preload"), Path("/tmp/slept")
    preload.write_text(str(host.install(build_workload("slept.c", "-shared", "-fPIC"))))

    def sleep(seconds):
        step(seconds)
        slept.symlink_to(str(seconds))
    yield sleep
    preload.unlink()
    slept.unlink(missing_ok=True)


def test_a_suspend_is_time_that_has_passed(host, spin, suspend):
    service = serve(host)
    early = spin()
    suspend(3600)
    wait_until(lambda: any(int(path.name.rpartition(".")[2]) > 3600e9
                           for path in (service.state / "history").glob(".*")), "it has noticed")
    late = spin()
    assert pids(service, "--since", "10m") == [late]
    whole = service.query(host.root, "--since", "2h")
    ends = {sample.process.pid: sample.time for sample in whole.samples}
    assert 3600 < (ends[late] - ends[early]) / 1e9 < 3600 + PATIENCE_SECONDS
    assert any("in 1 gap" in note for note in whole.notes)
