/* Seeded random recordings through the writer, the reader and the model, whole and damaged. */
#include <stdlib.h>

#include "analysis/export/formats.h"
#include "analysis/export/stream_copy.h"
#include "analysis/profile/ranking.h"
#include "analysis/report/report.h"
#include "tests/unit/proto/scratch.h"
#include "tests/unit/suite.h"

#define FUNCTION_COUNT 8
#define TRUNCATED PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED

/* The figures that a recording must give, summed the slow way as it is made. */
struct truth {
	struct amount all;
	uint64_t truncated_samples;
	uint64_t self[FUNCTION_COUNT], total[FUNCTION_COUNT];
};

/* The frame of function @inner, inlined into @outer where the two differ. */
static uint32_t make_frame(struct stream_writer *stream, int outer, int inner)
{
	bool is_new;
	uint32_t frame = stream_intern_frame(stream, 0, 1, outer * FUNCTION_COUNT + inner, &is_new);
	const char names[2][2] = { { '0' + inner }, { '0' + outer } };
	const struct source_line lines[] = { { names[0], "a.c", .line = outer },
					     { names[1], "b.c", .line = inner } };
	if (is_new)
		stream_name_frame(stream, frame, NAME_FROM_DEBUG_INFO, lines,
				  inner == outer ? 1 : 2);
	return frame;
}

static void add_random_sample(struct stream_writer *stream, GRand *chance, struct truth *truth)
{
	uint32_t word = stream_intern_string(stream, "word");
	struct stream_sample sample = {
		.time = truth->all.weight,
		.thread = 1,
		.count = g_rand_int_range(chance, 1, 4),
		.weight = g_rand_int_range(chance, 1, 3000000),
		.state = g_rand_int_range(chance, 0, 4),
		.system_call = g_rand_boolean(chance) ? word : 0,
		.label_set =
			stream_intern_label_set(stream, &word, &word, g_rand_boolean(chance), word),
	};
	if (g_rand_int_range(chance, 0, 10) == 0) {
		sample.stack = stream_intern_stack(
			stream, 0, stream_intern_frame(stream, TRUNCATED, 0, 1, NULL));
		truth->truncated_samples += sample.count;
	}
	bool is_in_stack[FUNCTION_COUNT] = { false };
	int inner = 0;
	for (int depth = g_rand_int_range(chance, 1, 7); depth > 0; depth--) {
		int outer = g_rand_int_range(chance, 0, FUNCTION_COUNT);
		inner = g_rand_boolean(chance) ? outer
					       : g_rand_int_range(chance, 0, FUNCTION_COUNT);
		sample.stack =
			stream_intern_stack(stream, sample.stack, make_frame(stream, outer, inner));
		is_in_stack[outer] = is_in_stack[inner] = true;
	}
	stream_add_sample(stream, &sample);
	amount_add(&truth->all, (struct amount){ sample.count, sample.weight });
	truth->self[inner] += sample.weight;
	for (int i = 0; i < FUNCTION_COUNT; i++)
		truth->total[i] += is_in_stack[i] ? sample.weight : 0;
}

static GByteArray *make_recording(GRand *chance, int samples_per_segment, struct truth *truth)
{
	GByteArray *bytes = g_byte_array_new();
	g_autoptr(stream_writer) stream = stream_writer_new(gather_packet, bytes);
	stream_begin(
		stream,
		&(struct stream_settings){ .mode = PROFD__V1__MODE__MODE_WALL, .frequency = 999 },
		1);
	for (int segment = 0; segment < 3; segment++) {
		stream_reset(stream);
		stream_define_mapping(stream, &(struct stream_mapping){ .path = "/bin/app" });
		stream_define_process(stream, 0,
				      &(struct stream_process){ .pid = 5, .name = "app" });
		stream_define_thread(stream, 0, &(struct stream_thread){ 1, 5, .name = "main" });
		stream_count_loss(stream, 0, "ring full", 2);
		for (int i = 0; i < samples_per_segment; i++)
			add_random_sample(stream, chance, truth);
	}
	stream_end(stream, truth->all.weight);
	return bytes;
}

static struct profile *load(const GByteArray *bytes, enum profile_detail detail, GError **error)
{
	g_autoptr(profile) profile = profile_new();
	g_autoptr(filter) filter = filter_new();
	g_autoptr(builder) builder = builder_new(profile, filter, detail);
	g_autoptr(stream_reader) reader = read_bytes(bytes->data, bytes->len, error);
	return reader && builder_read(builder, reader, error) ? g_steal_pointer(&profile) : NULL;
}

START_TEST(functions_get_their_true_self_and_total_time)
{
	enum profile_detail detail = _i % 2 ? PROFILE_BRIEF : PROFILE_WHOLE;
	g_autoptr(GRand) chance = g_rand_new_with_seed(_i);
	struct truth truth = { 0 };
	g_autoptr(GByteArray) bytes = make_recording(chance, 2000, &truth);
	g_autoptr(profile) profile = load(bytes, detail, NULL);
	ck_assert_uint_eq(profile->total.samples, truth.all.samples);
	ck_assert_uint_eq(profile->total.weight, truth.all.weight);
	ck_assert_uint_eq(profile_truncated_samples(profile), truth.truncated_samples);
	ck_assert_uint_eq(profile_lost(profile, 0), 6);
	ck_assert_uint_eq(blob_table_count(&profile->threads), 1);

	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	ck_assert_uint_eq(ranking->len, FUNCTION_COUNT + 1);
	for (guint i = 0; i < FUNCTION_COUNT; i++) {
		const struct rank *rank = &g_array_index(ranking, struct rank, i);
		int function =
			*profile_string(profile,
					profile_function(profile, rank->place.function)->name) -
			'0';
		ck_assert_uint_eq(rank->self.weight, truth.self[function]);
		ck_assert(detail == PROFILE_BRIEF || rank->total.weight == truth.total[function]);
	}
}
END_TEST

static void show_every_way(const struct profile *profile, const GByteArray *bytes)
{
	FILE *nowhere = fopen("/dev/null", "we");
	report_print_text(profile, &(struct report_options){ .limit = 9, .by_line = true },
			  nowhere);
	report_print_json(profile, &(struct report_options){ .limit = 1 }, nowhere);
	report_print_summary(profile, 0, nowhere);
	fclose(nowhere);

	g_autoptr(destination) destination =
		destination_open("/dev/null", DESTINATION_BY_UMASK, NULL);
	g_autoptr(encoder) encoder = encoder_new(destination, COMPRESSION_NONE);
	folded_write(profile, encoder);
	pprof_write(profile, encoder);
	g_autoptr(filter) filter = filter_new();
	g_ptr_array_add(filter->threads, g_strdup("m*"));
	filter->from = 1000;
	g_autoptr(profile) totals = profile_new();
	g_autoptr(stream_reader) reader = read_bytes(bytes->data, bytes->len, NULL);
	ck_assert(stream_copy(reader, filter, COPY_USERS_CHOICE, totals, encoder, NULL));
}

START_TEST(a_damaged_stream_is_shown_or_refused_with_a_cure)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(7);
	int shown = 0, refused = 0;
	for (int round = 0; round < 2000; round++) {
		g_autoptr(GByteArray) bytes = make_recording(chance, 3, &(struct truth){ 0 });
		for (int i = g_rand_int_range(chance, 1, 3); i > 0; i--) {
			uint8_t *byte = &bytes->data[g_rand_int_range(chance, 0, bytes->len)];
			*byte = g_rand_boolean(chance) ? g_rand_int(chance) : *byte + 1u;
		}
		g_autoptr(GError) error = NULL;
		g_autoptr(profile) profile = load(bytes, PROFILE_WHOLE, &error);
		if (profile)
			show_every_way(profile, bytes);
		else
			ck_assert_ptr_nonnull(strstr(error->message, ".\n"));
		*(profile ? &shown : &refused) += 1;
	}
	ck_assert_int_gt(MIN(shown, refused), 200);
}
END_TEST

START_TEST(a_time_splits_a_sample_into_parts_that_add_up)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(3);
	for (int round = 0; round < 2000; round++) {
		struct stream_sample whole = { .time = g_rand_int_range(chance, 0, 2000),
					       .count = g_rand_int_range(chance, 1, 50),
					       .weight = g_rand_int_range(chance, 0, 1500) };
		uint64_t split = g_rand_int_range(chance, 1, 2000);
		const struct time_window sides[] = { { 0, split }, { split, UINT64_MAX } };
		struct amount sum = { 0 };
		for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
			struct stream_sample part = whole;
			if (time_window_clip(sides[i], &part))
				amount_add(&sum, (struct amount){ part.count, part.weight });
		}
		ck_assert(sum.samples == whole.count && sum.weight == whole.weight);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, functions_get_their_true_self_and_total_time, 0, 4);
	tcase_add_test(tests, a_damaged_stream_is_shown_or_refused_with_a_cure);
	tcase_add_test(tests, a_time_splits_a_sample_into_parts_that_add_up);
}
