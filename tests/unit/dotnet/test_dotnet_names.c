/* The short names of .NET's code. */
#include <glib.h>

#include "stacks/runtimes/dotnet/names.h"
#include "tests/unit/suite.h"

static const struct {
	const char *full, *tidy;
} cases[] = {
	{ "void [a] P::Main()[QuickJitted]", "P.Main" },
	{ "instance void [Lib] A.B+C::.ctor(native int,bool)[PreJIT]", "A.B+C..ctor" },
	{ "!0[] [Lib] A.List`1[A.Pair`2[System.Int32,System.Byte[]]]::ToArray()",
	  "A.List`1.ToArray" },
	{ "class [Other]A.B [Lib] A.C::Get(method void *(int32),class [Other]A.B)[OptimizedTier1]",
	  "A.C.Get" },
	{ "void [App] Program+<>c::<<Main>$>g__Run|0_0()", "Program+<>c.<<Main>$>g__Run|0_0" },
	{ "void [App] Tests+a type::adds (small) numbers()", "Tests+a type.adds (small) numbers" },
	{ "int32 [Lib] dynamicClass::IL_STUB_PInvoke(int32)[FullOpts]", "IL_STUB_PInvoke" },
	{ "stub GenerateDispatchStub<GenerateDispatchStub>", NULL },
	{ "::()", NULL },
	{ "]::M()", NULL },
	{ "void [a] P::M)", NULL },
	{ "", NULL },
};

START_TEST(a_signature_becomes_a_type_and_a_method)
{
	g_auto(jit_name) name = dotnet_name_in_map(cases[_i].full);
	ck_assert_pstr_eq(name.name, cases[_i].tidy);
}
END_TEST

START_TEST(every_source_spells_a_signature_alike)
{
	const char *expected = "A.B.Get(A.List`1<string, int32>, float64[,]&)";
	g_auto(jit_name) event = dotnet_name_of(
		"A.B", "Get",
		"instance void  (class A.List`1<class System.String,int32>,float64[,]&)");
	g_auto(jit_name) map =
		dotnet_name_in_map("instance void [Lib] A.B::Get(class "
				   "[Other]A.List`1<string,int32>,float64[0...,0...]&)");
	g_auto(jit_name) agent = jit_name_from_agent(expected);
	ck_assert_str_eq(event.signature, expected);
	ck_assert_str_eq(map.signature, expected);
	ck_assert_str_eq(agent.signature, expected);
	ck_assert_str_eq(agent.name, event.name);
}
END_TEST

START_TEST(a_map_spells_a_nested_type_as_events_do)
{
	g_auto(jit_name) name = dotnet_name_in_map(
		"void [App] A::Take(valuetype [Lib]B.List`1/Enumerator<int32>,class A/B/Inner)");
	ck_assert_str_eq(name.signature, "A.Take(Enumerator<int32>, Inner)");
}
END_TEST

START_TEST(conversions_differ_in_their_results)
{
	g_auto(jit_name) name = dotnet_name_of("A", "op_Explicit", "int32  (value class A)");
	ck_assert_str_eq(name.signature, "A.op_Explicit(A): int32");
}
END_TEST

START_TEST(any_text_gives_nothing_or_something_shorter)
{
	static const char *const pieces[] = { "::", "(", ")", "[", "]", "] ", "a", " ", "]." };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned tidied = 0;
	for (unsigned round = 0; round < 200000; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		for (int count = g_rand_int_range(random, 0, 12); count; count--)
			g_string_append(text, pieces[g_rand_int(random) % G_N_ELEMENTS(pieces)]);
		g_autofree char *exact = g_strdup(text->str);
		g_auto(jit_name) name = dotnet_name_in_map(exact);
		g_auto(jit_name) raised = jit_name_from_agent(exact);
		if (strlen(raised.name) > text->len)
			ck_abort_msg("\"%s\" became \"%s\"", exact, raised.name);
		const char *tidy = name.name;
		if (tidy && strlen(tidy) >= text->len)
			ck_abort_msg("\"%s\" became \"%s\"", exact, tidy);
		tidied += tidy != NULL;
	}
	ck_assert_uint_gt(tidied, 100);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_signature_becomes_a_type_and_a_method, 0, G_N_ELEMENTS(cases));
	tcase_add_test(tests, every_source_spells_a_signature_alike);
	tcase_add_test(tests, a_map_spells_a_nested_type_as_events_do);
	tcase_add_test(tests, conversions_differ_in_their_results);
	tcase_add_test(tests, any_text_gives_nothing_or_something_shorter);
}
