"""Stacks go through the code that CPython makes: its JIT's, and its trampolines for perf."""

import re
from pathlib import Path

import pytest

from support.processes import wait_until
from support.pythons import MISSING, describe_python, is_complete, python_functions, under_python
from support.stream import describe

OWN_CODE = "[Python JIT code]"
WITH_JIT = pytest.mark.pythons(only=["3.13", "3.14", "3.15"])
TRUE_CHAINS = re.compile("<module> main( steady( arithmetic| calls( leaf)?"
                         "| through_c( key( arithmetic)?)?)?"
                         "| churn( churn.<locals>.<genexpr>| <module>| made( leaf)?)?"
                         "| arithmetic| is_compiled)?")


def command(python, case, seconds, *settings):
    executable, _, *rest = python.command("compiled.py", case, seconds)
    return ["env", *settings, executable, "-BS", *rest]


def has_compiled_code(sample):
    return any(frame.kind == "jit" for frame in sample.stack)


def assert_true_and_whole(samples):
    complete = [sample for sample in samples if is_complete(sample)]
    assert len(complete) >= 0.999 * len(samples) - 1, describe(
        sample for sample in samples if not is_complete(sample))
    wrong = [s for s in complete if not TRUE_CHAINS.fullmatch(" ".join(python_functions(s)))]
    assert not wrong, describe_python(wrong)
    assert all(sample.has_chain("Py_BytesMain") or sample.has_chain("pymain_main")
               for sample in complete)


def assert_report_names_functions(sampler, profile):
    report = sampler.run("report", profile.path).stdout
    assert not re.search(r"\[jit\]|anonymous|py::|JIT code|perf map", report), report


@pytest.mark.collectors("bpf", "ptrace")
@pytest.mark.parametrize("case", ["churn", pytest.param("steady", marks=pytest.mark.full)])
@WITH_JIT
def test_stacks_go_through_the_jit(sampler, python, case):
    recording = sampler.launch(*command(python, case, 0.6, "PYTHON_JIT=1"))
    profile = recording.finish()
    samples = under_python(profile.samples, "<module>", "main")

    assert "compiled" in recording.process.stdout
    assert sum(map(has_compiled_code, samples)) > 0.1 * len(samples) > 3
    assert_true_and_whole(samples)
    for sample in filter(is_complete, samples):
        assert {frame.function for frame in sample.stack if frame.kind == "jit"} <= {OWN_CODE}
    assert_report_names_functions(sampler, profile)


@pytest.mark.collectors("bpf")
@WITH_JIT
def test_a_librarys_compiled_code_is_not_taken_for_pythons(sampler, python):
    profile = sampler.record(*command(python, "foreign", 0.3, "PYTHON_JIT=1"))
    samples = [sample for sample in under_python(profile.samples, "foreign")
               if is_complete(sample) and sample.user_frames[-1].function == "[anonymous code]"]

    assert len(samples) > 50
    assert all("libffi" in sample.user_frames[-2].path for sample in samples), describe(samples)
    assert any(OWN_CODE in sample.functions for sample in samples)


@WITH_JIT
def test_dump_goes_through_the_jit(profd, processes, python):
    target = processes.start_ready(*command(python, "steady", "inf", "PYTHON_JIT=1"))
    target.wait_for_cpu(0.1)

    def shows_own_code():
        dump = profd.run("dump", target.pid, "--frames", "all").stdout
        assert re.search(r" main .*compiled.py.* <module> .* _start", dump, re.DOTALL), dump
        assert MISSING not in dump and "anonymous" not in dump
        return OWN_CODE in dump

    wait_until(shows_own_code, "a dump finds it in compiled code")


@pytest.mark.collectors("bpf")
@pytest.mark.parametrize("setting", ["PYTHONPERFSUPPORT=1", "PYTHON_PERF_JIT_SUPPORT=1"])
@pytest.mark.pythons(only=["3.12", "3.13", "3.14", "3.14t", "3.15"], in_ci=["3.15"])
def test_stacks_go_through_trampolines(sampler, python, setting):
    """Before 3.13 only the first setting has a meaning."""
    if python.version < (3, 13):
        setting = "PYTHONPERFSUPPORT=1"
    profile = sampler.record(*command(python, "churn", 0.3, setting))
    samples = under_python(profile.samples, "<module>", "main")
    for name in "perf-{}.map", "jit-{}.dump":
        Path("/tmp", name.format(samples[0].process.pid)).unlink(missing_ok=True)

    assert_true_and_whole(samples)
    for sample in filter(is_complete, samples):
        trampolines = [frame.function for frame in sample.stack if frame.kind == "jit"]
        assert trampolines[1].startswith("py::main:") and OWN_CODE not in trampolines
    assert_report_names_functions(sampler, profile)
