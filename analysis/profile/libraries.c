/* Goes by a function's name and source file first, since a standard library is often compiled into
 * the program, and then by its module. */
#include "analysis/profile/libraries.h"

#include <glib.h>
#include <string.h>

#include "analysis/profile/source_files.h"

/* Patterns with spaces between them. One that ends in a star matches as a prefix. */
struct rule {
	enum code_layer layer;
	const char *patterns;
};

static const struct rule function_rules[] = {
	{ LAYER_START, "_start __libc_start_* start_thread clone clone3 __clone __clone3" },
	{ LAYER_PROFD, "profd_raise_*" },
	{ LAYER_SYSTEM, "__libc_* mmap mmap64 sbrk" },
	/* Go's stubs, which are the same for every system call. */
	{ LAYER_SYSTEM, "internal/runtime/syscall* runtime/internal/syscall.* syscall.Syscall* "
			"syscall.RawSyscall*" },
	{ LAYER_STANDARD, "std::* __gnu_cxx::* __gthread_* __cxa_* __cxxabiv1::* __rust_* __rdl_* "
			  "__rg_* __rustc::* __rustc[* rust_panic rust_begin_unwind _cgo_* x_cgo_* "
			  "crosscall*" },
	{ LAYER_RUNTIME, "(wrapper* (trampoline)* IL_STUB_* StubRoutines* Builtin:* "
			 "BytecodeHandler:*" },
	{ LAYER_CLASS_LIBRARY, "System.* Interop.* Interop+* Interop/* string:* object:* java.* "
			       "jdk.* sun.*" },
};

static const struct rule module_rules[] = {
	{ LAYER_PROFD, "libprofd-* libmono-profiler-profd*" },
	{ LAYER_SYSTEM, "libc.so* libc-2.* libpthread.so* libpthread-2.* libm.so* libdl.so* "
			"librt.so* ld-linux* ld-2.* ld-musl* [vdso] libgcc_s.so* libgomp.so* "
			"libjemalloc.so* libtcmalloc* libmimalloc*" },
	{ LAYER_STANDARD, "libstdc++.so* libc++.so* libc++abi.so* libstd-* libgo.so*" },
	/* Some builds of Node.js hold this, and some load it. */
	{ LAYER_STANDARD, "libuv.so*" },
	{ LAYER_RUNTIME, "mono-sgen libmonosgen* libmono-* libcoreclr.so libclrjit.so libSystem.* "
			 "libhostfxr.so libhostpolicy.so dotnet libjvm.so libjava.so libjli.so "
			 "libnio.so libnet.so java node libnode.so*" },
	{ LAYER_CLASS_LIBRARY, "mscorlib.dll* System.*" },
};

/* With the functions that they, or a constructor, reach by a tail call. */
static const char allocator_entries[] =
	"malloc calloc realloc posix_memalign aligned_alloc memalign mallocx rallocx "
	"malloc_default "
	"je_malloc* je_calloc je_realloc je_rallocx je_posix_memalign je_aligned_alloc _rjem_* "
	"tc_malloc* tc_calloc tc_realloc tc_new tc_new_* tc_newarray* tc_memalign "
	"tc_posix_memalign "
	"tcmalloc::* mi_malloc* mi_calloc* mi_zalloc* mi_realloc* mi_heap_malloc* _mi_heap_* "
	"_mi_malloc_generic malloc_init_hard*";

/* Each frame of these stands for a function that has no name, and may be the user's. */
static const char interpreters[] =
	"Interpreter Builtin:InterpreterEntryTrampoline* Builtins_InterpreterEntryTrampoline*";

/* Where a static program waits in its C library. Each may have underscores in front. */
static const char c_library_waits[] =
	"read readv pread64 write writev pwrite64 open open64 openat openat64 fsync fdatasync "
	"flock "
	"fcntl fcntl64 ioctl accept accept4 connect recv recvfrom recvmsg send sendto sendmsg poll "
	"ppoll select pselect epoll_wait epoll_pwait sleep usleep nanosleep clock_nanosleep pause "
	"wait wait4 waitpid waitid sigwait sigtimedwait sigsuspend syscall syscall_c* cp_end "
	"internal_syscall_cancel timedwait* futex_abstimed_wait* lll_lock_wait* pthread_cond_* "
	"pthread_mutex_* pthread_rwlock_* pthread_barrier_wait pthread_join pthread_clockjoin_ex "
	"pthread_timedjoin_np sem_wait sem_timedwait new_sem_wait* do_futex_wait* IO_* uflow "
	"underflow fread fgets getc getchar getline getdelim";

static const char jvm_libraries[] =
	"java.* javax.* jdk.* sun.* com.sun.crypto.* com.sun.jmx.* com.sun.net.* com.sun.org.* "
	"com.sun.proxy.* kotlin.* kotlinx.* scala.* clojure.* groovy.*";

static const char rust_crates[] = "std::* core::* alloc::* hashbrown::* panic_unwind::*";

/* The first part of each import path. Go's tools take such a path for no other module's. */
static const char go_packages[] =
	"archive bufio bytes cmp compress container context crypto database debug embed encoding "
	"errors expvar flag fmt go hash html image index internal io iter log maps math mime net "
	"os path plugin reflect regexp runtime slices sort strconv strings structs sync syscall "
	"testing text time unicode unique unsafe vendor weak";

/* Whether the first @length bytes of @text match. */
static bool matches_part(const char *patterns, const char *text, size_t length)
{
	for (const char *pattern = patterns; *pattern;) {
		size_t size = strcspn(pattern, " ");
		bool is_prefix = pattern[size - 1] == '*';
		if ((is_prefix ? length >= size - 1 : length == size) &&
		    memcmp(pattern, text, size - is_prefix) == 0)
			return true;
		pattern += size + (pattern[size] == ' ');
	}
	return false;
}

static bool matches(const char *patterns, const char *text)
{
	/* Longer than any pattern. */
	return matches_part(patterns, text, strnlen(text, 64));
}

static enum code_layer look_up(const struct rule *rules, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (matches(rules[i].patterns, text))
			return rules[i].layer;
	return LAYER_USER;
}

static bool is_go_library(const struct code_names *names)
{
	const char *function = names->function;
	/* The assembler's functions may have no package. */
	if (!strchr(function, '.'))
		return strstr(names->file, "runtime/") || strstr(names->file, "internal/");
	size_t length = strcspn(function, "./");
	/* In "go.uber.org/zap.New", the first dot is a domain's. */
	size_t path_length = strcspn(function, "[(");
	bool has_domain = function[length] == '.' && memchr(function, '/', path_length);
	return (!has_domain && matches_part(go_packages, function, length)) ||
	       g_str_has_prefix(function, "golang.org/x/sys/") || strstr(function, "._Cfunc_") ||
	       strstr(function, "._cgo_");
}

/* Of a type or a trait. One without a path is built in, or a type parameter. */
static bool is_rust_library_item(const char *item)
{
	item += strspn(item, "<&*[(");
	size_t word = strcspn(item, " ");
	if (item[word] && matches_part("mut const dyn", item, word))
		item += word + 1;
	return matches(rust_crates, item) || item[strcspn(item, ":<> ")] != ':';
}

/* "<TYPE as TRAIT>::method" is the user's if either of the two is. */
static bool is_rust_library_name(const char *function)
{
	if (*function != '<' || !strstr(function, ">::"))
		return matches(rust_crates, function);
	int depth = 0;
	for (const char *at = function; *at && (depth || at == function); at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-');
		if (depth == 1 && g_str_has_prefix(at, " as ") &&
		    !is_rust_library_item(at + strlen(" as ")))
			return false;
	}
	return is_rust_library_item(function);
}

/* A macro's lines may stand in the function that uses it. */
static bool is_rust_library_file(const char *file)
{
	return (strstr(file, "library/std/src/") || strstr(file, "library/core/src/") ||
		strstr(file, "library/alloc/src/") || g_str_has_prefix(file, "/rust/deps/")) &&
	       !strstr(file, "/macros");
}

/* C++ may have a namespace "core" too. Its signatures go on with parameters. */
static bool may_be_rust(const struct code_names *names)
{
	if (*names->file)
		return g_str_has_suffix(names->file, ".rs");
	return !g_str_has_prefix(names->signature, names->function) ||
	       names->signature[strlen(names->function)] != '(';
}

/* Where nothing tells of inlining, the user's function may have a header's line. */
static enum code_layer layer_of_header(const struct code_names *names)
{
	if (!names->is_inlined && *names->function != '_')
		return LAYER_USER;
	if (strstr(names->file, "/include/c++/") || strstr(names->file, "-linux-gnu/c++/"))
		return LAYER_STANDARD;
	const char *header = strstr(names->file, "/usr/include/");
	header = header ? header + strlen("/usr/include") : NULL;
	return header && (!strchr(header + 1, '/') || strstr(header, "/bits/")) ? LAYER_SYSTEM
										: LAYER_USER;
}

static enum code_layer layer_of_source(const struct code_names *names)
{
	if (g_str_has_suffix(names->file, ".go") || g_str_has_suffix(names->file, ".s"))
		return is_go_library(names) ? LAYER_STANDARD : LAYER_USER;
	if (g_str_has_prefix(names->file, "node:"))
		return LAYER_CLASS_LIBRARY;
	if (!*names->file && *names->module &&
	    matches(c_library_waits, names->function + strspn(names->function, "_")))
		return LAYER_SYSTEM;
	if (may_be_rust(names) &&
	    (is_rust_library_name(names->function) || is_rust_library_file(names->file)))
		return LAYER_STANDARD;
	return layer_of_header(names);
}

static enum code_layer layer_of_interpreted(const struct code_names *names)
{
	/* A marker, such as that of a garbage collection, has its name in brackets. */
	if (names->is_stub || (!*names->file && (!*names->function || *names->function == '[')))
		return LAYER_START;
	/* The JVM's go-between for a lambda is named after the class that has made it. */
	if (matches(jvm_libraries, names->function) || strstr(names->function, "$$Lambda"))
		return LAYER_CLASS_LIBRARY;
	enum source_origin origin = source_origin_of(names->file);
	if (origin != SOURCE_OWN)
		return origin == SOURCE_PACKAGE ? LAYER_PACKAGE : LAYER_CLASS_LIBRARY;
	/* Generated code, as of a dataclass, or a package's command, such as bin/gunicorn. */
	bool is_command = g_str_equal(names->function, "<module>") &&
			  matches("bin/* sbin/*", end_of_path(names->file, 1));
	return is_command || g_str_equal(names->file, "<string>") ? LAYER_PACKAGE : LAYER_USER;
}

bool code_enters_allocator(const char *function)
{
	return function &&
	       (g_str_has_prefix(function, "operator new") || matches(allocator_entries, function));
}

enum code_layer code_layer_of(struct code_names names)
{
	names = (struct code_names){ names.function ?: "", names.signature ?: "",
				     names.module ?: "",   names.file ?: "",
				     names.is_inlined,	   names.is_interpreted,
				     names.is_stub };
	if (names.is_interpreted)
		return layer_of_interpreted(&names);
	if (matches(interpreters, names.function))
		return LAYER_USER;
	enum code_layer by_name =
		code_enters_allocator(names.function)
			? LAYER_SYSTEM
			: look_up(function_rules, G_N_ELEMENTS(function_rules), names.function);
	enum code_layer by_module = look_up(module_rules, G_N_ELEMENTS(module_rules), names.module);
	enum code_layer layer = by_name == LAYER_USER ? layer_of_source(&names) : by_name;
	return MIN(layer, by_module);
}

struct blame blame_of_frame(enum code_layer layer, bool is_interpreted, const char *path,
			    bool holds_runtime)
{
	/* Extension modules, and the libraries that they load, are all in such a folder. */
	bool is_installed = holds_runtime || *path != '/' || strstr(path, "/lib/") ||
			    strstr(path, "/lib64/") || strstr(path, "/node_modules/");
	return (struct blame){ layer, is_interpreted && layer != LAYER_START,
			       is_installed && !is_interpreted };
}

bool blame_follow(struct blame *stack, struct blame frame)
{
	/* The program that holds an interpreter only serves what that runs. */
	if (frame.is_interpreted && !stack->is_interpreted)
		*stack = (struct blame){ .is_interpreted = true };
	if (frame.layer < stack->layer || frame.layer == LAYER_PROFD ||
	    (stack->is_interpreted && frame.is_installed))
		return false;
	stack->layer = frame.layer;
	return true;
}
