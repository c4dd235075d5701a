"""A build with -Dbpf=disabled links, samples, and says why it has no BPF collector."""

import shlex
import subprocess

import pytest

from support import BUILD, ROOT
from support.profd import Profd

ARCHIVE = "collectors/libcollectors.a"
LEFT_OUT = "collectors/libcollectors.a.p/bpf_left_out.c.o"


def output(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


def build_anew(folder):
    output("ninja", cwd=folder)


def build_from_parts(folder):
    """Links as that build does. The objects that both builds have come from the usual one."""
    output("ninja", LEFT_OUT, cwd=folder)
    members = [word for word in shlex.split(
        output("ninja", "-t", "commands", "-s", ARCHIVE, cwd=folder)) if word.endswith(".o")]
    output("ar", "rcT", ARCHIVE,
           *(name if name == LEFT_OUT else BUILD / name for name in members), cwd=folder)
    link = shlex.split(output("ninja", "-t", "commands", "-s", "daemon/profd", cwd=folder))
    output(*(BUILD / word if word.endswith((".a", ".o")) and word != ARCHIVE and word[0] != "-"
             else word for word in link), cwd=folder)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("build", [build_from_parts,
                                   pytest.param(build_anew, marks=pytest.mark.full)])
def test_it_samples_with_perf(processes, workload, tmp_path, build):
    folder = tmp_path / "build"
    output("meson", "setup", "--werror", "--buildtype=plain", "-Dbpf=disabled", folder, cwd=ROOT)
    build(folder)
    profd = Profd(processes, folder / "daemon/profd")

    assert "libbpf" not in output("ldd", profd.program, cwd=folder)
    refusal = profd.run("record", "--collector", "bpf", "--", "true", status=1)
    assert "built without it" in refusal.stderr
    profile = profd.record(workload("spin.c"), 0.1)
    assert profile.header.settings.collector == "perf" and profile.under("descend", "work")
