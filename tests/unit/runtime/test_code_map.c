/* Which code an address holds, at which time. */
#include "stacks/runtimes/jit/code_map.h"
#include "tests/unit/suite.h"

static void add(struct code_map *map, uint64_t start, uint64_t size, uint64_t time,
		const char *name)
{
	struct jit_code *code = jit_code_new(start, size, time);
	jit_code_set_name(code, name, SIZE_MAX);
	code_map_add(map, code);
}

static const char *name_at(struct code_map *map, uint64_t address)
{
	const struct jit_code *code = code_map_find(map, address);
	return code ? code->name : "nothing";
}

START_TEST(an_address_changes_hands_at_the_time_of_the_new_code)
{
	g_autoptr(code_map) map = code_map_new(NULL);
	add(map, 0x1000, 0x100, 10, "first");
	add(map, 0x1080, 0x100, 20, "second");
	code_map_advance(map, 19);
	ck_assert_str_eq(name_at(map, 0x1090), "first");
	code_map_advance(map, 20);
	ck_assert_str_eq(name_at(map, 0x1090), "second");
	ck_assert_str_eq(name_at(map, 0x1000), "nothing");
	ck_assert_str_eq(name_at(map, 0x1180), "nothing");
}

START_TEST(old_news_does_not_replace_newer_code)
{
	g_autoptr(code_map) map = code_map_new(NULL);
	code_map_advance(map, 100);
	add(map, 0x1000, 0x100, 20, "newer");
	add(map, 0x1000, 0x80, 10, "older");
	ck_assert_str_eq(name_at(map, 0x1000), "newer");
}

START_TEST(a_repeated_record_fills_in_the_same_code)
{
	g_autoptr(code_map) map = code_map_new(NULL);
	add(map, 0x1000, 4, 0, "same");
	const struct jit_code *first = code_map_find(map, 0x1000);
	struct jit_code *again = jit_code_new(0x1000, 4, 0);
	jit_code_set_name(again, "same", SIZE_MAX);
	again->bytes = g_memdup2("code", 4);
	code_map_add(map, again);
	ck_assert_ptr_eq(code_map_find(map, 0x1000), first);
	ck_assert_mem_eq(first->bytes, "code", 4);
}

START_TEST(impossible_ranges_are_no_code)
{
	ck_assert_ptr_null(jit_code_new(0x1000, 0, 0));
	ck_assert_ptr_null(jit_code_new(UINT64_MAX - 1, 16, 0));
	ck_assert_ptr_null(jit_code_new(0, 1ull << 40, 0));
}

START_TEST(past_its_budget_a_map_forgets_rather_than_lies)
{
	g_autoptr(code_map) map = code_map_new(NULL);
	add(map, 0x1000, 16, 0, "stale");
	struct jit_code *huge = jit_code_new(0x1000, 8, 0);
	/* Only the length of this table counts, so its memory is never touched. */
	huge->lines = g_array_new(FALSE, FALSE, 1);
	g_array_set_size(huge->lines, CODE_MAP_BUDGET / sizeof(struct jit_line));
	code_map_add(map, huge);
	ck_assert_str_eq(name_at(map, 0x1000), "nothing");
	ck_assert_uint_eq(code_map_dropped(map), 1);
}

START_TEST(random_changes_agree_with_an_array)
{
	enum { SPACE = 512 };
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(code_map) map = code_map_new(NULL);
	uint64_t owners[SPACE] = { 0 };
	for (uint64_t time = 1; time < 300; time++) {
		int start = g_rand_int_range(random, 0, SPACE);
		int end = g_rand_int_range(random, start + 1, MIN(start + 40, SPACE) + 1);
		for (int at = start; at < end; at++)
			for (uint64_t i = 0, old = owners[at]; old && i < SPACE; i++)
				owners[i] = owners[i] == old ? 0 : owners[i];
		if (g_rand_int_range(random, 0, 4)) {
			struct jit_code *code = jit_code_new(start, end - start, time);
			code->method = time;
			code_map_add(map, code);
			for (int at = start; at < end; at++)
				owners[at] = time;
		} else {
			code_map_remove(map, start, end);
		}
		code_map_advance(map, time);
		for (int at = 0; at < SPACE; at++) {
			const struct jit_code *code = code_map_find(map, at);
			if ((code ? code->method : 0) != owners[at])
				ck_abort_msg("address %d at time %d", at, (int)time);
		}
	}
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, an_address_changes_hands_at_the_time_of_the_new_code);
	tcase_add_test(tests, old_news_does_not_replace_newer_code);
	tcase_add_test(tests, a_repeated_record_fills_in_the_same_code);
	tcase_add_test(tests, impossible_ranges_are_no_code);
	tcase_add_test(tests, past_its_budget_a_map_forgets_rather_than_lies);
	tcase_add_loop_test(tests, random_changes_agree_with_an_array, 0, 8);
}
