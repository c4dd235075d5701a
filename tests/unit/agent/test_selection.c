/* The list behind --events, as people type it. */
#include "collectors/agent/selection.h"
#include "tests/unit/suite.h"

static const struct {
	const char *list, *events;
} cases[] = {
	{ "none", "" },
	{ "gc", "gc_event gc_resize gc_finalizing gc_finalized " },
	{ " GC_Resize ,, counter\r\n", "gc_resize counter " },
	{ "runtime_shut*", "runtime_shutdown_begin runtime_shutdown_end " },
	{ "span label", "span_begin span_end label_set " },
	{ "threads", "thread_started thread_stopping thread_stopped thread_exited thread_name " },
	{ "jit_begin", "jit_begin method_name " },
	{ "native_free",
	  "native_allocation native_free mapping_change mapping_sample program_replaced " },
	{ "lock_acquired", "lock_contention lock_failed lock_acquired " },
};

START_TEST(a_list_selects_its_events_and_their_companions)
{
	g_autoptr(catalogue) catalogue = catalogue_new_own();
	ck_assert(selection_check(cases[_i].list, catalogue, NULL));
	struct event_set set = selection_resolve(cases[_i].list, catalogue);
	g_autoptr(GString) names = g_string_new(NULL);
	for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++)
		if (event_set_has(&set, id))
			g_string_append_printf(names, "%s ", catalogue->types[id]->name);
	ck_assert_str_eq(names->str, cases[_i].events);
}
END_TEST

START_TEST(an_unknown_word_is_named_beside_the_groups)
{
	g_autoptr(catalogue) catalogue = catalogue_new_own();
	g_autoptr(GError) error = NULL;
	ck_assert(!selection_check("gc,allok", catalogue, &error));
	ck_assert(error->domain == G_OPTION_ERROR);
	ck_assert_ptr_nonnull(strstr(error->message, "\"allok\""));
	ck_assert_ptr_nonnull(strstr(error->message, ", alloc, heap, snapshot, locks, "));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_list_selects_its_events_and_their_companions, 0,
			    G_N_ELEMENTS(cases));
	tcase_add_test(tests, an_unknown_word_is_named_beside_the_groups);
}
