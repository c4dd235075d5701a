/* Functions of one name are told apart, and the copies of one function are not. */
#include "tests/unit/symbols/listing.h"

#define PRELUDE                                                  \
	"#define APART __attribute__((noinline))\n"              \
	"#define INLINE inline __attribute__((always_inline))\n" \
	"extern volatile int sink;\n"

static const char *const cpp_builds[] = {
	"g++ -g",     "g++ -gdwarf-4 -gsplit-dwarf",	 "g++ -g -flto -fno-ipa-icf",  "g++",
	"clang++ -g", "clang++ -gdwarf-5 -gsplit-dwarf", "clang++ -gline-tables-only",
};

START_TEST(overloads_and_statics_are_told_apart)
{
	write_file("shared.h", PRELUDE "APART static int shared(int n) { return sink + n; }\n");
	write_file("one.cc",
		   "#include \"shared.h\"\n volatile int sink; int other(int);\n"
		   "struct box { APART int area() { return sink; }\n"
		   "             APART int area() const { return sink + 1; } };\n"
		   "APART static int helper(int n) { return sink * n; }\n"
		   "APART static int local(unsigned long n) { return sink - n; }\n"
		   "APART static int local(const box *b) { return b->area() + 1; }\n"
		   "int main(int n, char **) { box b; return b.area() + helper(n) + other(n) +\n"
		   "                           local(n) + local(&b) + shared(n); }\n");
	write_file("two.cc", "#include \"shared.h\"\n"
			     "APART static int helper(int n) { return sink / n; }\n"
			     "int other(int n) { return helper(n) + shared(n); }\n");
	RUN("%s -O2 one.cc two.cc -o program", cpp_builds[_i]);
	ASSERT_FUNCTIONS("program", "area", "box::area() | box::area() const");
	ASSERT_FUNCTIONS("program", "helper", "helper (one.cc) | helper (two.cc)");
	ASSERT_FUNCTIONS("program", "local", "local(box const*) | local(unsigned long)");
	/* Only DWARF shows that a header's static is one function. */
	bool knows_headers = strstr(cpp_builds[_i], " -g") && !strstr(cpp_builds[_i], "only");
	ASSERT_FUNCTIONS("program", "shared",
			 knows_headers ? "shared" : "shared (one.cc) | shared (two.cc)");
}

START_TEST(lambdas_are_numbered_and_each_is_one_function)
{
	write_file(
		"code.cc", PRELUDE
		"template <class F> static INLINE void apply(F f) { sink = 1; f(sink); }\n"
		"void run() {\n"
		"  apply([](int n) __attribute__((always_inline)) { sink += n; });\n"
		"  apply([](int n) __attribute__((always_inline)) { sink *= n; }); }\n"
		"struct holder { template <class F> static auto body(F) { return &F::operator(); } "
		"};\n"
		"void twice() { auto f = [](int n) __attribute__((always_inline)) { sink -= n; };\n"
		"  f(1); static volatile auto keep = holder::body(f); keep = keep; }\n");
	RUN("g++ -O2 -g -shared -fPIC code.cc -o program");
	ASSERT_FUNCTIONS("program",
			 "run::", "run::{lambda}::operator() #1 | run::{lambda}::operator() #2");
	ASSERT_FUNCTIONS("program", "apply",
			 "apply<run()::<lambda(int)> > #1 | apply<run()::<lambda(int)> > #2");
	ASSERT_FUNCTIONS("program", "::operator",
			 "run::{lambda}::operator() #1 | run::{lambda}::operator() #2 | "
			 "twice()::{lambda(int)#1}::operator()");
	RUN("g++ -O2 -g1 -shared -fPIC code.cc -o program");
	g_autofree char *names = list_functions("program", "operator()");
	ck_assert_msg(g_regex_match_simple("^(operator\\(\\) #\\d \\| ){2}twice", names, 0, 0),
		      "%s", names);
}

static const char *const c_builds[][2] = {
	{ "gcc -g", "work | work (a/code.c) | work (b/code.c)" },
	{ "gcc", "work | work (code.c) #1 | work (code.c) #2" },
};

START_TEST(clones_stay_with_their_function)
{
	const char *body = "int work(int n, int unused) { if (n < 0) { fail(n); abort(); }\n"
			   "  while (n--) sink += n * FACTOR; return sink; }\n";
	g_autofree char *global =
		g_strconcat(PRELUDE "#include <stdlib.h>\n"
				    "__attribute__((cold)) void fail(int);\n APART LINKAGE ",
			    body, "int CALLER(int n) { return work(n, 1) + 1; }\n", NULL);
	RUN("mkdir a b c");
	write_file("a/code.c", global);
	write_file("b/code.c", global);
	write_file("c/code.c", global);
	RUN("build() { %s -O2 -fPIC -fno-semantic-interposition -c $1/code.c -o $1.o -DCALLER=$1 "
	    "-DFACTOR=$2 -DLINKAGE=$3; };"
	    "build a 3 static; build b 5 static; build c 7 extern; gcc -shared a.o b.o c.o -o "
	    "program;"
	    "nm program | grep -q 'work.cold'; nm program | grep -q 'work.constprop.0.*cold'",
	    c_builds[_i][0]);
	ASSERT_FUNCTIONS("program", "work", c_builds[_i][1]);
}

static const char *const foldings[][2] = {
	{ "gcc -g -fuse-ld=lld -Wl,--icf=all", "same_a (+1 folded)" },
	{ "gcc -g -fno-asynchronous-unwind-tables -fuse-ld=gold -Wl,--icf=all",
	  "same_a (+1 folded)" },
	{ "clang -g -fuse-ld=lld -Wl,--icf=all", "same_a (+1 folded)" },
	{ "g++ -fuse-ld=lld -Wl,--icf=all", "same_a (+1 folded)" },
	{ "g++ -g -fuse-ld=lld -Wl,--icf=all", "same_a (+1 folded)" },
	{ "gcc -g -fuse-ld=lld", "same_a | same_bb" },
};

START_TEST(folded_code_says_so_and_dwarf_clears_an_alias)
{
	write_file("one.c", PRELUDE
		   "volatile int sink; int same_bb(int);\n"
		   "APART int same_a(int n) { return n * n + 7; }\n"
		   "int plain(int n) __asm__(\"plain\");\n"
		   "APART int plain(int n) { return sink - n; }\n"
		   "int plain_too(int) __attribute__((alias(\"plain\")));\n"
		   "int main(int n, char **v) { return same_a(n) + same_bb(n) + plain_too(n); }\n");
	write_file("two.c", PRELUDE "int same_bb(int n) { return n * n + 7; }\n");
	RUN("%s -O2 -ffunction-sections one.c two.c -o program", foldings[_i][0]);
	ASSERT_FUNCTIONS("program", "same", foldings[_i][1]);
	bool has_dwarf = strstr(foldings[_i][0], " -g");
	ASSERT_FUNCTIONS("program", "plain", has_dwarf ? "plain" : "plain (+1 maybe folded)");
}

static const char *const c_foldings[][2] = {
	{ "lld -Wl,--icf=all", "same_a (+1 maybe folded)" },
	{ "gold -Wl,--icf=all", "same_a (+1 maybe folded)" },
	{ "lld -Wl,--icf=all -s", "same_a (+1 maybe folded)" },
	{ "lld", "same_a | same_bb" },
	{ "bfd", "same_a | same_bb" },
};

START_TEST(without_dwarf_folded_c_is_marked_and_a_c_library_s_aliases_are_not)
{
	write_file("one.c", PRELUDE "int same_a(int n) { return n * n + 7; }\n"
				    "int __get(int n) { return sink - n; }\n"
				    "int get(int) __attribute__((weak, alias(\"__get\")));\n"
				    "int get64(int) __attribute__((weak, alias(\"__get\")));\n");
	write_file("two.c", "int same_bb(int n) { return n * n + 7; }\n");
	RUN("gcc -O2 -shared -fPIC -fno-asynchronous-unwind-tables -ffunction-sections "
	    "one.c two.c -o program -fuse-ld=%s; objcopy -R .comment program",
	    c_foldings[_i][0]);
	ASSERT_FUNCTIONS("program", "same", c_foldings[_i][1]);
	ASSERT_FUNCTIONS("program", "get", "get");
}

START_TEST(statics_that_gcc_folded_are_marked)
{
	write_file("code.c", PRELUDE "APART static int same_a(int n) { return n * sink + 7; }\n"
				     "APART static int same_bb(int n) { return n * sink + 7; }\n"
				     "int both(int n) { return same_a(n) + same_bb(n + 1); }\n");
	RUN("gcc -O2 -shared -fPIC code.c -o program");
	ASSERT_FUNCTIONS("program", "same", "same_a (+1 maybe folded)");
}

START_TEST(a_clone_that_took_a_folded_static_with_it_is_marked)
{
	write_file("code.c", PRELUDE
		   "APART static int same_a(int n, int k) { return n * sink + k; }\n"
		   "APART static int same_bb(int m, int k) { return m * sink + k; }\n"
		   "APART static int other(long wide, int k) { return wide / sink + k; }\n"
		   "int all(int n) { return same_a(n, 7) + same_bb(n + 1, 7) + other(n, 7); }\n");
	RUN("gcc -O2 -g -shared -fPIC code.c -o program");
	RUN("! nm program | grep same_bb && nm program | grep -q other.constprop");
	ASSERT_FUNCTIONS("program", "same", "same_a (+1 maybe folded)");
	ASSERT_FUNCTIONS("program", "other", "other");
}

START_TEST(a_constructor_s_variants_and_an_allocator_s_aliases_are_no_proof)
{
	write_file("code.cc", PRELUDE
		   "struct box { box(); }; box::box() { sink = 1; }\n"
		   "void operator delete(void *) noexcept { sink = 2; }\n"
		   "void operator delete[](void *) noexcept __attribute__((alias(\"_ZdlPv\")));\n");
	RUN("g++ %s -O2 -shared -fPIC -fuse-ld=lld code.cc -o program", _i ? "-g" : "");
	ASSERT_FUNCTIONS("program", "box", "box::box");
	g_autofree char *names = list_functions("program", "delete");
	ck_assert_msg(*names &&
			      (_i ? !strstr(names, "folded") : !!strstr(names, "+1 maybe folded")),
		      "%s", names);
}

static const char *const rust_builds[][2] = {
	{ "-g", "^code::work<u16> \\| code::work<u8>$" },
	{ "", "^code::work #[0-9a-f]{8} \\| code::work #[0-9a-f]{8}$" },
	{ "-Csymbol-mangling-version=v0", "^code::work::<u16> \\| code::work::<u8>$" },
};

START_TEST(rust_s_instances_are_told_apart)
{
	write_file("code.rs", "#![no_std]\n"
			      "#[inline(never)] fn work<T>(to: *mut T, value: T) { unsafe { "
			      "to.write_volatile(value) } }\n"
			      "#[no_mangle] pub fn both(to: *mut u16, n: u8) { work(to as *mut u8, "
			      "n); work(to, n as u16) }\n");
	RUN("RUSTC_BOOTSTRAP=1 rustc -O --crate-type=lib --emit=obj %s %s code.rs; gcc -shared "
	    "code.o -o program",
	    rust_builds[_i][0],
	    _i < 2 ? "-Zunstable-options -Csymbol-mangling-version=legacy" : "");
	g_autofree char *names = list_functions("program", "work");
	ck_assert_msg(g_regex_match_simple(rust_builds[_i][1], names, 0, 0), "%s", names);
}

START_TEST(rust_s_closures_have_their_numbers)
{
	write_file("code.rs", "#![no_std]\n#[no_mangle] pub fn both(to: *mut u8, n: u8) {\n"
			      "  (|| unsafe { to.write_volatile(n) })();\n"
			      "  (|| unsafe { to.write_volatile(n ^ 1) })() }\n");
	RUN("RUSTC_BOOTSTRAP=1 rustc -O -g --crate-type=lib --emit=obj -Zunstable-options "
	    "-Csymbol-mangling-version=legacy code.rs; gcc -shared code.o -o program");
	ASSERT_FUNCTIONS("program", "closure", "code::both::{closure#0} | code::both::{closure#1}");
}

START_TEST(start_lines_are_those_of_the_source)
{
	write_file("code.c", PRELUDE "static INLINE void inner(void)\n{\n sink = 1;\n}\n"
				     "void outer(void)\n{\n inner();\n}\n");
	RUN("%s -O2 -g -shared -fPIC -fcf-protection=none -nostdlib code.c -o program",
	    _i ? "gcc" : "clang");
	g_autoptr(demangler) demangler = demangler_new();
	struct name_pool pool = { g_string_chunk_new(1024), demangler };
	g_autoptr(elf_file) file = elf_file_open(OWN_ROOT, "program");
	struct debug_search search = { "program", &file->build_id, file, .root = OWN_ROOT };
	struct image_names *names = image_names_open(&search, NULL, false, &pool);
	struct frame_name name;
	image_names_find(names, (struct file_address){ elf_file_section(file, ".text")->sh_addr },
			 &name);
	ck_assert_uint_eq(name.count, 2);
	ck_assert_uint_eq(name.lines[0].start_line, 4);
	ck_assert_uint_eq(name.lines[1].start_line, 8);
	image_names_free(names);
	g_string_chunk_free(pool.texts);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
	tcase_add_loop_test(tests, overloads_and_statics_are_told_apart, 0,
			    G_N_ELEMENTS(cpp_builds));
	tcase_add_test(tests, lambdas_are_numbered_and_each_is_one_function);
	tcase_add_loop_test(tests, clones_stay_with_their_function, 0, G_N_ELEMENTS(c_builds));
	tcase_add_loop_test(tests, folded_code_says_so_and_dwarf_clears_an_alias, 0,
			    G_N_ELEMENTS(foldings));
	tcase_add_loop_test(tests,
			    without_dwarf_folded_c_is_marked_and_a_c_library_s_aliases_are_not, 0,
			    G_N_ELEMENTS(c_foldings));
	tcase_add_test(tests, statics_that_gcc_folded_are_marked);
	tcase_add_test(tests, a_clone_that_took_a_folded_static_with_it_is_marked);
	tcase_add_loop_test(tests, a_constructor_s_variants_and_an_allocator_s_aliases_are_no_proof,
			    0, 2);
	tcase_add_loop_test(tests, rust_s_instances_are_told_apart, 0, G_N_ELEMENTS(rust_builds));
	tcase_add_test(tests, rust_s_closures_have_their_numbers);
	tcase_add_loop_test(tests, start_lines_are_those_of_the_source, 0, 2);
}
