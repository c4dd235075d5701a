/* Names in files from the compilers of D, Ada and OCaml, and in MiniDebugInfo. */
#include "tests/unit/symbols/listing.h"

START_TEST(d_is_demangled)
{
	write_file("shop.d", "module shop;\n"
			     "pragma(inline, false) long total(int n) { return n * 3; }\n"
			     "pragma(inline, false) long total(double n) { return cast(long)n; }\n"
			     "struct Cart { int n; int count() const { return n; } }\n");
	RUN("ldc2 -betterC -O -c -relocation-model=pic %s shop.d; gcc -shared shop.o -o program",
	    _i ? "-g" : "");
	ASSERT_FUNCTIONS("program", "shop",
			 "shop.Cart.count | shop.total(double) | shop.total(int)");
}

START_TEST(ada_is_demangled_and_c_beside_it_is_not)
{
	write_file("shop.ads", "package Shop is\n function Total (N : Integer) return Integer;\n"
			       " function Total (N : Float) return Float;\n"
			       " function \"+\" (A, B : Boolean) return Boolean;\nend Shop;\n");
	write_file("shop.adb",
		   "package body Shop is\n"
		   " function Total (N : Integer) return Integer is (N / 3);\n"
		   " function Total (N : Float) return Float is (N * 2.0);\n"
		   " function \"+\" (A, B : Boolean) return Boolean is (A or B);\nend Shop;\n");
	write_file("plain.c", "int uv__run(int n) { return n + 1; }\n"
			      "int system__call(int n) { return n + 2; }\n");
	RUN("gcc -O2 -c -fPIC %s shop.adb plain.c; gcc -shared shop.o plain.o -o program",
	    _i ? "-g" : "");
	ASSERT_FUNCTIONS("program", "shop", "shop.\"+\" | shop.total | shop.total #2");
	ASSERT_FUNCTIONS("program", "run", "uv__run");
	ASSERT_FUNCTIONS("program", "call", "system__call");
}

START_TEST(ocaml_is_demangled)
{
	write_file("work.ml",
		   "let rec fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)\n"
		   "let rec ( +! ) a b = if b = 0 then a else (a + 1) +! (b - 1)\n"
		   "let first n = let rec loop i = if i > n then i else loop (i + 2) in loop 0\n"
		   "let second n = let rec loop i = if i > n then i else loop (i + 3) in loop 0\n");
	RUN("ocamlopt %s -shared work.ml -o program", _i ? "-g" : "");
	ASSERT_FUNCTIONS("program", "Work.",
			 "Work.+! | Work.entry | Work.fib | Work.first | Work.loop #1 | Work.loop "
			 "#2 | Work.second");
}

/* As Fedora's find-debuginfo does it. */
static void build_with_mini_debug_info(const char *packing)
{
	write_file("one.c",
		   "static int hidden(int n) { return n * n; } void *keep = hidden;\n"
		   "int shown(int n) { return n + 1; }\n"
		   "static int __shown_inside(int) __attribute__((alias(\"shown\"), used));\n");
	write_file("two.c",
		   "static int hidden(int n) { return n / 3; } void *keep_too = hidden;\n");
	RUN("gcc -shared -fPIC one.c two.c -o program;"
	    "nm -Dj --defined-only program | sort > exported;"
	    "nm -P --defined-only program | awk '$2 ~ /[Tt]/ { print $1 }' | sort -u | comm -13 "
	    "exported - > kept;"
	    "objcopy --only-keep-debug program debug; objcopy -S --keep-symbols=kept debug mini;"
	    "%s > packed; strip program; objcopy --add-section .gnu_debugdata=packed program",
	    packing);
}

START_TEST(mini_debug_info_names_local_functions)
{
	build_with_mini_debug_info("xz < mini");
	ASSERT_FUNCTIONS("program", "hidden", "hidden #1 | hidden #2");
	ASSERT_FUNCTIONS("program", "shown", "shown");
}

static const char *const bad_packings[] = {
	"xz < mini | head -c 200",
	"cat mini",
	"echo text | xz",
	"head -c 5M /dev/zero | cat mini - | xz -0",
};

START_TEST(damaged_or_inflated_mini_debug_info_is_passed_over)
{
	build_with_mini_debug_info(bad_packings[_i]);
	ASSERT_FUNCTIONS("program", "hidden", "");
	ASSERT_FUNCTIONS("program", "shown", "shown");
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
	tcase_add_loop_test(tests, d_is_demangled, 0, 2);
	tcase_add_loop_test(tests, ada_is_demangled_and_c_beside_it_is_not, 0, 2);
	tcase_add_loop_test(tests, ocaml_is_demangled, 0, 2);
	tcase_add_test(tests, mini_debug_info_names_local_functions);
	tcase_add_loop_test(tests, damaged_or_inflated_mini_debug_info_is_passed_over, 0,
			    G_N_ELEMENTS(bad_packings));
}
