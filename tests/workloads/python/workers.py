"""Forks four workers on a line of input. Each computes for 30 ms, in `even` or `odd` by its pid."""

import os
from time import thread_time as clock


def even(end):
    while clock() < end:
        sum(range(100))


def odd(end):
    while clock() < end:
        sum(range(100))


def start_worker():
    if os.fork() == 0:
        (odd if os.getpid() % 2 else even)(clock() + 0.03)
        os._exit(0)


def main():
    print("ready", flush=True)
    input()
    for _ in range(4):
        start_worker()
    for _ in range(4):
        os.wait()


main()
