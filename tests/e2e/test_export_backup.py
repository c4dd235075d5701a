"""`record` and `attach` keep the stream until their export is whole."""

import json
import os
import stat
from signal import SIGINT, SIGKILL

import pytest

from support.agent import AGENT_FLAGS
from support.exports import EXPORT_NAMES
from support.processes import wait_until
from support.readers import assert_cause_and_cure
from support.stream import read_profile

KEEPING = "keeping the recording in "


@pytest.fixture
def busy(processes):
    return processes.start("sh", "-c", "while :; do :; done")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def wait_for_samples(profd, path):
    def has_samples():
        report = profd.run("report", "--json", path, status=None).stdout
        return report and json.loads(report)["samples"]
    wait_until(has_samples, f"{path} has samples")


@pytest.mark.parametrize("name", [*EXPORT_NAMES, "x.lcov"])
def test_a_killed_recording_can_still_be_exported(profd, processes, workload, out, name):
    busy = processes.start(workload("two_phases.c", *AGENT_FLAGS))
    busy.wait_for("first")
    (out / name).write_text("earlier")
    options = ["--events=coverage"] if name == "x.lcov" else []
    process = profd.start("attach", busy.pid, "-o", out / name, *options, umask=0)
    backup = out / f"{name}.profd"
    process.wait_for(f"{KEEPING}{backup} ")
    wait_for_samples(profd, backup)
    process.signal(SIGKILL)
    process.wait(-SIGKILL)
    assert set(out.iterdir()) == {out / name, backup} and (out / name).read_text() == "earlier"
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert profd.run("export", backup, "-f", "folded").stdout


def test_it_replaces_no_file_and_goes_when_the_export_is_whole(profd, busy, out):
    (out / "x.html.profd").write_text("mine")
    (out / "x.html.2.profd").symlink_to("nowhere")
    process = profd.start("attach", busy.pid, "-o", out / "x.html")
    process.wait_for(f"{KEEPING}{out}/x.html.3.profd ")
    process.signal(SIGINT)
    process.wait()
    assert sorted(os.listdir(out)) == ["x.html", "x.html.2.profd", "x.html.profd"]
    assert (out / "x.html.profd").read_text() == "mine"


def test_a_file_that_took_its_name_is_not_removed(profd, busy, out):
    process = profd.start("attach", busy.pid, "-o", out / "x.html")
    process.wait_for(KEEPING)
    (out / "x.html.profd").rename(out / "moved")
    (out / "x.html.profd").write_text("mine")
    process.signal(SIGINT)
    process.wait()
    assert (out / "x.html.profd").read_text() == "mine"


@pytest.mark.parametrize("options", [(), ("--last", 60)], ids=["whole", "last"])
def test_a_full_disk_leaves_the_whole_stream(profd, busy, out, options):
    process = profd.run("attach", busy.pid, "--mode=wall", "-d", 0.3, "-f", "folded", "-o",
                        "/dev/full", *options, env={**os.environ, "TMPDIR": str(out)}, status=1)
    [backup] = out.iterdir()
    assert_cause_and_cure(process, "is full")
    assert f"The recording is kept in {backup};" in process.stderr
    profile = read_profile(backup)
    assert profile.samples and profile.end_time


def test_an_export_past_the_limit_on_files_leaves_the_stream(profd, processes, busy, out):
    process = processes.run("prlimit", "--fsize=30000", profd.program, "attach", busy.pid,
                            "--mode=wall", "-d", 0.3, "-o", out / "x.html", status=1)
    assert_cause_and_cure(process, "limit on a file's size")
    assert os.listdir(out) == ["x.html.profd"] and read_profile(out / "x.html.profd").samples


def test_an_export_without_memory_leaves_the_stream(profd, busy, workload, out):
    library = workload("no_compressor.c", "-shared", "-fPIC")
    process = profd.run("attach", busy.pid, "--mode=wall", "-d", 0.3, "-o", out / "x.html",
                        env={**os.environ, "LD_PRELOAD": str(library)}, status=1)
    assert_cause_and_cure(process, "not enough memory")
    assert os.listdir(out) == ["x.html.profd"] and read_profile(out / "x.html.profd").end_time


def test_the_export_goes_on_where_no_stream_can_be_kept(profd, busy, out):
    process = profd.start("attach", busy.pid, "--mode=wall", "-f", "folded", "-o", "-",
                          env={**os.environ, "TMPDIR": str(out / "none")})
    process.wait_for("is lost if profd is killed")
    busy.wait_for_cpu(0.1)
    process.signal(SIGINT)
    process.wait()
    assert process.stdout
