"""Switches between two chains of calls, a0 ... a29 and b0 ... b29, for the CPU seconds given.

Usage: chains.py SECONDS [MICROSECONDS [through-c]]

The innermost function spins for MICROSECONDS, 100 by default. With `through-c`, every other call
passes through C code. Function number N begins on line 2N + 1 of the file "<a>" or "<b>", and
calls on the next. SIGUSR1 prints the time for which the innermost loop has run so far, less its
interruptions, and the present time, both in ns.
"""

import functools
import os
import signal
import sys
import time

DEPTH = 30
INNERMOST = """(seconds):
    ran, end = 0, (last := clock()) + seconds
    while (now := clock()) < end:
        ran, last = ran + (now - last) * (now - last < 2e-6), now
    return ran
"""
ran = 0


def make_chain(letter, through_c):
    source = "".join(f"def {letter}{n}(seconds):\n    return {letter}{n + 1}(seconds)\n"
                     for n in range(DEPTH - 1))
    names = {"clock": time.perf_counter}
    exec(compile(f"{source}def {letter}{DEPTH - 1}{INNERMOST}", f"<{letter}>", "exec"), names)
    if through_c:
        for n in range(1, DEPTH, 2):
            names[f"{letter}{n}"] = functools.partial(names[f"{letter}{n}"])
    return names[f"{letter}0"]


def print_times(*_):
    os.write(1, b"%d %d\n" % (ran * 1e9, time.monotonic_ns()))


def switch(a, b, seconds, spin_seconds):
    global ran
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(20):
            ran += a(spin_seconds)
            ran += b(spin_seconds)


def main(seconds, microseconds=100, way=""):
    chains = [make_chain(letter, way == "through-c") for letter in "ab"]
    signal.signal(signal.SIGUSR1, print_times)
    print("ready", flush=True)
    switch(*chains, float(seconds), float(microseconds) / 1e6)


main(*sys.argv[1:])
