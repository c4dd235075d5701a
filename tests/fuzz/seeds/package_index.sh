#!/bin/bash
# package_index.sh FOLDER: writes a real index of each version there, behind its unit's id.
set -euo pipefail
sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT
cd "$sources"

echo 'int work(int n) { return n; }' >code.c
for version in 4 5; do
	clang -c -gdwarf-$version -gsplit-dwarf code.c
	llvm-dwp code.dwo -o code.dwp
	objcopy --dump-section .debug_cu_index=index code.dwp
	# The table has two slots. The one that is not zero holds the id.
	for offset in 16 24; do
		dd if=index bs=1 skip=$offset count=8 status=none | cat - index >"$1/$version-$offset"
	done
done
