"""After a line of input, a thread that is older than that leaks, and then waits for a lock."""

import sys
import threading

kept = []
held = threading.Lock()


def leak():
    kept.append(bytearray(2 << 20))


def waits():
    held.acquire(timeout=0.01)


def serve():
    print("ready", flush=True)
    sys.stdin.readline()
    leak()
    waits()
    print("done", flush=True)
    sys.stdin.readline()


held.acquire()
threading.Thread(target=serve).start()
