"""Interpreters that are embedded, in a container, damaged, or of a version that profd lacks."""

import bisect
import json
import re
import shutil
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from support.namespace import last_descendant
from support.needs import need_tools
from support.pythons import (ALL, MISSING, SCRIPTS, assert_sampled, build_extension,
                             describe_python, is_part_of, is_python, line_of, python_functions,
                             python_places, symbol_address, under_python)
from support.roots import assert_whole
from support.stream import seconds
from support.threads import wait_until_blocked

pytestmark = pytest.mark.collectors("bpf")


# conda-forge's 3.15 has no libpython.
@pytest.mark.pythons(only=[name for name in ALL if name != "3.15"])
@pytest.mark.parametrize("way", ["linked", "dlopened"])
def test_libpython_in_another_program(sampler, workload, python, way):
    library = Path(python.config["LIBDIR"]) / f"libpython{python.config['LDVERSION']}.so.1.0"
    flags = ([library, f"-Wl,-rpath,{library.parent}"] if way == "linked"
             else [f'-DLIBRARY="{library}"'])
    program = workload("python/embedder.c", *flags)
    profile = sampler.record("env", f"PYTHONHOME={python.config['prefix']}", program, "-BS",
                             SCRIPTS / "brief.py")

    assert_sampled(profile.samples, 0.03, "<module>", "work")
    for sample in under_python(profile.samples, "work"):
        assert is_part_of(["run_python", "<module>", "work"], sample.functions), sample.stack
        assert {frame.path for frame in sample.user_frames
                if frame.mapping and frame.mapping.runtime == "python"} == {str(library.resolve())}


@pytest.mark.pythons(in_ci=["debian", "3.15"])
def test_in_a_container(sampler, processes, python):
    """It has its own pids and root, and neither Python nor the script is where the host has it."""
    need_tools("bwrap")
    target = processes.start_ready(
        "bwrap", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--proc", "/proc",
        "--ro-bind", "/usr/lib", "/lib", "--ro-bind", "/usr/lib64", "/lib64",
        "--ro-bind", python.config["prefix"], "/opt/python", "--ro-bind", SCRIPTS, "/app",
        f"/opt/python/bin/{python.executable.name}", "-BES", "/app/workers.py")
    pid = last_descendant(target.pid)
    wait_until_blocked(pid)
    waiting = sampler.attach(pid, mode="wall", frequency=99, duration="100ms").finish().samples
    recording = sampler.attach(pid)
    target.send()
    working = recording.finish().samples

    assert {python_places(sample)[-1] for sample in waiting} == {
        ("main", "/app/workers.py", line_of("workers.py", "input()"))}
    for name in "even", "odd":
        assert_sampled(working, 2 * 0.03, "<module>", "main", "start_worker", name)


@pytest.mark.collectors("bpf", "ptrace")
@pytest.mark.narrow("ptrace", python="3.15")
def test_damaged_memory_invents_no_frame(sampler, python):
    file = str(SCRIPTS / "scribbler.py")
    truth = [(function, file, line_of("scribbler.py", call)) for function, call in [
        ("main", "while outer("), ("outer", "return middle("), ("middle", "return inner("),
        ("inner", "extension.overwrite(")]]
    truth.insert(0, ("<module>", file, len(Path(file).read_text().splitlines())))
    recording = sampler.launch(*python.command("scribbler.py", build_extension(python),
                                               sampler.seconds_for(5)))
    samples = recording.finish().under("spin_while_damaged")
    starts, damages = zip(*map(json.loads, recording.process.stdout.splitlines()))

    def is_true(sample, damage):
        """A file or a line may be unknown, and frames may be missing where that is marked."""
        places = [place for place in python_places(sample) if place.function != MISSING]
        lines = {function: line for function, _, line in truth}
        return (is_part_of([place.function for place in places], list(lines))
                and all(place.file in (file, "") and place.line in (lines[place.function], 0)
                        for place in places)
                and (len(places) in (0, len(truth)) or MISSING in python_functions(sample))
                and (damage != "nothing" or python_places(sample) == truth))

    by_damage = defaultdict(list)
    for sample in samples:
        by_damage[damages[bisect.bisect(starts, sample.time) - 1]].append(sample)
    wrong = [f"{damage}: {describe_python(found)}" for damage, found in by_damage.items()
             if not all(is_true(sample, damage) for sample in found)]
    assert not wrong, "\n".join(wrong)
    assert_whole(samples)
    assert len(by_damage) > len(damages) / 2


def file_offset(program, symbol):
    address = symbol_address(program, symbol)
    headers = subprocess.check_output(["readelf", "-lW", program], text=True)
    segments = re.findall(r"LOAD +(\w+) (\w+)", headers)
    start, offset = max((int(start, 16), int(offset, 16)) for offset, start in segments
                        if int(start, 16) <= address)
    return address - start + offset


@pytest.mark.pythons(in_ci=["debian", "3.15"], only=[n for n in ALL if n not in ("3.9", "3.10")])
def test_unknown_version_gets_native_stacks_and_a_note(sampler, python, tmp_path):
    program = shutil.copy(python.executable, tmp_path / "python")
    # From 3.13, _PyRuntime begins with a cookie of 8 bytes and the version.
    offsets = [file_offset(program, "Py_Version")]
    offsets += [file_offset(program, "_PyRuntime") + 8] * (python.version >= (3, 13))
    with open(program, "r+b") as file:
        for offset in offsets:
            file.seek(offset)
            assert tuple(file.read(4)[:1:-1]) == python.version
            file.seek(offset)
            file.write(struct.pack("<I", 0x036300f0))
    profile = sampler.record("env", f"PYTHONHOME={python.config['prefix']}", program, "-BS",
                             SCRIPTS / "brief.py")

    assert not [frame for sample in profile.samples for frame in sample.stack
                if is_python(frame) and frame.function != MISSING]
    assert seconds(profile.under("_PyEval_EvalFrameDefault")) > 0.02
    assert_whole(profile.under("_PyEval_EvalFrameDefault"))
    assert sum("Python's functions are missing" in note for note in profile.notes) == 1
