/* A recording's output, on real files and pipes. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/resource.h>

#include "analysis/profile/builder/builder.h"
#include "daemon/recording/output.h"
#include "tests/unit/proto/scratch.h"
#include "tests/unit/suite.h"

#define PERIOD 1000000

static void enter_folder(void)
{
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	ck_assert_int_eq(chdir(folder), 0);
}

static struct stream_writer *begin(struct output *output)
{
	struct stream_settings settings = { .mode = PROFD__V1__MODE__MODE_CPU, .frequency = 1000 };
	stream_begin(output_stream(output), &settings, 0);
	return output_stream(output);
}

/* Adds samples in work() that hardly compress, and flushes. */
static void add_samples(struct stream_writer *stream, int count)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(count);
	uint32_t frame = stream_intern_frame(stream, 0, 0, 0x10, NULL);
	stream_name_frame(stream, frame, NAME_FROM_SYMBOL_TABLE,
			  &(struct source_line){ .function = "work" }, 1);
	struct stream_sample sample = { .stack = stream_intern_stack(stream, 0, frame),
					.count = 1,
					.weight = PERIOD };
	for (int i = 0; i < count; i++) {
		sample.ip = sample.sp = sample.fp = (uint64_t)g_rand_int(chance) << 30;
		stream_add_sample(stream, &sample);
	}
	stream_flush(stream, 1);
}

static gboolean finish(struct output *output, GError **error)
{
	stream_end(output_stream(output), 2);
	return output_finish(output, error);
}

static void *load(void *path)
{
	struct profile *profile = profile_new();
	g_autoptr(filter) filter = filter_new();
	g_autoptr(builder) builder = builder_new(profile, filter, PROFILE_WHOLE);
	g_autoptr(stream_reader) reader = stream_reader_open(path, NULL);
	ck_assert(reader && builder_read(builder, reader, NULL));
	return profile;
}

static void assert_contents(const char *path, const char *expected)
{
	g_autofree char *text = NULL;
	ck_assert(g_file_get_contents(path, &text, NULL, NULL));
	ck_assert_str_eq(text, expected);
}

START_TEST(an_earlier_file_moves_only_when_the_stream_begins)
{
	g_file_set_contents("profile.profd", "earlier", -1, NULL);
	output_free(output_open(NULL, NULL, NULL));
	assert_contents("profile.profd", "earlier");

	g_autoptr(output) output = output_open(NULL, NULL, NULL);
	add_samples(begin(output), 10);
	ck_assert(finish(output, NULL));
	assert_contents("profile.profd.old", "earlier");
	g_autoptr(profile) profile = load("profile.profd");
	ck_assert(profile->total.samples == 10 && !profile->was_cut);
	GStatBuf status;
	g_stat("profile.profd", &status);
	ck_assert_uint_eq(output_progress(output).bytes, status.st_size);
	ck_assert_uint_eq(status.st_mode & 0777, 0600);
}
END_TEST

START_TEST(an_ending_picks_an_export_and_the_summary_tells_of_it)
{
	g_autoptr(output) output = output_open("x.folded", NULL, NULL);
	add_samples(begin(output), 1200);
	ck_assert(finish(output, NULL));
	assert_contents("x.folded", "work 1200\n");

	FILE *summary = fopen("summary", "we");
	output_print_summary(output, summary);
	fclose(summary);
	assert_contents("summary", "\nHottest functions\n"
				   "     Self    Time  Module  Function\n"
				   "  100.00%  1.20 s          work\n\n"
				   "1,200 samples, 100.00% whole, 100.00% named, 0 lost\n"
				   "Wrote x.folded (10 B).\n");
}
END_TEST

START_TEST(what_was_written_before_a_failure_stays_readable)
{
	struct rlimit before;
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100000, before.rlim_max });
	g_autoptr(output) output = output_open(NULL, NULL, NULL);
	add_samples(begin(output), 100);
	add_samples(output_stream(output), 50000);
	g_autoptr(GError) error = NULL;
	gboolean is_done = finish(output, &error);
	setrlimit(RLIMIT_FSIZE, &before);
	ck_assert(!is_done && strstr(error->message, "limit on a file's size"));
	g_autoptr(profile) profile = load("profile.profd");
	ck_assert(profile->total.samples >= 100 && profile->was_cut);
}
END_TEST

START_TEST(a_stalled_reader_costs_samples_that_are_counted)
{
	const int count = 600000;
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	int idle_reader = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(output) output = output_open("fifo", NULL, NULL);
	add_samples(begin(output), count);
	uint64_t lost = output_progress(output).lost_samples;
	ck_assert_uint_gt(lost, 0);

	GThread *reader = g_thread_new("reader", load, "fifo");
	ck_assert(finish(output, NULL));
	g_autoptr(profile) profile = g_thread_join(reader);
	ck_assert_uint_eq(profile_lost(profile, 0), lost);
	ck_assert_uint_eq(profile->total.samples + lost, count);
	close(idle_reader);
}
END_TEST

START_TEST(a_stalled_reader_costs_hits_but_not_the_kernels_count)
{
	const uint64_t count = 600000, reading = 1000;
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	int idle_reader = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(output) output = output_open("fifo", NULL, NULL);
	struct stream_writer *stream = output_stream(output);
	struct stream_kernel_event event = { .name = "page-faults" };
	stream_begin(stream,
		     &(struct stream_settings){ .kernel_events = &event, .kernel_event_count = 1 },
		     0);
	Profd__V1__KernelCount counted = PROFD__V1__KERNEL_COUNT__INIT;
	counted.kernel_event = 1;
	counted.count = reading;
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	struct stream_sample hit = { .kernel_event = 1, .count = 1, .weight = 1 };
	while (++hit.time <= count) {
		hit.duration = hit.bytes = (uint64_t)g_rand_int(chance) << 30;
		stream_add_hit(stream, &hit);
		if (hit.time % reading)
			continue;
		stream_add_kernel_count(stream, &counted);
		stream_end_reading(stream, hit.time - reading + 1, hit.time + 1);
	}
	stream_flush(stream, 1);
	uint64_t lost = output_progress(output).lost_events;
	ck_assert_uint_gt(lost, 0);

	GThread *reader = g_thread_new("reader", load, "fifo");
	ck_assert(finish(output, NULL));
	g_autoptr(profile) profile = g_thread_join(reader);
	ck_assert_uint_eq(profile->total.weight, count);
	ck_assert_uint_eq(profile->total.samples + lost, count);
	ck_assert_uint_eq(profile->hits->without_stack, lost);
	close(idle_reader);
}
END_TEST

START_TEST(a_reader_that_never_reads_ends_the_recording)
{
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	int idle_reader = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(output) output = output_open("fifo", NULL, NULL);
	struct stream_writer *stream = begin(output);
	g_autofree char *note = g_strnfill(60000, 'x');
	for (int i = 0; i < 600; i++)
		stream_add_note(stream, note);
	g_autoptr(GError) error = NULL;
	ck_assert(!finish(output, &error) && strstr(error->message, "stopped taking data"));
	close(idle_reader);
}
END_TEST

START_TEST(a_closed_pipe_is_an_error_and_no_signal)
{
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	int reader = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(output) output = output_open("fifo", NULL, NULL);
	close(reader);
	begin(output);
	g_autoptr(GError) error = NULL;
	ck_assert(!finish(output, &error) && strstr(error->message, "closed the pipe"));
	ck_assert(!output_check(output, NULL));
}
END_TEST

static uint64_t size_of_sleepers(uint32_t threads, uint64_t seconds)
{
	g_autoptr(output) output = output_open(NULL, NULL, NULL);
	struct stream_writer *stream = begin(output);
	for (uint32_t i = 0; i < threads; i++)
		stream_define_thread(stream, 0, &(struct stream_thread){ .tid = i });
	for (uint64_t second = 1; second <= seconds; second++) {
		g_autoptr(GRand) chance = g_rand_new_with_seed(1);
		for (uint32_t i = 1; i <= threads; i++)
			stream_add_sample(stream, &(struct stream_sample){
							  .time = second * 1000000007,
							  .weight = 1000000000 + second * 977,
							  .count = 99,
							  .thread = i,
							  .sp = (uint64_t)g_rand_int(chance) << 12,
							  .state = 2,
							  .cpu = -1 });
		stream_flush(stream, second * 1000000007);
	}
	ck_assert(finish(output, NULL));
	return output_progress(output).bytes;
}

START_TEST(threads_that_go_on_sleeping_take_almost_no_room)
{
	uint64_t each_second = (size_of_sleepers(10000, 21) - size_of_sleepers(10000, 1)) / 20;
	ck_assert_uint_lt(each_second, 500);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_folder, NULL);
	tcase_add_test(tests, an_earlier_file_moves_only_when_the_stream_begins);
	tcase_add_test(tests, an_ending_picks_an_export_and_the_summary_tells_of_it);
	tcase_add_test(tests, what_was_written_before_a_failure_stays_readable);
	tcase_add_test(tests, a_stalled_reader_costs_samples_that_are_counted);
	tcase_add_test(tests, a_stalled_reader_costs_hits_but_not_the_kernels_count);
	tcase_add_test(tests, a_reader_that_never_reads_ends_the_recording);
	tcase_add_test(tests, a_closed_pipe_is_an_error_and_no_signal);
	tcase_add_test(tests, threads_that_go_on_sleeping_take_almost_no_room);
}
