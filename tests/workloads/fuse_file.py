"""fuse_file.py FILE COMMAND...: mounts over FILE a FUSE file that can only be opened, and becomes
COMMAND. A child serves the mount until that ends. Run it in a mount namespace of its own."""

import ctypes
import errno
import os
import signal
import struct
import sys

GETATTR, OPEN, STATFS, INIT = 3, 14, 17, 26
PR_SET_PDEATHSIG = 1
ANSWERS = {
    INIT: struct.pack("<4I2HI", 7, 31, 0, 0, 0, 0, 4096).ljust(64, b"\0"),
    GETATTR: struct.pack("<16x6Q12x2I", 1, 4096, 8, 0, 0, 0, 0o100644, 1).ljust(104, b"\0"),
    OPEN: bytes(16),
    STATFS: bytes(80),
}

libc = ctypes.CDLL(None, use_errno=True)
device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=100644,user_id=0,group_id=0,allow_other"
if libc.mount(b"none", sys.argv[1].encode(), b"fuse", 0, options.encode()):
    raise OSError(ctypes.get_errno(), "cannot mount")
if os.fork():
    os.execvp(sys.argv[2], sys.argv[2:])
libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
while True:
    kind, number = struct.unpack_from("<4xIQ", os.read(device, 1 << 20))
    body = ANSWERS.get(kind, b"")
    os.write(device, struct.pack("<IiQ", 16 + len(body), 0 if body else -errno.ENOSYS, number)
             + body)
