/* Long names in little room, and names as people type them. */
#include "analysis/profile/name_match.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"
#include "tests/unit/suite.h"

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
#define HANDLER "<svc::http::Handler<T> as core::future::future::Future>::poll"

static const struct {
	const char *name;
	size_t room;
	const char *expected;
} forms[] = {
	{ "svc::validate", 13, "svc::validate" },
	{ "std::map<int, " STRING " >::find(int)", 40, "std::map<...>::find(int)" },
	{ "std::map<int, " STRING " >::find(int)", 23, "...map<...>::find(int)" },
	{ "std::map<int, " STRING " >::find(int)", 10, "...find" },
	{ "std::sort<" STRING " > (inlined)", 30, "std::sort<...> (inlined)" },
	{ "shop::Cart<" STRING " >::operator<<", 30, "shop::Cart<...>::operator<<" },
	{ "shop::billing::run::{lambda(int)#1}::operator()", 38,
	  "...run::{lambda(int)#1}::operator()" },
	{ HANDLER, 40, "<...Handler<T> as ...Future>::poll" },
	{ HANDLER, 26, "<...Handler<T>...>::poll" },
	{ "tokio::runtime::task::harness::poll_future::{{closure}}", 30,
	  "...poll_future::{{closure}}" },
	{ "poll::{closure#0}<" STRING ">", 24, "poll::{closure#0}<...>" },
	{ "std::do_call<...task::Handle<A, B>>, core::task::poll::Poll<()>>", 20,
	  "std::do_call<...>" },
	{ "github.com/acme/shop/cart.(*Cart).Add", 22, "...cart.(*Cart).Add" },
	{ "com.acme.shop.billing.Invoice.total(int)", 24, "...Invoice.total(int)" },
	{ "render /srv/shop/views/cart/main.js:3:9", 20, "render" },
	{ "   < shop::billing::Invoice::total", 24, "   < ...Invoice::total" },
	{ "shop::a_function_with_a_very_long_name", 21, "a_function_w...g_name" },
	{ "商店::結算::請求書::合計", 16, "...請求書::合計" },
};

START_TEST(a_name_loses_arguments_then_scopes)
{
	g_autoptr(GString) line = g_string_new(NULL);
	shorten_append(line, forms[_i].name, forms[_i].room);
	ck_assert_str_eq(line->str, forms[_i].expected);
}

START_TEST(names_that_would_read_alike_keep_the_word_at_which_they_part)
{
	const char *const names[] = { "std::map<" STRING ", Order>::find", "main",
				      "std::map<" STRING ", Offer>::find" };
	g_auto(GStrv) shown = shorten_all(names, 3, 40);
	ck_assert_str_eq(shown[0], "std::map<...Order>::find");
	ck_assert_str_eq(shown[1], "main");
	ck_assert_str_eq(shown[2], "std::map<...Offer>::find");
}

START_TEST(any_name_fits_any_room)
{
	static const char *const pieces[] = { "<",	  ">",	  "(",	 ")",	   "[",
					      "]",	  "{",	  "}",	 "::",	   ".",
					      " ",	  " as ", "->",	 ":3",	   "operator",
					      "a_longer", "日本", "+0x", "e\u0301" };
	g_autoptr(GRand) chance = g_rand_new_with_seed(19);
	for (int round = 0; round < 5000; round++) {
		g_autoptr(GString) name = g_string_new(NULL);
		char *names[2];
		for (size_t i = 0; i < 2; i++) {
			for (int n = g_rand_int_range(chance, 0, 16); n > 0; n--)
				g_string_append(
					name,
					pieces[g_rand_int_range(chance, 0, G_N_ELEMENTS(pieces))]);
			names[i] = g_strdup(name->str);
		}
		size_t room = g_rand_int_range(chance, 0, 50);
		g_auto(GStrv) shown = shorten_all((const char *const *)names, 2, room);
		for (size_t i = 0; i < 2; i++) {
			if (!g_utf8_validate(shown[i], -1, NULL) ||
			    printable_width(shown[i]) > room ||
			    name_match(names[i], names[i], names[i]) != MATCH_WHOLE_NAME)
				ck_abort_msg("%s in %zu: %s", names[i], room, shown[i]);
			name_match("x", names[i], names[i]);
			g_free(names[i]);
		}
	}
}

static const struct {
	const char *typed, *name;
	enum name_match expected;
} matches[] = {
	{ "validate", "validate", MATCH_WHOLE_NAME },
	{ "*VALID*", "svc::validate", MATCH_WHOLE_NAME },
	{ "validate", "svc::validate", MATCH_OWN_NAME },
	{ "valid*", "svc::validate", MATCH_OWN_NAME },
	{ "validate", "svc::revalidate", MATCH_NONE },
	{ "validate", "svc::validate::helper", MATCH_NONE },
	{ "validate", "svc::run<svc::validate>", MATCH_NONE },
	{ "Order::validate", "svc::Order<int>::validate(bool)", MATCH_OWN_NAME },
	{ "validate(bool)", "svc::Order<int>::validate(bool)", MATCH_OWN_NAME },
	{ "operator[]", "svc::Order<int>::operator[]", MATCH_OWN_NAME },
	{ "Handler::poll", HANDLER, MATCH_OWN_NAME },
	{ "handle", "svc::handle::{{closure}}", MATCH_OWN_NAME },
	{ "tokio::*", "<tokio::Task<T> as core::Future>::poll", MATCH_WHOLE_NAME },
	{ "tokio::*", "<&mut T as tokio::Write>::flush", MATCH_WHOLE_NAME },
	{ "svc::*", "<&mut svc::Cart as core::Debug>::fmt", MATCH_WHOLE_NAME },
	{ "core::*", "<&mut svc::Cart as core::Debug>::fmt", MATCH_NONE },
	{ "Cart.Add", "main.(*Cart).Add", MATCH_OWN_NAME },
	{ "total", "com.acme.Invoice.total", MATCH_OWN_NAME },
	{ "render", "render /srv/main.js:3:9", MATCH_WHOLE_NAME },
};

START_TEST(a_function_is_found_without_its_scopes)
{
	ck_assert_int_eq(name_match(matches[_i].typed, matches[_i].name, matches[_i].name),
			 matches[_i].expected);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_name_loses_arguments_then_scopes, 0, G_N_ELEMENTS(forms));
	tcase_add_test(tests, names_that_would_read_alike_keep_the_word_at_which_they_part);
	tcase_add_test(tests, any_name_fits_any_room);
	tcase_add_loop_test(tests, a_function_is_found_without_its_scopes, 0,
			    G_N_ELEMENTS(matches));
}
