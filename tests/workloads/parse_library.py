"""Parses, compiles and compresses Python's own library for the CPU seconds given."""

import ast
import itertools
import sys
import time
import zlib
from pathlib import Path


def parse_file(path):
    return ast.parse(path.read_bytes())


def compile_tree(tree, path):
    return compile(tree, path, "exec")


def compress_tree(tree):
    return zlib.compress(ast.dump(tree).encode())


def main(seconds):
    for path in itertools.cycle(sorted(Path(ast.__file__).parent.glob("*.py"))):
        tree = parse_file(path)
        compile_tree(tree, path)
        compress_tree(tree)
        if time.process_time() >= seconds:
            break


main(float(sys.argv[1]))
