/* The word with a condition variable's flags is found in each glibc that has one, and in no other.
 */
#include <stddef.h>

#include "agent/preload/condition_layout.h"
#include "tests/unit/suite.h"

static const struct layout {
	unsigned index, flags, destroyed;
	int found;
} layouts[] = {
	/* 2.25 to 2.40, and from 2.41 on. */
	{ 9, 3, 4, 9 },
	{ 7, 3, 4, 7 },
	/* 2.24 keeps the clock in the lowest bit of another word. */
	{ 10, 1, 0, -1 },
	/* A fourth flag would shift the count. */
	{ 7, 3, 8, -1 },
	{ 7, 0, 0, -1 },
};
static const struct layout *layout;

static int init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
	int shared;
	pthread_condattr_getpshared(attributes, &shared);
	unsigned flags = layout->flags == 1 ? 1 : (WREFS_MONOTONIC | shared) & layout->flags;
	((union condition_words *)condition)->words[layout->index] = flags;
	return 0;
}

static int destroy(pthread_cond_t *condition)
{
	((union condition_words *)condition)->words[layout->index] |= layout->destroyed;
	return 0;
}

static int find(__typeof__(&init) own_init, __typeof__(&destroy) own_destroy)
{
	return condition_find_wrefs((struct condition_functions){
		own_init, own_destroy, pthread_condattr_setclock, pthread_condattr_setpshared });
}

START_TEST(the_running_library_agrees_with_its_header)
{
	ck_assert_int_eq(find(pthread_cond_init, pthread_cond_destroy),
			 offsetof(pthread_cond_t, __data.__wrefs) / sizeof(unsigned));
}
END_TEST

START_TEST(other_layouts_are_found_or_refused)
{
	for (layout = layouts; layout < layouts + sizeof(layouts) / sizeof(*layouts); layout++)
		ck_assert_int_eq(find(init, destroy), layout->found);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_running_library_agrees_with_its_header);
	tcase_add_test(tests, other_layouts_are_found_or_refused);
}
