#!/bin/bash
# Writes a small stream with each kind of event that profd reads into the folder $1.
python3 - "$1/stream" <<'END'
import struct
import sys

def text(*words):
    return "".join(word + "\0" for word in words).encode("utf-16-le")

def block(stream, name, events):
    body = struct.pack("<HH16x", 20, 1)
    body += b"".join(bytes([129, kind, 5, len(event)]) + event for kind, event in events)
    stream += struct.pack("<BBBIII", 5, 5, 1, 2, 2, len(name)) + name + b"\6"
    stream += struct.pack("<I", len(body))
    return stream + bytes(-len(stream) % 4) + body + b"\6"

runtime = "Microsoft-Windows-DotNETRuntime"
kinds = [(runtime, 143), (runtime, 159)] + [(runtime + "Rundown", id) for id in (148, 144, 146)]
method = struct.pack("<QQQIII", 1, 2, 0x1000, 32, 0, 8) + text("A.B`1[C]", "D", "void ()")
entry = bytes(8) + text("A", "E", "") + struct.pack("<QH", 0x2000, 0)
stream = block(b"Nettrace\x14\0\0\0!FastSerialization.1", b"MetadataBlock", [
    (0, struct.pack("<I", number) + text(provider) + struct.pack("<I", id))
    for number, (provider, id) in enumerate(kinds, 1)])
stream = block(stream, b"EventBlock", [(1, method), (2, entry), (3, b""), (4, method), (5, b"")])
open(sys.argv[1], "wb").write(stream + b"\1")
END
