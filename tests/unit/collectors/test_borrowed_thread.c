/* What cannot be tried on a real thread without the processor for it. */
#include "stacks/arch/borrowed_thread.h"
#include "tests/unit/suite.h"

START_TEST(finds_a_shadow_stack)
{
	ck_assert(status_has_shadow_stack("Name:\ta\nx86_Thread_features:\tshstk wrss \n"));
	ck_assert(!status_has_shadow_stack(
		"Name:\ta\nx86_Thread_features:\t\nx86_Thread_features_locked:\tshstk wrss \n"));
	ck_assert(!status_has_shadow_stack("Name:\tshstk\n"));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, finds_a_shadow_stack);
}
