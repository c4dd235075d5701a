"""Tracing, greenlets and Cython change how Python calls. Stacks stay true."""

import shutil
import subprocess

import pytest

from support.pythons import (SCRIPTS, describe_python, find_python, is_complete, python_functions,
                             under_python)
from support.stream import seconds
from support.workloads import build_workload

pytestmark = pytest.mark.collectors("bpf")


def spinning_chains(profile):
    """The chains that lead to spin(). Nothing in them may be marked as missing."""
    samples = under_python(profile.samples, "spin")
    assert all(map(is_complete, samples)), describe_python(s for s in samples if not is_complete(s))
    chains = (python_functions(sample) for sample in samples)
    return {" ".join(name.rpartition(".")[2] for name in chain[:chain.index("spin")])
            for chain in chains}


def assert_hook_lies_inside(sampler, python, case):
    assert spinning_chains(sampler.record(*python.command("hooked.py", case))) == {
        f"<module> {case} outer inner", f"<module> {case} outer inner hook"}


@pytest.mark.parametrize("case", ["trace", "profile"])
@pytest.mark.pythons(in_ci=["3.9"])
def test_a_hook_lies_inside_the_function_that_it_watches(sampler, python, case):
    assert_hook_lies_inside(sampler, python, case)


@pytest.mark.pythons(only=["3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"], in_ci=["3.14t"])
def test_a_monitor_does_too(sampler, python):
    assert_hook_lies_inside(sampler, python, "monitor")


def test_a_greenlet_has_a_root_of_its_own(sampler):
    python = find_python("debian")
    profile = sampler.record(python.executable, "-B", SCRIPTS / "hooked.py", "switch")

    assert spinning_chains(profile) == {"first outer inner", "second outer inner",
                                        "<module> switch outer inner"}
    for sample in under_python(profile.samples, "spin"):
        assert ("_greenlet." in sample.stack[0].path) != ("switch" in python_functions(sample))
    assert seconds(sample for sample in profile.samples
                   if "_greenlet." in sample.stack[0].path and not python_functions(sample)) > 0.005


@pytest.mark.full
def test_a_cython_function_is_a_native_frame_between_pythons(sampler, tmp_path):
    python = find_python("debian")
    subprocess.run(["cython3", "-3", shutil.copy(SCRIPTS / "relay.pyx", tmp_path)], check=True)
    module = build_workload(tmp_path / "relay.c", "-shared", "-fPIC", "-O1",
                            f"-I{python.config['INCLUDEPY']}", name="relay.so")
    profile = sampler.record(*python.command("hooked.py", "cython", module.parent))

    assert spinning_chains(profile) == {"<module> cython outer inner"}
    for sample in under_python(profile.samples, "spin"):
        names = ["relay" if frame.path.endswith("relay.so") else frame.function
                 for frame in sample.stack]
        assert names.index("cython") < names.index("relay") < names.index("outer")
