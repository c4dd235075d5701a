/* What the sink gets of the kernel's running totals, where a counter shares the hardware. */
#include "collectors/capture.h"
#include "tests/unit/suite.h"

struct noting_sink {
	struct sink base;
	/* The last hit's weight, and the last reading's gains by source. */
	uint64_t weight;
	struct hit_total gains[2];
};

static void take_hit(struct sink *base, const struct hit *hit)
{
	((struct noting_sink *)base)->weight = hit->sample.weight;
}

static void take_totals(struct sink *base, uint64_t start, uint64_t end,
			const struct hit_total *gains, size_t count)
{
	struct noting_sink *sink = (struct noting_sink *)base;
	sink->gains[0] = sink->gains[1] = (struct hit_total){ 0 };
	for (size_t i = 0; i < count; i++)
		sink->gains[gains[i].source] = gains[i];
}

START_TEST(a_multiplexed_counter_is_scaled_and_its_neighbour_is_not)
{
	static const struct {
		uint64_t count, enabled, running, gain, weight;
	} steps[] = {
		{ 0, 100, 0, 0, 10 },
		{ 1000, 400, 100, 4000, 40 },
		/* The scaled count falls to 3,000, and gains only what then passes 4,000. */
		{ 1500, 600, 300, 0, 20 },
		{ 4000, 1500, 1200, 1000, 13 },
	};
	struct noting_sink sink = { .base = { .take_hit = take_hit, .take_totals = take_totals } };
	struct capture capture = { .sink = &sink.base, .hit_totals = hit_totals_new() };
	capture_define_source(&capture, (struct hit_source){ .name = "cycles" });
	capture_define_source(&capture, (struct hit_source){ .name = "page-faults" });
	uint64_t enabled = 0, running = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		capture_set_total(&capture,
				  &(struct hit_total){ .count = steps[i].count,
						       .time_enabled = steps[i].enabled,
						       .time_running = steps[i].running });
		capture_set_total(&capture,
				  &(struct hit_total){ .source = 1, .count = 7 * (i + 1) });
		capture_pass_totals(&capture, i + 1);
		ck_assert_uint_eq(sink.gains[0].count, steps[i].gain);
		ck_assert_uint_eq(sink.gains[1].count, 7);
		enabled += sink.gains[0].time_enabled;
		running += sink.gains[0].time_running;
		ck_assert(enabled == steps[i].enabled && running == steps[i].running);

		capture_take_hit(&capture, &(struct hit){ .sample.weight = 10 });
		ck_assert_uint_eq(sink.weight, steps[i].weight);
		capture_take_hit(&capture, &(struct hit){ .source = 1, .sample.weight = 10 });
		ck_assert_uint_eq(sink.weight, 10);
	}
	hit_totals_free(capture.hit_totals);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_multiplexed_counter_is_scaled_and_its_neighbour_is_not);
}
