"""Switches between two chains of calls, a0 ... a29 and b0 ... b29, for the CPU seconds given.

Usage: chains.py SECONDS [MICROSECONDS [through-c]]

The innermost function spins for MICROSECONDS, 100 by default. With `through-c`, every other call
passes through C code. Function number N begins on line 2N + 1 of the file "<a>" or "<b>", and
calls on the next. SIGUSR1 prints the turns of the innermost loop so far, and the time in ns.
"""

import functools
import os
import signal
import sys
import time

DEPTH = 30
INNERMOST = """(seconds):
    turns, end = 0, clock() + seconds
    while clock() < end:
        turns += 1
    return turns
"""
turns = 0


def make_chain(letter, through_c):
    source = "".join(f"def {letter}{n}(seconds):\n    return {letter}{n + 1}(seconds)\n"
                     for n in range(DEPTH - 1))
    names = {"clock": time.perf_counter}
    exec(compile(f"{source}def {letter}{DEPTH - 1}{INNERMOST}", f"<{letter}>", "exec"), names)
    if through_c:
        for n in range(1, DEPTH, 2):
            names[f"{letter}{n}"] = functools.partial(names[f"{letter}{n}"])
    return names[f"{letter}0"]


def print_turns(*_):
    os.write(1, b"%d %d\n" % (turns, time.monotonic_ns()))


def switch(a, b, seconds, spin_seconds):
    global turns
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(20):
            turns += a(spin_seconds)
            turns += b(spin_seconds)


def main(seconds, microseconds=100, way=""):
    chains = [make_chain(letter, way == "through-c") for letter in "ab"]
    signal.signal(signal.SIGUSR1, print_turns)
    print("ready", flush=True)
    switch(*chains, float(seconds), float(microseconds) / 1e6)


main(*sys.argv[1:])
