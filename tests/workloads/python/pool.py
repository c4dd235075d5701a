"""Computes for 50 ms in each of two workers of a multiprocessing pool, started in the way given."""

import multiprocessing
import sys
from time import thread_time as clock


def keep(barrier):
    global both_have_a_task
    both_have_a_task = barrier


def task(seconds):
    both_have_a_task.wait()
    end = clock() + seconds
    while clock() < end:
        sum(range(100))


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with context.Pool(2, keep, [context.Barrier(2)]) as pool:
        pool.map(task, [0.05, 0.05])
