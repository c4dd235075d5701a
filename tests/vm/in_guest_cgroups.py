"""The service on a host without cgroup v2. It runs only inside the guest: see test_guest.py."""

import signal
from pathlib import Path

import pytest

from support.host import Host
from support.processes import wait_until
from support.service import Service
from support.workloads import build_workload

OUTER, INNER = "a" * 64, "b" * 64
NESTED = f"/docker/{OUTER}/docker/{INNER}"
TWO_HIERARCHIES = ("for name in systemd decoy; do mkdir /sys/fs/cgroup/$name; "
                   "mount -t cgroup -o none,name=$name none /sys/fs/cgroup/$name; done; "
                   "mkdir -p /sys/fs/cgroup/decoy/only")

assert "profd.guest" in Path("/proc/cmdline").read_text(), "run these with ./dev vm"


@pytest.fixture
def host():
    with Host() as made:
        yield made


def without_v2(commands):
    """A wrapper that gives the service mounts of its own."""
    script = f"umount /sys/fs/cgroup; mount -t tmpfs none /sys/fs/cgroup; {commands}; exec \"$@\""
    return "unshare", "--mount", "sh", "-ec", script, "sh"


def test_units_and_cgroups_match_under_v1(host):
    places = ["/system.slice/shop.service", NESTED, "/system.slice/other.service"]
    folders = " ".join(f"/sys/fs/cgroup/systemd{place}" for place in places)
    service = Service(host, *without_v2(f"{TWO_HIERARCHIES}; mkdir -p {folders}"),
                      units="shop", cgroups="/docker")
    spinners = [host.root.start(build_workload("spin.c"), 600) for _ in places]
    for spinner, place in zip(spinners, places):
        Path(f"/proc/{service.process.pid}/root/sys/fs/cgroup/systemd{place}/cgroup.procs"
             ).write_text(str(spinner.pid))
    wait_until(lambda: service.status().tally.samples > 20, "the history has samples")
    for spinner in spinners:
        spinner.signal(signal.SIGSTOP)

    origins = {(sample.process.pid, sample.labels.get("unit"), sample.labels.get("container"))
               for sample in service.query(host.root).samples}
    assert origins == {(spinners[0].pid, "shop.service", None), (spinners[1].pid, None, INNER)}


@pytest.mark.parametrize("mounts, settings, cause", [
    pytest.param("true", {"units": "shop"}, "no units can match", id="no hierarchy"),
    pytest.param(TWO_HIERARCHIES, {"units": "shop", "cgroups": "/only"},
                 "follows only /sys/fs/cgroup/systemd", id="two", marks=pytest.mark.full)])
def test_a_choice_that_cannot_match_is_a_problem(host, mounts, settings, cause):
    service = Service(host, *without_v2(mounts), **settings)
    wait_until(lambda: cause in "".join(service.status().problems), "status tells of it")
