#!/bin/bash
# Writes the header of a line table with one folder and one file into the folder $1.
python3 - "$1/table" <<'END'
import struct
import sys

folders = b"\x01\x01\x08\x01/src\0"
files = b"\x03\x01\x08\x02\x0f\x05\x1e\x01a.c\0\0" + b"\x01".ljust(16, b"\0")
header = struct.pack("<H11xB12x", 5, 13) + folders + files
open(sys.argv[1], "wb").write(struct.pack("<I", len(header)) + header)
END
