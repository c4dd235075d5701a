/* What `top` keeps of a live stream. */
#include "analysis/profile/ranking.h"
#include "analysis/top/recent.h"
#include "proto/stream_writer.h"
#include "tests/unit/suite.h"

#define TICK UINT64_C(1000000)
#define KEPT_TICKS 5

static struct stream_writer *begin(struct recent *recent)
{
	struct stream_writer *stream = stream_writer_new(recent_add, recent);
	struct stream_settings settings = { .mode = PROFD__V1__MODE__MODE_CPU, .frequency = 1000 };
	stream_begin(stream, &settings, 0);
	return stream;
}

static uint32_t add_sample(struct stream_writer *stream, uint64_t offset, uint64_t weight)
{
	uint32_t frame = stream_intern_frame(stream, 0, 0, offset, NULL);
	stream_add_sample(stream,
			  &(struct stream_sample){ .stack = stream_intern_stack(stream, 0, frame),
						   .count = 1,
						   .weight = weight });
	return frame;
}

START_TEST(the_last_ticks_are_kept_through_resets_and_pauses)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(_i);
	g_autoptr(recent) recent = recent_new(KEPT_TICKS * TICK, (struct frame_choice){ 0 });
	g_autoptr(stream_writer) stream = begin(recent);
	uint64_t kept[KEPT_TICKS] = { 0 }, taken = 0;
	for (uint64_t tick = 1; tick <= 200; tick++) {
		bool is_paused = g_rand_int_range(chance, 0, 4) == 0;
		recent_pause(recent, is_paused);
		uint64_t weight = 0;
		for (int steps = g_rand_int_range(chance, 0, 6); steps > 0; steps--) {
			uint64_t more = g_rand_int_range(chance, 0, 5);
			if (more)
				add_sample(stream, more, more);
			else
				stream_reset(stream);
			weight += more;
		}
		stream_flush(stream, tick * TICK);
		if (!is_paused)
			kept[taken++ % KEPT_TICKS] = weight;

		g_autoptr(profile) profile = recent_profile(recent, 0);
		uint64_t expected = 0;
		for (size_t i = 0; i < KEPT_TICKS; i++)
			expected += kept[i];
		ck_assert_ptr_null(recent_fault(recent));
		ck_assert_uint_eq(profile->total.weight, expected);
		ck_assert_uint_eq(profile->duration, MIN(taken, KEPT_TICKS) * TICK);
	}
}
END_TEST

START_TEST(a_late_name_reaches_earlier_samples)
{
	g_autoptr(recent) recent = recent_new(KEPT_TICKS * TICK, (struct frame_choice){ 0 });
	g_autoptr(stream_writer) stream = begin(recent);
	uint32_t frame = add_sample(stream, 0x10, TICK);
	stream_flush(stream, TICK);
	stream_name_frame(stream, frame, NAME_FROM_SYMBOL_TABLE,
			  &(struct source_line){ .function = "work" }, 1);
	stream_flush(stream, 2 * TICK);

	g_autoptr(profile) profile = recent_profile(recent, 0);
	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	uint32_t function = g_array_index(ranking, struct rank, 0).place.function;
	ck_assert_str_eq(profile_string(profile, profile_function(profile, function)->name),
			 "work");
}
END_TEST

START_TEST(losses_and_notes_are_told)
{
	g_autoptr(recent) recent = recent_new(TICK, (struct frame_choice){ 0 });
	g_autoptr(stream_writer) stream = begin(recent);
	stream_count_loss(stream, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES, "full", 7);
	stream_add_note(stream, "look");
	stream_flush(stream, TICK);

	g_autoptr(profile) profile = recent_profile(recent, 0);
	ck_assert_uint_eq(profile_lost_of_metric(profile), 7);
	g_autofree char *note = recent_take_note(recent);
	ck_assert_str_eq(note, "look");
	ck_assert_ptr_null(recent_take_note(recent));
}
END_TEST

START_TEST(sampled_hits_meet_the_kernels_count)
{
	g_autoptr(recent) recent = recent_new(TICK, (struct frame_choice){ 0 });
	recent_choose_metric(recent, "page-faults");
	g_autoptr(stream_writer) stream = stream_writer_new(recent_add, recent);
	struct stream_kernel_event event = { .name = "page-faults" };
	stream_begin(stream,
		     &(struct stream_settings){ .kernel_events = &event, .kernel_event_count = 1 },
		     0);
	for (uint32_t tid = 1; tid <= 2; tid++) {
		struct stream_sample hit = { .kernel_event = 1, .count = 1, .weight = 100 };
		hit.thread = stream_define_thread(stream, 0, &(struct stream_thread){ .tid = tid });
		for (int i = 0; i < 50; i++)
			stream_add_hit(stream, &hit);
	}
	Profd__V1__KernelCount counted = PROFD__V1__KERNEL_COUNT__INIT;
	counted.kernel_event = 1;
	counted.count = 10400;
	stream_add_kernel_count(stream, &counted);
	stream_end_reading(stream, 0, TICK);
	stream_flush(stream, TICK);

	g_autoptr(profile) whole = recent_profile(recent, 0), half = recent_profile(recent, 2);
	ck_assert_uint_eq(whole->total.weight, 10400);
	ck_assert_uint_eq(half->total.weight, 5200);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_last_ticks_are_kept_through_resets_and_pauses, 0, 10);
	tcase_add_test(tests, a_late_name_reaches_earlier_samples);
	tcase_add_test(tests, sampled_hits_meet_the_kernels_count);
	tcase_add_test(tests, losses_and_notes_are_told);
}
