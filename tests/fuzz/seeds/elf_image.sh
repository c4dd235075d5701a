#!/bin/bash
# elf_image.sh FOLDER: builds small programs there, with every kind of table that profd reads.
set -euo pipefail
sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT
workloads=$(realpath "$(dirname "$0")/../../workloads")
cd "$1"

cat >"$sources/code.cc" <<'END'
extern "C" int outside(char *);
volatile int sink;
namespace shape {
template <class T> struct box {
	static inline __attribute__((always_inline)) void inner(T n) { while (n--) sink += n; }
	__attribute__((noinline)) int aligned(T n) {
		alignas(64) char text[64];
		inner(n);
		return outside(text) + outside((char *)__builtin_alloca(n));
	}
};
}
static inline int local(const long &n) { return [&] { return outside((char *)n); }(); }
int same(long n) { return local(n) + 1; }
int twin(long n) { return local(n) + 1; }
int work(long n) { return __builtin_expect(n, 1) ? shape::box<long>().aligned(n) + 1 : outside(0); }
END
small=(-O2 -fPIC -shared -nostdlib "-Wl,-z,noseparate-code,-z,norelro,--build-id" "$sources/code.cc")
gcc -gdwarf-5 "${small[@]}" -o dwarf5
clang -gdwarf-4 -fno-exceptions -fno-asynchronous-unwind-tables "${small[@]}" -o debug_frame
for method in zlib zlib-gnu zstd; do
	objcopy --compress-debug-sections=$method debug_frame $method
done
objcopy --strip-all --add-gnu-debuglink=dwarf5 dwarf5 stripped
gcc -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all "${small[@]}" -o folded
objcopy --only-keep-debug debug_frame "$sources/mini"
objcopy --strip-debug "$sources/mini"
xz "$sources/mini"
objcopy --strip-all --add-section .gnu_debugdata="$sources/mini.xz" debug_frame mini_debug_info

cat >"$sources/python.c" <<'END'
unsigned long _PyRuntime[128] = { COOKIE, 0x030f00f0 }, Py_Version = 0x030b00f0;
unsigned long PyCode_Type[8] = { [4] = 184 };
extern int outside(int) __attribute__((cold));
static __attribute__((noinline)) int collect(int n) { asm(".skip 800, 0x90"); return outside(n) + 1; }
static __attribute__((noinline)) int wrap(int n) { return collect(n) + 1; }
int PyGC_Collect(int n) { return wrap(n) + 1; }
int _PyEval_EvalFrameDefault(int n) { return PyGC_Collect(n) ? outside(n) + 1 : n; }
END
for cookie in 0 0x7970677562656478; do
	gcc -DCOOKIE=$cookie "${small[@]:0:5}" "$sources/python.c" -o python$cookie
done

# The fuzzer takes each input for its own package too.
for version in 4 5; do
	(cd "$sources" && clang -gdwarf-$version -gsplit-dwarf "${small[@]}" -o split)
	llvm-dwp "$sources"/*.dwo -o "$sources/package"
	cp "$sources/split" package$version
	for name in $(readelf -SW "$sources/package" | grep -o '[.]debug_[a-z_.]*'); do
		objcopy --dump-section "$name=$sources/section" "$sources/package"
		objcopy --add-section "$name=$sources/section" package$version
	done
done

echo 'package main; func main() {}' >"$sources/main.go"
GOCACHE=$sources/cache go build -ldflags='-s -w' -o go "$sources/main.go"
for release in 12 13 16 17; do
	gcc -DRELEASE=$release -nostdlib -static -s -Wl,-z,noseparate-code "$workloads/go_old_table.S" \
		-o go1.$release
done
