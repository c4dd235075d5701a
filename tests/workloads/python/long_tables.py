"""Runs ten functions that differ only near the end of a long line table, each freed before the next
is made. Each has as many plain lines as the argument says, and prints when it starts and on which
line it spins."""

import gc
import sys
import time

PLAIN_LINES = int(sys.argv[1])
FIRST_LOOP = PLAIN_LINES + 5


def run(number):
    names = {"clock": time.process_time}
    source = "def function(end):\n" + " a = end\n" * PLAIN_LINES + "\n" * (3 + number)
    exec(compile(source + " while clock() < end: pass", "<generated>", "exec"), names)
    print(time.monotonic_ns(), FIRST_LOOP + number)
    names["function"](time.process_time() + 0.015)
    names.clear()


for number in range(10):
    run(number)
    gc.collect()
