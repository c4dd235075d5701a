"""garbage.py CASE SECONDS: keeps the garbage collector at work."""

import gc
import sys
import threading
import time
import weakref

SECONDS = float(sys.argv[2])


class Node:
    def __init__(self):
        self.itself = self


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(300))


def allocate():
    return [Node() for _ in range(20000)]


def ask():
    gc.collect()


def timed():
    """Prints the CPU time from each collection's start to its stop, and that of all."""
    collecting = 0

    def clock(phase, _):
        nonlocal collecting
        collecting += time.thread_time() * (1 if phase == "stop" else -1)

    gc.callbacks.append(clock)
    start = time.thread_time()
    while time.thread_time() < start + SECONDS:
        for _ in range(5):
            allocate()
        ask()
        spin(0.005)
    gc.callbacks.clear()
    print(collecting, time.thread_time() - start)


class Finalized(Node):
    def __del__(self):
        spin(SECONDS)


class Plain:
    def __del__(self):
        spin(SECONDS)


def on_death(_):
    spin(SECONDS)


def finalizers():
    gc.disable()
    Finalized()
    reference = weakref.ref(Node(), on_death)
    ask()
    assert not reference()
    Plain()


def bystander(begun, done):
    begun.acquire()
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        # The collector's entry calls helpers that also serve exceptions and deallocation.
        try:
            int(str([[], {}]))
        except ValueError:
            pass
    done.release()


class Waiting(Node):
    def __del__(self):
        self.begun.release()
        self.done.acquire()


def two_threads():
    """Another thread runs while a finalizer waits."""
    gc.disable()
    node = Waiting()
    node.begun, node.done = threading.Lock(), threading.Lock()
    node.begun.acquire()
    node.done.acquire()
    threading.Thread(target=bystander, args=(node.begun, node.done)).start()
    del node
    ask()


globals()[sys.argv[1]]()
