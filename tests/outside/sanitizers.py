"""Rows for programs that are built with a sanitizer."""

import subprocess
from typing import Iterator

from outside.program import Program
from support import Argument
from support.workloads import build_workload

RUNTIME_FLAGS = {
    ("gcc", "shared"): "",
    ("gcc", "static"): "-static-lib{}",
    ("clang", "shared"): "-shared-libsan",
    ("clang", "static"): "",
}
SANITIZERS = {"asan": "address", "lsan": "leak", "tsan": "thread"}
CPLUSPLUS = {"gcc": "g++", "clang": "clang++"}
# For each argument of sanitized.c: the start of its report, and the exit status.
ENDINGS = {
    "clean": ("finished", 0),
    "use-after-free": ("AddressSanitizer: heap-use-after-free", 1),
    "null": ("AddressSanitizer: SEGV", 1),
    "leak": ("LeakSanitizer: detected memory leaks", 23),
    "race": ("ThreadSanitizer: data race", 66),
}
# On Debian 12 the first does not exist, and with the others even an empty program dies alone.
UNUSABLE = [("clang", "lsan", "shared"), ("clang", "tsan", "shared"), ("gcc", "lsan", "static")]
ADDRESSES_AND_IDS = [r"(?<!\+)0x[0-9a-f]+", r"(?<===)\d+(?===)", r"(?<=[pt]id=)\d+"]
ERRORS = {"asan": "use-after-free", "lsan": "leak", "tsan": "race"}


def sanitized(compiler: str, sanitizer: str, runtime: str, ending: str, *, cplusplus: bool = False,
              from_shell: bool = False, full: bool = False) -> Program:
    """`from_shell` hides from `record` what it will run."""
    driver = CPLUSPLUS[compiler] if cplusplus else compiler

    def command() -> list[Argument]:
        flags = RUNTIME_FLAGS[compiler, runtime].format(sanitizer).split()
        if (compiler, runtime) == ("clang", "shared"):
            folder = subprocess.check_output(["clang", "-print-runtime-dir"], text=True).strip()
            flags.append(f"-Wl,-rpath,{folder}")
        program = build_workload("outside/sanitized.c", "-O1", "-w", "-fno-omit-frame-pointer",
                                 f"-fsanitize={SANITIZERS[sanitizer]}", *flags, compiler=driver)
        return [*["sh", "-c", '"$@"; exit', "sh"] * from_shell, program, ending]

    name = f"{sanitizer}-{driver}-{runtime}-{ending}{'-from-shell' * from_shell}"
    return Program(name, command, "sanitized", *ENDINGS[ending], varying=ADDRESSES_AND_IDS,
                   agent_note="has a sanitizer", full=full)


def sanitized_programs() -> Iterator[Program]:
    for compiler, runtime in RUNTIME_FLAGS:
        for sanitizer, error in ERRORS.items():
            if (compiler, sanitizer, runtime) in UNUSABLE:
                continue
            # The next two rows cover the same start and the same end.
            yield sanitized(compiler, sanitizer, runtime, "clean",
                            full=(compiler, sanitizer, runtime) != ("gcc", "asan", "shared"))
            yield sanitized(compiler, sanitizer, runtime, error)
            yield sanitized(compiler, sanitizer, runtime, "clean", cplusplus=True, from_shell=True)
        yield sanitized(compiler, "asan", runtime, "null",
                        full=bool(RUNTIME_FLAGS[compiler, runtime]))
