"""Allocates blocks of known sizes. Usage: allocations.py SCENE [ARGUMENT]"""

import os
import sys

MIB = 1 << 20
kept = []


def seventy():
    bytearray(7000)


def thirty():
    bytearray(2000)
    bytearray(1000)


def leak():
    kept.append(bytearray(2 * MIB))


def leak_small_objects():
    for _ in range(100_000):
        kept.append(bytes(300))


def shares():
    for _ in range(20_000):
        seventy()
        thirty()
    for _ in range(5):
        leak()
    # Python would free what is kept.
    os._exit(0)


def small_objects():
    leak_small_objects()
    os._exit(0)


def block():
    bytearray(2 * MIB)


def in_child():
    block()


def forks():
    """Parent and children run the same function, and each is gone within milliseconds."""
    block()
    for _ in range(5):
        if not os.fork():
            in_child()
            os._exit(0)
        os.wait()


def generated(count):
    """Each function allocates a size of its own, and is freed. Long names fill profd's store."""
    for number in range(int(count)):
        names = {}
        exec(compile(f"def made_{number}():{chr(10) * (1 + number % 7)} bytes({2 * MIB + number})",
                     f"<{number} {'x' * 900}>", "exec"), names)
        names.pop(f"made_{number}")()
        if number % 4500 == 0:
            block()


def long_function():
    names = {}
    exec("def long(x=0):\n" + " x += 1\n" * 5000 + f" bytearray({2 * MIB})", names)
    names["long"]()


def deep(depth):
    return deep(int(depth) - 1) if int(depth) else block()


def after_a_flood():
    block()


def flood():
    """Fills the ring while nobody reads, so that the first event of a function is lost."""
    import select

    print("ready", flush=True)
    sys.stdin.readline()
    for _ in range(1000):
        block()
    after_a_flood()
    print("flooded", flush=True)
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        after_a_flood()


def on_cue():
    print("ready", flush=True)
    for number, _ in enumerate(sys.stdin):
        block()
        print("done", number, flush=True)


def threads():
    """Short threads allocate with the GIL and without, and the last do so while Python ends."""
    import threading
    import zlib

    def with_gil():
        block()

    def without_gil():
        zlib.compress(b"")

    def both():
        with_gil()
        without_gil()

    def endless(has_begun):
        while True:
            without_gil()
            has_begun.set()

    for _ in range(10):
        crowd = [threading.Thread(target=both) for _ in range(10)]
        for thread in crowd:
            thread.start()
        for thread in crowd:
            thread.join()
    for _ in range(4):
        has_begun = threading.Event()
        threading.Thread(target=endless, args=[has_begun], daemon=True).start()
        has_begun.wait()


def sandboxed(call):
    """Installs, past the preload library's place in the loader's list, a filter that kills for the
    call with this number."""
    import ctypes
    import struct

    load_number, jump_if_equal, give, allow, kill = 0x20, 0x15, 0x06, 0x7FFF0000, 0x80000000
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in [
        (load_number, 0, 0, 0), (jump_if_equal, 0, 1, int(call)), (give, 0, 0, kill),
        (give, 0, 0, allow)]))
    prctl = ctypes.CDLL("libc.so.6").prctl
    no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, filter_mode, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0) == 0
    block()


globals()[sys.argv[1]](*sys.argv[2:])
