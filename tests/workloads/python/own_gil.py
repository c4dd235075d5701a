"""In a subinterpreter, threads fight over its own GIL, and then one waits for a lock."""

import sys

if sys.version_info >= (3, 13):
    import _interpreters as interpreters
else:
    import _xxsubinterpreters as interpreters

SOURCE = """
import os, sys, threading, time

def fight():
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        os.sched_yield()
        os.stat("/")

def give_up(lock):
    assert not lock.acquire(timeout=0.01)

sys.setswitchinterval(1e-6)
threads = [threading.Thread(target=fight) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
held = threading.Lock()
held.acquire()
give_up(held)
"""

interpreter = interpreters.create()
assert not interpreters.run_string(interpreter, SOURCE)
interpreters.destroy(interpreter)
