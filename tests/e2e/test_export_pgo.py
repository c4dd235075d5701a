"""A real `go build -pgo` takes a recording, and acts on it."""

import os
import re

from support import BUILD, WORKLOADS
from support.needs import need_files
from support.workloads import CACHE


def test_the_go_compiler_optimises_by_a_recording(profd, processes, tmp_path):
    """It finds a call by the names at both ends, and by its line within the caller."""
    go, source = BUILD / "go-newest/bin/go", WORKLOADS / "hot_calls.go"
    need_files(str(go))
    environment = os.environ | {"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "0"}

    def compile_with(profile):
        return processes.run(go, "build", f"-pgo={profile}", "-gcflags=-m", "-o", profile + ".out",
                             source, env=environment).stderr

    plain = compile_with("off")
    profd.run("record", "-F", 2999, "-o", "cpu.pprof", "--", tmp_path / "off.out")
    guided = compile_with("cpu.pprof")

    for action in (r"PGO devirtualizing interface call .* to square\.area",
                   r"inlining call to mix\b", r"inlining call to fold\[go\.shape\.uint32\]"):
        assert re.search(action, guided) and not re.search(action, plain), (action, guided)
    assert not re.search(r"devirtualizing .*circle", guided)
