"""convoy.py computes|sleeps: as convoy.c, with the GIL for the lock."""

import ctypes
import hashlib
import sys
import threading
import time

SLEEPS = sys.argv[1] == "sleeps"
# A function that is called through PyDLL keeps the GIL.
LIBC = ctypes.PyDLL(None)


def work_with_lock():
    if SLEEPS:
        LIBC.usleep(300_000)
    else:
        sum(range(15_000_000))


def work_without_lock():
    if SLEEPS:
        time.sleep(1000)
    else:
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2_000_000_000)


def wait_for_lock():
    while True:
        time.sleep(0.001)


def holder():
    while True:
        work_with_lock()
        print("round", flush=True)


for target in (wait_for_lock, wait_for_lock, wait_for_lock, work_without_lock, holder):
    threading.Thread(target=target, daemon=True).start()
sys.stdout.write("ready\n")
sys.stdout.flush()
sys.stdin.readline()
