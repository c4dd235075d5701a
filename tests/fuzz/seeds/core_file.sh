#!/bin/bash
# Writes a small core with each kind of note and mapping into the folder $1.
python3 - "$1/core" <<'END'
import struct
import sys


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def note(kind, value, name=b"CORE\0"):
    def padded(text):
        return text + bytes(-len(text) % 4)
    return struct.pack("<III", len(name), len(value), kind) + padded(name) + padded(value)


def elf(kind, segments):
    return struct.pack("<7s9xHHIQQQIHHHHHH", b"\x7fELF\2\1\1", kind, 62, 1, 0, 64, 0, 0, 64, 56,
                       len(segments), 0, 0, 0) + b"".join(
        struct.pack("<IIQQQQQQ", kind, flags, offset, address, 0, saved, size, 4)
        for kind, flags, offset, address, saved, size in segments)


def thread(tid, ip):
    registers = [0] * 27
    registers[4], registers[16], registers[19] = 0x7000, ip, 0x7000
    return note(1, struct.pack("<12xh18xI76x", 11, tid) + words(*registers) + bytes(8))


build_id = note(3, b"12345678", b"GNU\0") + note(4, b"a/b", b"Go\0\0")
program = elf(3, [(1, 4, 0, 0, 256, 256), (1, 5, 0x1000, 0x1000, 256, 256),
                  (4, 4, 232, 232, len(build_id), len(build_id))]) + build_id
vector = words(33, 0x5000, 25, 0x7070, 0, 0)
stack = words(0x7010, 0x4002, 0, 0x2004, 1, 0x7080, 0, 0) + vector + bytes(16) + b"seed\0"
notes = (thread(7, 0x4001) + note(0x53494749, struct.pack("<iii116x", 11, 0, 1))
         + note(3, struct.pack("<24xI12x16s80s", 7, b"seed", b"seed ")) + note(6, vector)
         + note(0x46494c45, words(2, 4096, 0x1000, 0x2000, 0, 0x2000, 0x3000, 1)
                + b"/nonexistent/seed\0" * 2) + thread(8, 0x5010))
parts = [(4, 0, 0, notes), (1, 4, 0x1000, program), (1, 7, 0x4000, b"\x55\x48\x89\xe5\xc3"),
         (1, 5, 0x5000, program), (1, 6, 0x7000, stack)]
segments, offset = [], 64 + 56 * len(parts)
for kind, flags, address, content in parts:
    segments.append((kind, flags, offset, address, len(content), 0x1000))
    offset += len(content)
open(sys.argv[1], "wb").write(elf(4, segments) + b"".join(part[3] for part in parts))
END
