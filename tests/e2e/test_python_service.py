"""Python's frames through the service, with a pid namespace for the whole host."""

import signal
import time
import urllib.request
from pathlib import Path

import pytest

from support.consumers import assert_parca_takes, names_of
from support.host import ALICE, BOB, inner_pid
from support.needs import need_tools
from support.processes import wait_until
from support.python_reports import build_faults, names
from support.pythons import (MISSING, SCRIPTS, assert_sampled, describe_python, find_python,
                             python_functions, python_places)
from support.reports import parse_report
from support.service import Service, status_of
from support.stream import parse_profile, uncompressed
from support.threads import wait_until_blocked
from support.workloads import build_workload


@pytest.fixture
def host(host_apart):
    return host_apart


def script(host, name, *arguments):
    return [find_python("debian").executable, "-BES", host.install(SCRIPTS / name), *arguments]


def attach(login, target, **options):
    recording = login.profd.attach(inner_pid(target), no_inline=True, **options)
    assert "through the service" in recording.process.stderr
    wait_until(lambda: any(int(each["tally"]["samples"]) >= 10
                           for each in status_of(login)["recordings"]), "samples have come")
    return recording.stop().samples


def query(service, login, target):
    """The samples that the history has of the target from now on."""
    since = f"@{time.time()}"
    target.wait_for_cpu(0.05)
    return service.query(login, "--since", since, "--pid", inner_pid(target)).samples


def leaves(samples):
    return {python_places(sample)[-1] if python_places(sample) else None for sample in samples}


def dump(login, target):
    return parse_report(login.profd.run("dump", "--json", "--no-inline", "--socket",
                                        login.host.socket, inner_pid(target)).stdout)


def test_an_ordinary_user_records_a_short_script(host):
    Service(host)
    recording = host.log_in(ALICE).profd.launch(*script(host, "brief.py"), no_inline=True,
                                                frequency=1999)
    assert_sampled(recording.finish().samples, 0.03, "<module>", "work")
    assert "through the service" in recording.process.stderr


def test_an_ordinary_user_has_them_in_cpu_and_wall_mode(host):
    """From the first sample on."""
    Service(host)
    alice = host.log_in(ALICE)
    waiting = alice.start_ready(*script(host, "workers.py"))
    wait_until_blocked(waiting.pid)
    busy = alice.start_ready(*script(host, "tenant.py", "busy"))
    for target, mode, stack in [(busy, "cpu", ("<module>", "main", "busy")),
                                (waiting, "wall", ("<module>", "main"))]:
        samples = attach(alice, target, mode=mode, frequency=199)
        assert {tuple(python_functions(sample)) for sample in samples} == {stack}


def test_a_users_dump_shows_who_waits_for_the_gil(host):
    Service(host)
    alice = host.log_in(ALICE)
    target = alice.start_ready(*script(host, "contenders.py"))
    wait_until(lambda: any("futex" in path.read_text()
                           for path in Path(f"/proc/{target.pid}/task").glob("*/wchan")),
               "the contender waits")
    threads = {thread["tid"]: thread for thread in dump(alice, target)["threads"]}
    assert [(threads[int(tid)]["gil"], names(threads[int(tid)])[-2:])
            for tid in target.stdout.split()[1:]] == [
        ("held", ["main", "spin"]), ("awaited", ["contend", "wait_for"]),
        ("released", ["Finder.find_spec", "wait_for"])]
    assert "bpf gives its functions" in alice.profd.run("doctor", inner_pid(target)).stdout


def test_the_history_and_a_scrape_have_them_also_from_a_container(host):
    need_tools("bwrap")
    service = Service(host, continuous="yes", frequency=999, listen=0)
    host.log_in(ALICE).run(*script(host, "brief.py"))
    host.root.start_ready(
        "bwrap", "--unshare-pid", "--die-with-parent", "--proc", "/proc",
        "--ro-bind", "/usr/lib", "/lib", "--ro-bind", "/usr/lib64", "/lib64",
        "--ro-bind", "/usr", "/opt/python", "--ro-bind", SCRIPTS, "/app",
        "/opt/python/bin/python3.11", "-BES", "/app/tenant.py", "contained")
    request = urllib.request.Request(
        f"{service.status().http_address.rstrip('/')}/debug/pprof/profile?seconds=0.3",
        headers={"Authorization": f"Bearer {(service.state / 'token').read_text()}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        scraped = assert_parca_takes(response.read())
    stacks = [";".join(names_of(scraped, sample)) for sample in scraped.samples]
    assert any(stack.endswith("<module>;main;contained") for stack in stacks), stacks
    assert not any("_PyEval" in stack for stack in stacks if "contained" in stack)

    hers = service.query(host.log_in(ALICE))
    assert_sampled(hers.samples, 0.03, "<module>", "work")
    assert {frame.path for sample in hers.samples for frame in sample.user_frames
            if frame.mapping and frame.mapping.runtime} == {"/usr/bin/python3.11"}


def test_no_user_gets_anothers_names(host):
    """Both run the same code, at the same addresses, under two names of the same length."""
    service = Service(host, continuous="yes", frequency=499)
    secrets = {ALICE: "alices_secret", BOB: "roberts_trove"}
    logins = {uid: host.log_in(uid) for uid in secrets}
    targets = {uid: logins[uid].start_ready("setarch", "-R", *script(host, "tenant.py", name))
               for uid, name in secrets.items()}
    assert targets[ALICE].stdout == targets[BOB].stdout
    sessions = {uid: login.profd.attach(all=True, no_inline=True) for uid, login in logins.items()}
    for target in targets.values():
        target.wait_for_cpu(0.05)

    for uid, other in (ALICE, BOB), (BOB, ALICE):
        live = sessions[uid].stop().path.read_bytes()
        for stream in live, service.open(uid, query={}).read_rest():
            assert secrets[other].encode() not in uncompressed(stream)
            assert (secrets[uid], f"/srv/{secrets[uid]}.py", 2) in leaves(
                parse_profile(stream).samples)
    for uid, name in secrets.items():
        samples = query(service, host.root, targets[uid])
        assert leaves(samples) == {(name, f"/srv/{name}.py", 2)}, describe_python(samples)


@pytest.mark.parametrize("name, line", [("long", 10002), ("paged_out", 2002)])
def test_a_line_table_that_bpf_cannot_send(host, name, line):
    """Only the user's own worker may read the rest. That brings the page in, so it comes last."""
    service = Service(host, continuous="yes", frequency=499)
    alice = host.log_in(ALICE)
    target = alice.start_ready(*script(host, "tenant.py", name))
    assert leaves(query(service, alice, target)) == {(name, f"/srv/{name}.py", 0)}
    assert leaves(attach(alice, target)) == {(name, f"/srv/{name}.py", line)}


def test_a_worker_tells_bpf_of_an_interpreter_that_exports_nothing(host):
    """BPF cannot find this one, so the worker writes a map after it has given up its rights."""
    python = find_python("debian")
    program = host.install(build_workload(
        "python/embedder.c", "-no-pie", f"{python.config['LIBPL']}/libpython3.11.a", "-lm",
        "-lexpat", "-lz"))
    service = Service(host, continuous="yes", frequency=499)
    alice = host.log_in(ALICE)
    target = alice.start_ready(program, *script(host, "tenant.py", "hidden")[1:])
    spinning = ("hidden", "/srv/hidden.py", 2)
    wait_until(lambda: leaves(query(service, alice, target)) == {spinning}, "the history has it")
    assert names(dump(alice, target)["threads"][0]) == ["<module>", "main", "hidden"]


def test_a_crash_is_read_by_a_descriptor(host):
    service = Service(host, continuous="yes")
    faults = host.install(build_faults(find_python("debian")))
    host.log_in(ALICE).run(
        "env", f"LD_PRELOAD={host.folder}/agent/libprofd-preload.so", "PROFD_CRASH_HANDLER=1",
        *script(host, "crasher.py", faults.parent, "without_gil"), status=-signal.SIGSEGV)
    [path] = (service.state / "crashes").glob("*.json")
    crashed, *others = parse_report(path.read_text())["threads"]
    assert names(crashed)[-2:] == ["Thread.run", "without_gil.<locals>.<lambda>"]
    assert (crashed["gil"], crashed["frames"][0].get("blamed")) == ("released", True)
    assert {"without_gil", "stand_by"} <= {name for thread in others for name in names(thread)}
    assert not any(MISSING in names(thread) for thread in others)
