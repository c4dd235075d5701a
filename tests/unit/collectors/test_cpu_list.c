/* The kernel's lists of CPUs. */
#include "collectors/perf/cpu_watch.h"
#include "tests/unit/suite.h"

#define LIMIT 64

static uint64_t parse_to_mask(const char *list)
{
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int));
	cpus_parse(list, LIMIT, cpus);
	uint64_t mask = 0;
	for (guint i = 0; i < cpus->len; i++) {
		int cpu = g_array_index(cpus, int, i);
		ck_assert(cpu >= 0 && cpu < LIMIT && !(mask >> cpu));
		mask |= 1ull << cpu;
	}
	return mask;
}

START_TEST(any_set_of_cpus_is_read_back)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	uint64_t mask = g_rand_int(random);
	g_autoptr(GString) list = g_string_new(NULL);
	for (int first = 0, last; first < 32; first = last + 1) {
		for (last = first; (mask >> last & 3) == 3;)
			last++;
		if (mask >> first & 1)
			g_string_append_printf(list, "%s%d", list->len ? "," : "", first);
		if (last > first)
			g_string_append_printf(list, "-%d", last);
	}
	ck_assert_uint_eq(parse_to_mask(g_string_append_c(list, '\n')->str), mask);
}

START_TEST(any_text_gives_rising_numbers_below_the_limit)
{
	static const char letters[] = "0123456789999--,,x";
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	for (int turn = 0; turn < 1000; turn++) {
		char text[32] = "";
		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = letters[g_rand_int_range(random, 0, sizeof(letters) - 1)];
		parse_to_mask(text);
	}
	ck_assert_uint_eq(parse_to_mask("0-99999999999999999999"), UINT64_MAX);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_set_of_cpus_is_read_back, 0, 20);
	tcase_add_loop_test(tests, any_text_gives_rising_numbers_below_the_limit, 0, 3);
}
