/* Readable names, and names that are built to exhaust a demangler. */
#include "stacks/symbols/demangler.h"
#include "tests/unit/symbols/scratch.h"

static const char *const examples[][2] = {
	{ "main", "main" },
	{ "", "" },
	{ "memcpy@@GLIBC_2.14", "memcpy" },
	{ "parse.constprop.0.isra.0", "parse" },
	{ "main.partition", "main.partition" },
	{ "_ZN5shape4areaEi.cold", "shape::area" },
	{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
	{ "_RNvNtCs1234_5crate5inner4work", "crate::inner::work" },
	{ "_Znot_mangled", "_Znot_mangled" },
	{ "_D4shop5totalFiZl", "shop.total" },
	{ "_D4shop5outerFiZ5innerMFZv", "shop.outer(int).inner" },
	{ "_D4shop__T4pickTiZQiFiZi", "shop.pick!(int).pick" },
	{ "_DYNAMIC", "_DYNAMIC" },
	{ "_D3d_draw", "_D3d_draw" },
	{ "camlWork__fib_267", "Work.fib" },
	{ "camlStdlib__List.map_334", "Stdlib.List.map" },
	{ "camlDune__exe__Main.two__words_12", "Dune.exe.Main.two__words" },
	{ "camlWork__two__words_12", "Work.two__words" },
	{ "camlWork.part_7", "Work.part" },
	{ "camlStdlib.$40_196", "Stdlib.@" },
	{ "caml_alloc__small", "caml_alloc__small" },
	{ "camlCase", "camlCase" },
	{ "uv__io_poll", "uv__io_poll" },
};

START_TEST(gives_the_name_in_the_source)
{
	g_autoptr(demangler) demangler = demangler_new();
	ck_assert_str_eq(demangle(demangler, examples[_i][0]), examples[_i][1]);
}

START_TEST(agrees_with_cxxfilt_on_the_standard_library)
{
	const char *list = "nm -Dj --defined-only --without-symbol-versions "
			   "$(g++ -print-file-name=libstdc++.so) | grep ^_Z";
	g_autofree char *mangled = shell("%s", list);
	g_autofree char *readable = shell("%s | c++filt --no-params --no-verbose", list);
	g_auto(GStrv) symbols = g_strsplit(mangled, "\n", -1);
	g_auto(GStrv) expected = g_strsplit(readable, "\n", -1);
	ck_assert_uint_gt(g_strv_length(symbols), 1000);
	g_autoptr(demangler) demangler = demangler_new();
	for (size_t i = 0; symbols[i]; i++)
		ck_assert_str_eq(demangle(demangler, symbols[i]), expected[i]);
}

START_TEST(cuts_a_name_that_doubles_at_every_step)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1pIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		g_string_append_printf(symbol, "S0_IS%c_S%c_E", *digit, *digit);
	g_string_append(symbol, "Evv");
	g_autoptr(demangler) demangler = demangler_new();
	const char *name = demangle(demangler, symbol->str);
	ck_assert_uint_eq(strlen(name), MAX_NAME_LENGTH);
	ck_assert(g_str_has_prefix(name, "f<p<int, int>") && g_str_has_suffix(name, "..."));
}

START_TEST(gives_up_on_a_name_that_never_ends)
{
	/* 62 to the 10th power lifetimes, in the part of the name that is not printed. */
	const char *symbol = "_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE";
	g_autoptr(demangler) demangler = demangler_new();
	ck_assert_str_eq(demangle(demangler, symbol), symbol);
	ck_assert_str_eq(demangle(demangler, "_Z4workv"), "work");
}

START_TEST(signatures_agree_with_cxxfilt)
{
	/* Without templates, whose return types c++filt would print. */
	const char *list = "nm -Dj --defined-only --without-symbol-versions "
			   "$(g++ -print-file-name=libstdc++.so) | grep ^_ZNKSt | grep -v I";
	g_autofree char *mangled = shell("%s", list);
	g_autofree char *readable = shell("%s | c++filt --no-verbose", list);
	g_auto(GStrv) symbols = g_strsplit(mangled, "\n", -1);
	g_auto(GStrv) expected = g_strsplit(readable, "\n", -1);
	ck_assert_uint_gt(g_strv_length(symbols), 50);
	g_autoptr(demangler) demangler = demangler_new();
	for (size_t i = 0; symbols[i]; i++)
		ck_assert_str_eq(demangle_function(demangler, symbols[i], false).signature,
				 expected[i]);
}

START_TEST(symbols_too_long_to_demangle_keep_signatures_of_their_own)
{
	g_autofree char *symbol = g_strnfill((gsize)3 * MAX_NAME_LENGTH, 'a');
	g_autoptr(demangler) demangler = demangler_new();
	g_autofree char *first = g_strdup(demangle_function(demangler, symbol, false).signature);
	symbol[MAX_NAME_LENGTH + 100] = 'b';
	ck_assert_str_ne(demangle_function(demangler, symbol, false).signature, first);
	ck_assert_uint_le(strlen(first), MAX_NAME_LENGTH);
}

/* What libiberty holds when it is stopped cannot be freed. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void)  /* NOLINT(bugprone-reserved-identifier) */
{
	return "leak:xrealloc";
}

START_TEST(gives_up_on_d_that_doubles_at_every_step)
{
	/* Each parameter is a map from the one before to the one before. */
	g_autoptr(GString) symbol = g_string_new("_D1fFHAiAi");
	for (int i = 0; i < 60; i++)
		g_string_append(symbol, "HQgQi");
	g_string_append(symbol, "Zv");
	g_autoptr(demangler) demangler = demangler_new();
	ck_assert_str_eq(demangle_function(demangler, "_D1fFHAiAiHQgQiZv", false).signature,
			 "f(int[][int[]], int[][int[]][int[][int[]]])");
	ck_assert_str_eq(demangle(demangler, symbol->str), symbol->str);
	ck_assert_str_eq(demangle(demangler, "_D4shop5totalFiZl"), "shop.total");
}

START_TEST(ada_that_would_overrun_libiberty_stays_as_it_is)
{
	const char *symbol = "aSO__aSO__aSO__aSO__aSO__aSO";
	g_autoptr(demangler) demangler = demangler_new();
	ck_assert_str_eq(demangle_function(demangler, symbol, true).name, symbol);
	ck_assert_str_eq(demangle_function(demangler, "shop__cartSO", true).name,
			 "shop.cart'Output");
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, gives_the_name_in_the_source, 0, G_N_ELEMENTS(examples));
	tcase_add_test(tests, agrees_with_cxxfilt_on_the_standard_library);
	tcase_add_test(tests, cuts_a_name_that_doubles_at_every_step);
	tcase_add_test(tests, signatures_agree_with_cxxfilt);
	tcase_add_test(tests, symbols_too_long_to_demangle_keep_signatures_of_their_own);
	tcase_add_test(tests, gives_up_on_d_that_doubles_at_every_step);
	tcase_add_test(tests, ada_that_would_overrun_libiberty_stays_as_it_is);
	tcase_add_test(tests, gives_up_on_a_name_that_never_ends);
}
