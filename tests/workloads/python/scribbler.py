"""Damages one word of the interpreter's memory after another, and spins while it is damaged.

Usage: scribbler.py FOLDER_OF_THE_EXTENSION CPU_SECONDS_FOR_EACH

The true stack is always <module>, main, outer, middle, inner. It ends with a line of JSON for each
damage: [start in ns, description]. The last is harmless. Fields are found by their values, so this
knows no version's layout.
"""

import ctypes
import json
import random
import sys
from time import monotonic_ns

sys.path.append(sys.argv[1])
import extension  # noqa: E402

TAG_BITS = 3
UNMAPPED = 0x1000
used_code = []
chance = random.Random(1)
NOISE = ctypes.create_string_buffer(chance.randbytes(4096))
ONES = ctypes.create_string_buffer(b"\xff" * 4096)
ZEROS = ctypes.create_string_buffer(4096)
# Neither code nor text, though full of pointers to text.
DECOY = ("invented",) * 64
BAD_POINTERS = {"null": 0, "unmapped": UNMAPPED, "all ones": 2**64 - 1, "a tuple": id(DECOY),
                "noise": ctypes.addressof(NOISE), "ones": ctypes.addressof(ONES),
                "zeros": ctypes.addressof(ZEROS)}
ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
THREAD_STATE = ctypes.pythonapi.PyThreadState_Get()


def word_at(address):
    return ctypes.c_size_t.from_address(address).value


def field(structure, value):
    """The address of the structure's first word with this value."""
    return next(address for address in range(structure, structure + 256, 8)
                if word_at(address) & ~TAG_BITS == value)


def address_of(frame):
    """From 3.11 the frame object's second field points to the interpreter's own frame."""
    if sys.version_info < (3, 11):
        return id(frame)
    return word_at(id(frame) + object.__basicsize__ + 8)


def damages(frame):
    """Descriptions, addresses and words, mostly in the caller of `frame`, which runs middle()."""
    innermost, own, caller = map(address_of, (frame, frame.f_back, frame.f_back.f_back))
    code = frame.f_back.f_code
    name = getattr(code, "co_qualname", code.co_name)
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    pointers = {"caller": field(own, caller), "code": field(own, id(code)),
                "file": field(id(code), id(code.co_filename)),
                "name": field(id(code), id(code.co_name)) + 8 * hasattr(code, "co_qualname"),
                "line table": field(id(code), id(table))}
    yield "a frame is its own caller", pointers["caller"], own
    yield "a frame's caller is its callee", pointers["caller"], innermost
    yield "the outer frames are a loop", field(caller, address_of(frame.f_back.f_back.f_back)), own
    for what, address in pointers.items():
        for bad, word in BAD_POINTERS.items():
            yield f"{what} points to {bad}", address, word
    for what, value in ("name", name), ("line table", table):
        for length in 2**40, 2**64 - 1:
            yield f"{what} has length {length}", id(value) + object.__basicsize__, length
    for offset in range(0, 96, 8):
        yield f"noise at {offset} in the frame", own + offset, chance.getrandbits(64)
        yield f"a tuple at {offset} in the thread state", THREAD_STATE + offset, id(DECOY)
    for offset in 0, 8:
        yield f"the thread state links to itself at {offset}", THREAD_STATE + offset, THREAD_STATE
    yield "nothing", ctypes.addressof(ZEROS), 0


def inner(number, log):
    all_damages = list(damages(sys._getframe()))
    description, address, word = all_damages[number]
    log.append(json.dumps([monotonic_ns(), description]))
    extension.overwrite(address, word, float(sys.argv[2]))
    return number + 1 < len(all_damages)


def middle(number, log):
    return inner(number, log)


def outer(number, log):
    # A code object at a new address, so that the profiler has to read it while it is damaged.
    used_code.append(middle.__code__)
    middle.__code__ = middle.__code__.replace()
    return middle(number, log)


def main():
    log = []
    while outer(len(log), log):
        pass
    print("\n".join(log))


main()
