/* The names behind -e, the arithmetic of multiplexing, and the rate at which events are sampled. */
#include <asm/unistd.h>
#include <glib/gstdio.h>

#include "base/clock.h"
#include "collectors/events/pmu.h"
#include "collectors/perf/period_ladder.h"
#include "tests/unit/suite.h"

static struct kernel_events *parse(const char *list, const char *expected_others)
{
	g_autofree char *others = NULL;
	struct kernel_events *events = kernel_events_parse(list, &others, NULL);
	ck_assert_ptr_nonnull(events);
	ck_assert_pstr_eq(others, expected_others);
	return events;
}

START_TEST(counters_have_the_numbers_of_the_kernels_header)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "Faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
		{ "cache_misses:k", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
		{ "cpu-cycles:pp", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
		{ "LLC-store-misses", PERF_TYPE_HW_CACHE,
		  PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
			  PERF_COUNT_HW_CACHE_RESULT_MISS << 16 },
		{ "itlb-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_ITLB },
		{ "r1A8:u", PERF_TYPE_RAW, 0x1a8 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(kernel_events) events = parse(cases[i].name, NULL);
		ck_assert_str_eq(events->each->name, cases[i].name);
		ck_assert_uint_eq(events->each->type, cases[i].type);
		ck_assert_uint_eq(events->each->config, cases[i].config);
		ck_assert(events->each->excludes_user == g_str_has_suffix(cases[i].name, ":k"));
		ck_assert(events->each->excludes_kernel == g_str_has_suffix(cases[i].name, ":u"));
	}
}

START_TEST(a_list_is_split_only_between_events)
{
	g_autoptr(kernel_events) events =
		parse("alloc, SYSCALL:P*64\r\nuprobe:/my app:a::f<int, b<c> >,all cs,CS "
		      "uprobe:x:a::operator<<,uprobe:x:operator new[] usdt:lib:p:n read",
		      "alloc,all,read");
	ck_assert_uint_eq(events->count, 6);
	ck_assert(kernel_event_has_call(events->each, __NR_pread64));
	ck_assert(!kernel_event_has_call(events->each, __NR_read));
	ck_assert_str_eq(events->each[1].file, "/my app");
	ck_assert_str_eq(events->each[1].what, "a::f<int, b<c> >");
	ck_assert_str_eq(events->each[3].what, "a::operator<<");
	ck_assert_str_eq(events->each[4].what, "operator new[]");
	ck_assert_str_eq(events->each[5].file, "lib");
}

START_TEST(a_pmus_terms_fill_the_bits_of_their_format)
{
	static const char *const files[][2] = {
		{ "cpu/type", "4\n" },
		{ "cpu/format/event", "config:0-7,32-35\n" },
		{ "cpu/format/edge", "config:18\n" },
		{ "cpu/format/ldlat", "config1:0-15\n" },
		{ "cpu/events/mem-loads", "event=0x1cd,ldlat=3\n" },
	};
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		char *path = g_build_filename(folder, files[i][0], NULL);
		g_ptr_array_insert(made, 0, g_path_get_dirname(path));
		g_mkdir_with_parents(made->pdata[0], 0700);
		g_ptr_array_insert(made, 0, path);
		g_file_set_contents(path, files[i][1], -1, NULL);
	}
	struct kernel_event named = { 0 }, spelt = { 0 }, other = { 0 };
	bool is_right = pmu_find_event(folder, "mem-loads", &named) &&
			pmu_find_event(folder, "cpu/mem-loads,edge,ldlat=30/", &spelt) &&
			!pmu_find_event(folder, "cpu/event=0x1000/", &other) &&
			!pmu_find_event(folder, "cpu/umask=1/", &other);
	for (guint i = 0; i < made->len; i++)
		g_remove(made->pdata[i]);
	g_remove(folder);
	ck_assert(is_right);
	ck_assert(named.type == 4 && named.config == 0x1000000cd && named.config1 == 3);
	ck_assert(spelt.config == 0x1000400cd && spelt.config1 == 30);
}

START_TEST(a_multiplexed_count_is_scaled_by_its_share_of_the_time)
{
	ck_assert_uint_eq(counter_reading_scale((struct counter_reading){ 1000, 40, 10 }), 4000);
	ck_assert_uint_eq(counter_reading_scale((struct counter_reading){ 1000, 40, 40 }), 1000);
	ck_assert_uint_eq(counter_reading_scale((struct counter_reading){ 0, 40, 0 }), 0);
	/* An hour of cycles, whose product with the time has more than 64 bits. */
	struct counter_reading hour = { 3600 * SECOND, 3600 * SECOND, 1200 * SECOND };
	ck_assert_uint_eq(counter_reading_scale(hour), 3 * hour.count);
}

/* Runs a loop of @length hits for 20 s as the kernel would, and returns its first hit's share. */
static double simulate(struct period_ladder *ladder, uint64_t hits_a_second, uint64_t length,
		       uint64_t *samples, uint64_t *weights)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(hits_a_second);
	uint64_t counted[MOST_RUNGS] = { 0 }, hit = 0, on_first = 0;
	for (uint64_t time = 0; time < 20 * SECOND;) {
		uint64_t turn = g_rand_int_range(random, 10 * MILLISECOND, 12 * MILLISECOND);
		for (time += turn; hit < time * hits_a_second / SECOND; hit++) {
			const int rungs[] = { ladder->chosen.fine, ladder->chosen.coarse };
			for (int i = rungs[0] == NO_RUNG; i < 2; i++) {
				if (++counted[rungs[i]] < ladder->periods[rungs[i]])
					continue;
				counted[rungs[i]] = 0;
				uint64_t weight =
					period_ladder_weigh(ladder, rungs[i], time, false);
				*samples += weight > 0;
				*weights += weight;
				on_first += hit % length ? 0 : weight;
			}
		}
		period_ladder_switch(ladder, period_ladder_choose(ladder, time), time);
	}
	return (double)on_first / (double)*weights;
}

START_TEST(the_rate_is_bounded_and_no_loop_stays_in_step)
{
	static const uint64_t rates[] = { 1500, 10000, 25000, 300000 };
	g_random_set_seed(_i);
	struct period_ladder ladder = period_ladder_new(false, 0);
	uint64_t samples = 0, weights = 0, length = ladder.periods[1], hits = rates[_i] * 20;
	double share = simulate(&ladder, rates[_i], length, &samples, &weights);
	ck_assert_uint_le(samples, 20 * EVENT_SAMPLES_A_SECOND + 2 * EVENT_SAMPLES_IN_A_BURST);
	ck_assert_uint_ge(samples, 20 * EVENT_SAMPLES_A_SECOND / 8);
	ck_assert(rates[_i] > EVENT_SAMPLES_A_SECOND || samples == weights);
	ck_assert_double_eq_tol((double)weights / (double)hits, 1, 0.01);
	ck_assert_double_eq_tol(share, 1.0 / (double)length, 0.025);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, counters_have_the_numbers_of_the_kernels_header);
	tcase_add_test(tests, a_list_is_split_only_between_events);
	tcase_add_test(tests, a_pmus_terms_fill_the_bits_of_their_format);
	tcase_add_test(tests, a_multiplexed_count_is_scaled_by_its_share_of_the_time);
	tcase_add_loop_test(tests, the_rate_is_bounded_and_no_loop_stays_in_step, 0, 4);
}
