"""The installed service under real systemd, on Debian's kernel with its restrictions and Yama."""

import json
import re
import shutil
import subprocess

import pytest

from support import BUILD, ROOT
from support.agent import AGENT_FLAGS
from support.needs import need_tools
from support.obedient import CALLS, FAULTS, UPROBE
from support.readers import pprof_top
from support.reports import functions, parse_report
from support.stream import read_profile
from support.workloads import build_workload
from vm.guest import run_in_guest

pytestmark = pytest.mark.timeout(480)


@pytest.fixture(scope="module")
def folder():
    """In the build, which the guest sees."""
    path = BUILD / "vm" / "systemd"
    shutil.rmtree(path, ignore_errors=True)
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir",
                    path / "tree"], check=True)
    return path


@pytest.fixture(scope="module")
def results(folder):
    need_tools("qemu-system-x86_64", "cpio", "/bin/busybox", "systemctl")
    for source in "spin.c", "crasher.c", "guarded_server.c", "obedient.c":
        shutil.copy(build_workload(source), folder / "tree/usr/local/bin")
    shutil.copy(build_workload("toy_jit.c", *AGENT_FLAGS), folder / "tree/usr/local/bin")
    status = run_in_guest([str(ROOT / "tests/vm/under_systemd.sh"), str(folder)], with_systemd=True)
    assert status == 0, (folder / "journal").read_text()
    return folder


def test_the_first_client_starts_it(results):
    assert (results / "pid-before-first-client").read_text() == "0\n"
    status = json.loads((results / "first-status.json").read_text())
    assert status["history"]["recording"] and not status["problems"]


def test_an_ordinary_user_is_served(results):
    assert "bpf collector, through the service" in (results / "attach.log").read_text()
    assert {s.process.name for s in read_profile(results / "cgroup.profd").samples} - {"profd"} == {
        "spin"}
    assert read_profile(results / "attach.profd").share("main", "descend", "work") > 0.9
    [thread] = parse_report((results / "dump.json").read_text())["threads"]
    assert functions(thread, "spin")[-4:] == ["work", "descend", "main", "_start"]


def test_the_sandbox_allows_kernel_events_and_a_setuid_program_stays_unprobed(results):
    profile = read_profile(results / "events.profd")
    for event in "syscall:getppid", "syscalls:sys_enter_getppid", UPROBE:
        assert profile.occurrences(event, "work", "call") == profile.kernel_total(event) == CALLS
    assert profile.occurrences("page-faults", "work", "touch") == FAULTS
    probed, _, privileged, _, alone = (line.split()[2:4] for line in
                                       (results / "events.out").read_text().splitlines())
    assert privileged == alone != probed and privileged[0] == "0" and probed[1] != alone[1]


def test_compiled_code_is_unwound_under_yama_and_by_a_reader(results):
    assert "through the service" in (results / "jit.log").read_text()
    for name in "jit", "jit-history":
        samples = read_profile(results / f"{name}.profd").under("first_inner")
        whole = [s for s in samples
                 if s.whole and s.has_chain("first_outer", "first_middle", "first_inner")]
        assert len(whole) > len(samples) / 2


def test_the_history_knows_units(results):
    whole = read_profile(results / "history.profd")
    assert {"demo.service", "profd.service"} <= {s.labels.get("unit") for s in whole.samples}
    assert any(frame.named for sample in whole.samples for frame in sample.kernel_frames)
    own = read_profile(results / "own-history.profd")
    assert own.under("main", "descend", "work")
    assert all(s.labels == {"host": "guest", "unit": "demo.service", "uid": "61001"}
               for s in own.samples)
    assert "work" in pprof_top(results / "scraped.pb.gz", "-sample_index=0")


def test_a_crash_is_reported(results):
    crashed, bystander = parse_report((results / "crash.json").read_text())["threads"]
    assert functions(crashed)[0] == "write_null" and "stand_by" in functions(bystander)


def test_a_server_that_changed_its_user_is_reported_to_root(results):
    crashed, bystander = parse_report((results / "server-crash.json").read_text())["threads"]
    assert functions(crashed)[:2] == ["serve", "main"] and "stand_by" in functions(bystander)
    assert (results / "server-crash-owner").read_text() == "0\n"


def test_reload_and_restart(results):
    assert (results / "bad-reload").exists()
    assert re.search(r"profd.conf, line \d+: frequency", (results / "journal").read_text())
    status = json.loads((results / "last-status.json").read_text())
    assert status["pid"] != int((results / "killed-pid").read_text())
    assert status["recordings"][0]["target"] == "chosen processes"
    before, after = (read_profile(results / f"{name}.profd").samples
                     for name in ("own-history", "history-after-kill"))
    assert {sample.time for sample in before} < {sample.time for sample in after}
    assert "Result=success" in (results / "result").read_text()


def test_a_reload_chooses_a_cgroup(results):
    samples = read_profile(results / "chosen-cgroup.profd").samples
    assert {sample.labels["unit"] for sample in samples} == {"demo.service"}


def test_systemd_accepts_the_units(folder, tmp_path):
    need_tools("systemd-analyze")
    for unit in (folder / "tree/usr/local/lib/systemd/system").iterdir():
        text = unit.read_text().replace("=/usr/", f"={folder}/tree/usr/")
        (tmp_path / unit.name).write_text(text)
    verdict = subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", "--man=no",
                              *tmp_path.iterdir()], capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    security = subprocess.check_output(
        ["systemd-analyze", "security", "--offline=yes", tmp_path / "profd.service"], text=True)
    [score] = re.findall(r"exposure level for profd.service: (\S+)", security)
    assert f"exposure of {score}" in (ROOT / "docs/service.md").read_text()
