"""Runs ten functions that differ only near the end of a long line table, each freed before the next
is made. Each spins on line FIRST_LOOP + its number, and has run from the time that is printed."""

import gc
import time

FIRST_LOOP = 205


def run(number):
    names = {"clock": time.process_time}
    source = "def function(end):\n" + " a = end\n" * 200 + "\n" * (3 + number)
    exec(compile(source + " while clock() < end: pass", "<generated>", "exec"), names)
    print(time.monotonic_ns(), FIRST_LOOP + number)
    names["function"](time.process_time() + 0.015)
    names.clear()


for number in range(10):
    run(number)
    gc.collect()
