"""Sleeps on empty SimpleQueues, whose module it loads from the given file, and twice on a lock."""

import importlib.machinery
import importlib.util
import sys
import threading

NAP = 0.01

loader = importlib.machinery.ExtensionFileLoader("_queue", sys.argv[1])
module = importlib.util.module_from_spec(importlib.util.spec_from_loader("_queue", loader))
loader.exec_module(module)


class Mailbox(module.SimpleQueue):
    pass


def get_nothing(get):
    try:
        get(timeout=NAP)
    except module.Empty:
        pass


def get_one(queue):
    queue.get()


def give_up_beside(queue, lock):
    """The queue's address is still on the native stack."""
    get_nothing(queue.get)
    assert not lock.acquire(timeout=NAP)


held = threading.Lock()
held.acquire()
for queue in module.SimpleQueue(), Mailbox():
    give_up_beside(queue, held)
    threading.Timer(NAP, queue.put, [1]).start()
    get_one(queue)
