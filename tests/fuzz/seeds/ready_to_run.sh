#!/bin/bash
# Writes a small assembly with one section and three functions into the folder $1.
python3 - "$1/assembly" <<'END'
import struct
import sys

header = struct.pack("<60xI4s2xH12xH2xH134xII", 64, b"PE", 1, 144, 0x20B, 0x1100, 36)
section = struct.pack("<8x4xIII16x", 0x1000, 0x200, 0x200)
table = struct.pack("<9I", 0x1000, 0x1025, 0, 0x1025, 0x1040, 0, 0x1040, 0x10F0, 0)
open(sys.argv[1], "wb").write((header + section).ljust(0x300, b"\0") + table)
END
