/* Names in files that the tests compile, against llvm-symbolizer, nm and objdump. */
#include <inttypes.h>

#include "stacks/symbols/image_names.h"
#include "stacks/target/image/image_source.h"
#include "tests/unit/image_at.h"
#include "tests/unit/symbols/scratch.h"

static const char program[] =
	"#include <stdio.h>\n"
	"#define INLINE inline __attribute__((always_inline))\n"
	"volatile int sink;\n"
	"namespace shape { namespace { struct box {\n"
	"  static INLINE void inner(int n) { while (n--) sink += n * sink; }\n"
	"}; }\n"
	"INLINE void middle(int n) { box::inner(n); sink = 3; box::inner(sink); }\n"
	"}\n"
	"extern \"C\" __attribute__((noinline)) void work(int n) { shape::middle(n); puts(\"\"); "
	"}\n"
	"int main(int count, char **) { work(count); }\n";

static const char go_program[] = "package main\nvar sink [9]int\n"
				 "func inner(n int) { sink[n&7] += n * sink[3] }\n"
				 "func middle(n int) { inner(n); sink[8]++ }\n"
				 "//go:noinline\nfunc work(n int) { middle(n) }\n"
				 "func main() { work(sink[0]) }\n";

#define INNER_CHAIN "shape::(anonymous namespace)::box::inner shape::middle work "

/* A line for each address: its functions, innermost first, or with @lines their line numbers. */
static char *describe(const char *path, uint64_t start, uint64_t size, bool leave_out_inlined,
		      bool lines)
{
	g_autoptr(image_store) store = image_store_new((const char *const[]){ "symbols", NULL });
	g_autoptr(demangler) demangler = demangler_new();
	struct name_pool pool = { g_string_chunk_new(1024), demangler };
	/* So that a file called [vdso] is not taken for the real one until it is open. */
	g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
	struct debug_search search = image_debug_search(image_at(store, whole_path));
	search.path = path;
	struct image_names *names = image_names_open(&search, NULL, leave_out_inlined, &pool);
	GString *text = g_string_new(NULL);
	for (uint64_t address = start; address < start + size; address++) {
		struct frame_name name;
		image_names_find(names, (struct file_address){ address }, &name);
		for (size_t i = 0; i < name.count; i++) {
			ck_assert_ptr_nonnull(name.lines[i].function);
			if (lines)
				g_string_append_printf(text, "%u ", name.lines[i].line);
			else
				g_string_append_printf(text, "%s ", name.lines[i].function);
		}
		g_string_append_c(text, '\n');
	}
	image_names_free(names);
	g_string_chunk_free(pool.texts);
	return g_string_free(text, FALSE);
}

struct extent {
	uint64_t start, size;
};

static struct extent find_function(const char *path, const char *function)
{
	g_autofree char *line = shell("nm -S %s | grep ' %s$'", path, function);
	char *rest;
	uint64_t start = strtoull(line, &rest, 16);
	return (struct extent){ start, strtoull(rest, NULL, 16) };
}

/* The file "whole" is the program before it was stripped. */
static void check_against_llvm(const char *function, const char *chain)
{
	struct extent code = find_function("whole", function);
	g_autofree char *expected =
		shell("seq %" PRIu64 " %" PRIu64 " | llvm-symbolizer -f=none --obj=whole |"
		      " awk -F: 'NF { printf \"%%s \", $2 } !NF { print }'",
		      code.start, code.start + code.size - 1);
	g_autofree char *lines = describe("./program", code.start, code.size, false, true);
	ck_assert_str_eq(lines, expected);
	g_autofree char *functions = describe("./program", code.start, code.size, false, false);
	ck_assert_msg(strstr(functions, chain), "%.1000s", functions);
}

static void assert_name(const char *path, uint64_t address, const char *expected)
{
	g_autofree char *name = describe(path, address, 1, true, false);
	ck_assert_str_eq(g_strchomp(name), expected);
}

static void build(const char *compiler, const char *afterwards)
{
	write_file("program.cc", program);
	/* Where it is linked in, the program's unit does not start any section. */
	write_file("first.cc", "extern volatile int sink;\n"
			       "static inline void step(int n) { while (n--) sink ^= n * sink; }\n"
			       "void first(int n) { step(n); sink = 1; step(sink); }\n");
	RUN("%s -O2 -g program.cc -o program; cp program whole; mkdir symbols;"
	    "id=$(readelf -n program | sed -n 's/.*Build ID: //p'); %s",
	    compiler, afterwards);
}

#define SEPARATE "objcopy --only-keep-debug program kept; strip program;"
#define LINK "objcopy --add-gnu-debuglink=kept program;"
#define PACK(tool, package) \
	tool " -o " package " *first.dwo *program.dwo; rm *.dwo; cp " package " whole.dwp;"

static const char *const builds[][2] = {
	{ "g++ -gdwarf-5", "" },
	{ "g++ -gdwarf-4 -no-pie", "" },
	{ "clang++ -gdwarf-5 -fuse-ld=lld", "" },
	{ "clang++ -gdwarf-4 -ffunction-sections", "" },
	{ "g++ -flto", "" },
	{ "g++ -gz", "" },
	{ "g++ -gz=zlib-gnu", "" },
	{ "g++", "objcopy --compress-debug-sections=zstd program" },
	{ "g++ -gsplit-dwarf", "" },
	{ "clang++ -gdwarf-5 -gsplit-dwarf", "" },
	{ "g++ -gdwarf-4 -gsplit-dwarf", "" },
	{ "g++ -gdwarf-4 -gsplit-dwarf first.cc", PACK("dwp", "program.dwp") },
	{ "clang++ -gdwarf-4 -gsplit-dwarf -ffunction-sections first.cc",
	  PACK("llvm-dwp", "program.dwp") },
	{ "clang++ -gdwarf-5 -gsplit-dwarf first.cc", PACK("llvm-dwp", "program.dwp") },
	{ "clang++ -gdwarf-5 -gsplit-dwarf first.cc",
	  PACK("llvm-dwp",
	       "packed") "objcopy --compress-debug-sections packed symbols/program.dwp" },
	{ "g++", "cp program twin; dwz -m common program twin" },
	{ "g++", SEPARATE LINK },
	{ "g++ -Wl,--build-id=none", SEPARATE LINK "mkdir .debug; mv kept .debug" },
	{ "g++", "mv program symbols; strip -o program whole" },
	{ "g++", SEPARATE "rest=${id#??}; to=symbols/.build-id/${id%$rest}; mkdir -p $to;"
			  "mv kept $to/$rest.debug" },
};

START_TEST(lines_and_inlined_calls_agree_with_llvm)
{
	build(builds[_i][0], builds[_i][1]);
	check_against_llvm("work", INNER_CHAIN);
}

START_TEST(stripped_go_agrees_with_its_dwarf)
{
	write_file("program.go", go_program);
	RUN("GOCACHE=$PWD/cache go build %s -o whole program.go; strip -o program whole",
	    _i ? "-ldflags=-linkmode=external" : "");
	check_against_llvm("main.work", "main.inner main.middle main.work ");
}

START_TEST(another_build_s_debug_file_is_refused)
{
	build(_i ? "g++" : "g++ -Wl,--build-id=none",
	      SEPARATE LINK "g++ -O1 -g program.cc -o kept; cp kept symbols/program");
	struct extent code = find_function("whole", "work");
	g_autofree char *expected = g_strdup_printf("program+0x%" PRIx64, code.start);
	assert_name("./program", code.start + code.size - 1, expected);
}

START_TEST(stripped_code_is_not_given_to_the_symbol_before_it)
{
	write_file("code.c",
		   "int shown(int n) { return n + 1; }\n"
		   "int __shown(int) __attribute__((alias(\"shown\")));\n"
		   "static int hidden(int n) { return n * n; }\n"
		   "void *keep = hidden;\n"
		   "asm(\".text; .globl bare; bare: .cfi_startproc; nop; ret; .cfi_endproc\");\n");
	RUN("gcc -shared -fPIC code.c -o whole; strip -o lib.so whole");
	struct extent hidden = find_function("whole", "hidden");
	g_autofree char *expected = g_strdup_printf("lib.so+0x%" PRIx64, hidden.start);
	assert_name("lib.so", hidden.start + 2, expected);
	assert_name("lib.so", find_function("whole", "shown").start + 2, "shown");
	assert_name("lib.so", find_function("whole", "bare").start + 1, "bare");
}

/* As glibc's read, which is declared as __libc_read. */
START_TEST(a_function_inlined_into_itself_keeps_its_alias)
{
	write_file("code.c",
		   "volatile int sink;\n"
		   "void __walk(int n) { if (n) { __walk(n - 1); sink = n; __walk(n / 2); } }\n"
		   "void walk(int) __attribute__((alias(\"__walk\")));\n"
		   "int main(void) {}\n");
	RUN("gcc -O3 -g code.c -o whole");
	struct extent code = find_function("whole", "walk");
	g_autofree char *names = describe("whole", code.start, code.size, false, false);
	ck_assert_msg(strstr(names, "walk walk ") && !strstr(names, "__walk"), "%.1000s", names);
}

START_TEST(the_vdso_s_local_code_is_named_after_its_entry_point)
{
	write_file("code.c", "__attribute__((noipa)) static int body(int n) { return n * n; }\n"
			     "int getcpu(int n) { return body(n); }\n");
	RUN("gcc -O2 -shared -fPIC code.c -o whole; strip -o '[vdso]' whole");
	assert_name("[vdso]", find_function("whole", "body").start + 1, "__vdso_getcpu");
}

static const char *const linkers[] = { "g++", "g++ -fuse-ld=lld", "g++ -fuse-ld=gold",
				       "g++ -fcf-protection -Wl,-z,ibtplt" };

START_TEST(plt_entries_agree_with_objdump)
{
	build(linkers[_i], "strip program");
	g_autofree char *line = shell("objdump -d whole | grep '<puts@plt>:'");
	assert_name("program", strtoull(line, NULL, 16), "puts@plt");
	assert_name("program", strtoull(line, NULL, 16) + 11, "puts@plt");
}

START_TEST(damaged_files_still_give_every_address_a_name)
{
	build(builds[_i][0], "");
	struct extent code = find_function("whole", "work");
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	for (int round = 0; round < 150; round++) {
		g_autofree char *bytes = NULL;
		size_t size;
		ck_assert(g_file_get_contents("whole", &bytes, &size, NULL));
		for (int i = 0; i < 1 + round / 2; i++)
			bytes[g_rand_int_range(random, 0, (int)size)] = (char)g_rand_int(random);
		ck_assert(g_file_set_contents_full("program", bytes, (gssize)size, 0, 0600, NULL));
		g_free(describe("program", code.start - 32, 64, false, false));
	}
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
	tcase_add_loop_test(tests, lines_and_inlined_calls_agree_with_llvm, 0,
			    G_N_ELEMENTS(builds));
	tcase_add_loop_test(tests, stripped_go_agrees_with_its_dwarf, 0, 2);
	tcase_add_loop_test(tests, another_build_s_debug_file_is_refused, 0, 2);
	tcase_add_test(tests, stripped_code_is_not_given_to_the_symbol_before_it);
	tcase_add_test(tests, a_function_inlined_into_itself_keeps_its_alias);
	tcase_add_test(tests, the_vdso_s_local_code_is_named_after_its_entry_point);
	tcase_add_loop_test(tests, plt_entries_agree_with_objdump, 0, G_N_ELEMENTS(linkers));
	tcase_add_loop_test(tests, damaged_files_still_give_every_address_a_name, 0, 4);
}
