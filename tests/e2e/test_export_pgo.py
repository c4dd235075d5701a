"""A real `go build -pgo` takes a recording, and acts on it."""

import os
import re

from support import BUILD, WORKLOADS
from support.needs import need_files
from support.readers import pprof_top, read_folded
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


STATEMENTS = """package main

//go:noinline
func spin(done chan int, n int) {
    for i := 0; i < 300000000; i++ {
        n = n*3 + i
    }
    done <- n
}

//go:noinline
func deferring(done chan int) {
    defer spin(done, 1)
}

func main() {
    done := make(chan int)
    go deferring(done)
    <-done
}
"""


def test_the_wrappers_of_go_and_defer_statements_are_left_out(profd, processes, tmp_path):
    go = BUILD / "go-newest/bin/go"
    need_files(str(go))
    (tmp_path / "main.go").write_text(STATEMENTS)
    processes.run(go, "build", "-o", "program", "main.go",
                  env=os.environ | {"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "0"})
    profd.run("record", "--", tmp_path / "program")
    stacks = read_folded(profd.run("export", "-ffolded").stdout)
    assert any(".gowrap" in stack and ".deferwrap" in stack for stack in stacks), stacks
    profd.run("export", "-o", "cpu.pprof")
    top = pprof_top(tmp_path / "cpu.pprof", "-sample_index=samples")
    assert top["main.deferring"][1] >= top["main.spin"][1] > 0
    # A wrapper stays only where it has the self time.
    assert all(own == total for name, (own, total) in top.items() if re.search(r"wrap\d", name))
