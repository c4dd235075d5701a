"""Parses as many files of Python's library as given, and prints the CPU nanoseconds for each."""

import ast
import os
import sys
import time
from pathlib import Path

sources = [path.read_bytes() for path in sorted(Path(ast.__file__).parent.glob("*.py"))]
count = int(sys.argv[1])
if "AWAITS_CUE" in os.environ:
    input("ready\n")
start = time.process_time_ns()
for source in sources[:count]:
    ast.dump(ast.parse(source))
print((time.process_time_ns() - start) / count)
