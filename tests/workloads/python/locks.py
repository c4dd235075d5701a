"""Waits for locks, and prints the most nanoseconds that each wait can have taken.
It also sleeps in every other way that Python builds from its locks, and fights over the GIL."""

import gc
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

NAP = 0.03


def take(lock):
    with lock:  # Waits here.
        pass


def take_reentrant(lock):
    lock.acquire()


def give_up(lock):
    assert not lock.acquire(timeout=NAP)


def contend(waiter, lock):
    def timed():
        start = time.monotonic_ns()
        waiter(lock)
        print(waiter.__name__, time.monotonic_ns() - start)

    thread = threading.Thread(target=timed)
    with lock:
        thread.start()
        while waiter is not give_up and not is_asleep_in(thread, waiter):
            time.sleep(0.001)
        thread.join(None if waiter is give_up else NAP)
    thread.join()


def is_asleep_in(thread, function):
    """It can have given up the GIL there only to wait. A wait for the GIL ends within a nap."""
    for _ in range(3):
        time.sleep(0.002)
        with open(f"/proc/self/task/{thread.native_id}/stat") as status:
            if (sys._current_frames()[thread.ident].f_code is not function.__code__
                    or status.read().rpartition(") ")[2][0] != "S"):
                return False
    return True


def only_sleeps():
    threading.Event().wait(0.005)
    for kind in queue.Queue, queue.SimpleQueue:
        try:
            kind().get(timeout=0.005)
        except queue.Empty:
            pass
    with ThreadPoolExecutor(1) as pool:
        pool.submit(time.sleep, 0.005).result()
        time.sleep(0.005)


def naps():
    for _ in range(20):
        time.sleep(0.001)


def stop_the_world():
    thread = threading.Thread(target=naps)
    thread.start()
    while thread.is_alive():
        gc.collect()
        time.sleep(0.001)


def spin():
    end = time.monotonic() + 0.05
    while time.monotonic() < end:
        pass


contend(take, threading.Lock())
contend(take_reentrant, threading.RLock())
contend(give_up, threading.Lock())
only_sleeps()
stop_the_world()
sys.setswitchinterval(1e-6)
spinners = [threading.Thread(target=spin) for _ in range(4)]
for spinner in spinners:
    spinner.start()
for spinner in spinners:
    spinner.join()
