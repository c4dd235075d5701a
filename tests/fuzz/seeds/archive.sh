#!/bin/bash
# Writes a zip header and a tiny ELF file behind it into the folder $1.
python3 - "$1/zip" <<'END'
import struct
import sys

entry = struct.pack("<4s22xHH", b"PK\3\4", 4, 2) + b"a.so\0\0"
header = struct.pack("<4s28xQQ8xH2xH2x", b"\x7fELF", 64, 120, 1, 1)
segment = struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, 120, 120, 4096)
open(sys.argv[1], "wb").write(bytes([len(entry)]) + entry + header + segment + bytes(64))
END
