"""Each BPF program loads by itself, and leaves a stricter kernel's verifier room."""

import itertools
import subprocess

import pytest

from support import BUILD
from support.needs import need_root

# BPF_COMPLEXITY_LIMIT_INSNS in the kernel's include/linux/bpf.h.
VERIFIER_LIMIT = 1_000_000
# The settings that decide which code the verifier sees; verify_programs.c gives them their values.
CHOICES = [("pids", "cgroup", "all"), ("", "namespace"), ("", "deep"), ("", "owner"),
           ("", "origins", "origins+v1"), ("", "registers"), ("", "frame_pointers"),
           ("", "events")]
EACH_ALONE = [word for words in CHOICES for word in words if word]
MOST_CODE = [f"{scope}+namespace+deep+owner+origins+v1+registers" for scope
             in ("pids+events", "cgroup")]
EVERY_COMBINATION = ["+".join(filter(None, words))
                     for words in itertools.product(*CHOICES[:-1], ["events"])]


def verify(*settings):
    """Gives the verified instructions and the created maps, by settings and program."""
    need_root("to load BPF programs")
    output = subprocess.check_output([BUILD / "tests/unit/collectors/verify_programs", *settings],
                                     text=True)
    return {(changes, program): (int(instructions), int(maps))
            for changes, program, instructions, maps in map(str.split, output.splitlines())}


@pytest.mark.parametrize("settings", [
    pytest.param(EACH_ALONE + MOST_CODE, id="some"),
    pytest.param(EVERY_COMBINATION, id="all", marks=pytest.mark.full)])
def test_no_program_takes_half_of_the_verifiers_limit(settings):
    counts = {key: instructions for key, (instructions, _) in verify(*settings).items()}

    assert {changes for changes, program in counts if program == "on_timer"} == set(settings)
    assert {key: n for key, n in counts.items() if not 0 < n <= VERIFIER_LIMIT // 2} == {}
    # The settings have reached the verifier.
    assert len({n for (_, program), n in counts.items() if program == "on_timer"}) > len(CHOICES)


def test_a_program_gets_only_the_maps_that_it_uses():
    maps = {program: count for (_, program), (_, count) in verify("pids").items()}

    # The fork hook reads the settings and marks targets. For probes it also reads their state, and
    # wakes profd by the ring.
    assert (maps["find_type"], maps["on_fork"]) == (0, 4)
