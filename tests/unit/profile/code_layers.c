/* Whose code a function is, by its name, source and module. */
#include "analysis/profile/libraries.h"
#include "tests/unit/suite.h"

#define RUST_LIBRARY "/rustc/59807616e/library/"

static const struct {
	enum code_layer layer;
	struct code_names names;
} cases[] = {
	{ LAYER_USER, { 0 } },
	{ LAYER_USER, { "Interpreter", .module = "[jit]" } },
	{ LAYER_USER, { "Builtins_InterpreterEntryTrampoline", .module = "node" } },
	{ LAYER_START, { "start_thread", .module = "libc.so.6" } },
	{ LAYER_PROFD, { "on_allocation", .module = "libmono-profiler-profd.so" } },
	{ LAYER_SYSTEM, { .module = "libc.so.6" } },
	{ LAYER_USER, { "mail_open", .module = "libc-client.so.2007e" } },
	{ LAYER_USER, { "crypto_lock", .module = "libmonocypher.so.4" } },
	{ LAYER_SYSTEM, { "operator new[]", .module = "app" } },
	{ LAYER_SYSTEM, { "___pthread_cond_wait", .module = "static" } },
	{ LAYER_USER, { "read", .module = "app", .file = "/src/disk.c" } },
	{ LAYER_SYSTEM,
	  { "read", .file = "/usr/include/x86_64-linux-gnu/bits/unistd.h", .is_inlined = true } },
	{ LAYER_USER, { "run", .file = "/usr/include/boost/asio.hpp", .is_inlined = true } },

	{ LAYER_STANDARD, { "_M_run", .file = "/usr/include/c++/12/bits/std_thread.h" } },
	{ LAYER_STANDARD,
	  { "operator()", .file = "/opt/include/c++/v1/thread", .is_inlined = true } },
	{ LAYER_USER, { "main", .file = "/usr/include/c++/12/bits/stl_vector.h" } },
	{ LAYER_USER, { "core::Cache::grow", .file = "/src/cache.cc" } },
	{ LAYER_USER, { "core::Cache::grow", "core::Cache::grow(int)", .module = "app" } },

	{ LAYER_STANDARD, { "core::ptr::drop_in_place<app::Sheet>", .module = "app" } },
	{ LAYER_STANDARD, { "hashbrown::raw::alloc::inner::do_alloc", .module = "app" } },
	{ LAYER_STANDARD, { "<u8 as alloc::vec::SpecFromElem>::from_elem", .module = "app" } },
	{ LAYER_STANDARD, { "<&mut [T] as core::fmt::Debug>::fmt", .module = "app" } },
	{ LAYER_STANDARD, { "<alloc::vec::Vec<app::Sheet>>::push", .module = "app" } },
	{ LAYER_STANDARD, { "from_elem<u8>", .file = RUST_LIBRARY "alloc/src/vec/mod.rs" } },
	{ LAYER_USER, { "app::fill", .file = RUST_LIBRARY "alloc/src/macros.rs" } },
	{ LAYER_USER, { "<app::Sheet as core::clone::Clone>::clone", .module = "app" } },
	{ LAYER_USER, { "<&mut app::Sheet as std::io::Write>::write", .module = "app" } },
	{ LAYER_USER, { "<alloc::vec::Vec<fn() -> u8> as app::Save>::save", .module = "app" } },
	{ LAYER_USER, { "<unknown>", .module = "app" } },

	{ LAYER_SYSTEM, { "runtime/internal/syscall.Syscall6", .file = "asm_linux_amd64.s" } },
	{ LAYER_SYSTEM, { "internal/runtime/syscall/linux.Syscall6", .file = "asm_amd64.s" } },
	{ LAYER_STANDARD, { "net/http.(*conn).serve", .file = "net/http/server.go" } },
	{ LAYER_STANDARD, { "slices.Grow[example.com/app.Row]", .file = "slices/slices.go" } },
	{ LAYER_STANDARD, { "golang.org/x/sys/unix.Poll", .file = "unix/syscall_linux.go" } },
	{ LAYER_STANDARD, { "main._Cfunc_CString", .file = "_cgo_gotypes.go" } },
	{ LAYER_USER, { "main.serve", .file = "/src/main.go" } },
	{ LAYER_USER, { "shop/internal/cart.Add", .file = "shop/internal/cart/cart.go" } },
	{ LAYER_USER, { "go.uber.org/zap.New", .file = "zap/logger.go" } },
	{ LAYER_USER, { "sync.part.0", .module = "app", .file = "/src/disk.c" } },

	{ LAYER_STANDARD, { "uv__io_poll", .module = "libuv.so.1.0.0" } },
	{ LAYER_RUNTIME, { "Parker::park", .module = "libjvm.so" } },
	{ LAYER_CLASS_LIBRARY, { .function = "java.util.concurrent.locks.LockSupport.park" } },
	{ LAYER_CLASS_LIBRARY, { "readFileSync", .file = "node:fs" } },
	{ LAYER_USER, { "sleep", .file = "/app/a.js" } },
	{ LAYER_RUNTIME, { .function = "(wrapper alloc) object:AllocSmall (intptr,intptr)" } },
	{ LAYER_CLASS_LIBRARY, { .function = "System.Collections.Generic.List`1.Add" } },

	{ LAYER_USER, { "<module>", .file = "/srv/app.py", .is_interpreted = true } },
	{ LAYER_USER, { "read", .file = "/srv/lib/python3_tools/a.py", .is_interpreted = true } },
	{ LAYER_USER, { "main", .file = "/usr/bin/tool", .is_interpreted = true } },
	{ LAYER_PACKAGE, { "<module>", .file = "/usr/bin/tool", .is_interpreted = true } },
	{ LAYER_PACKAGE,
	  { "get", .file = "/usr/lib/python3/dist-packages/a.py", .is_interpreted = true } },
	{ LAYER_CLASS_LIBRARY,
	  { "get", .file = "/opt/lib64/python3.13t/queue.py", .is_interpreted = true } },
	{ LAYER_CLASS_LIBRARY,
	  { "get", .file = "/opt/lib/python313.zip/queue.py", .is_interpreted = true } },
	{ LAYER_START, { "[garbage collection]", .is_interpreted = true } },
};

START_TEST(a_function_has_its_layer)
{
	ck_assert_msg(code_layer_of(cases[_i].names) == cases[_i].layer, "%s is in layer %d",
		      cases[_i].names.function, code_layer_of(cases[_i].names));
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_function_has_its_layer, 0, sizeof(cases) / sizeof(*cases));
}
