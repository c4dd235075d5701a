/* What the writer is given, the reader gets back. */
#include <string.h>
#include <zstd.h>

#include "proto/sample_batch.h"
#include "tests/unit/proto/scratch.h"
#include "tests/unit/suite.h"

#define REGISTER_COUNT 2

static struct stream_writer *begin(GByteArray *bytes)
{
	static const char *const registers[] = { "rax", "rbx", NULL };
	struct stream_writer *stream = stream_writer_new(gather_packet, bytes);
	stream_begin(stream, &(struct stream_settings){ .register_names = registers }, 1);
	return stream;
}

static uint64_t any_number(GRand *chance)
{
	return ((uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance)) >>
	       g_rand_int_range(chance, 0, 64);
}

static struct stream_sample any_sample(GRand *chance, uint64_t *registers)
{
	struct stream_sample sample;
	memset(&sample, 0, sizeof(sample));
	uint64_t *wide[] = { &sample.time, &sample.weight, &sample.ip,	 &sample.sp,
			     &sample.fp,   &registers[0],  &registers[1] };
	for (size_t i = 0; i < G_N_ELEMENTS(wide); i++)
		*wide[i] = any_number(chance);
	uint32_t *narrow[] = { &sample.thread, &sample.stack, &sample.count, &sample.system_call,
			       &sample.label_set };
	for (size_t i = 0; i < G_N_ELEMENTS(narrow); i++)
		*narrow[i] = any_number(chance);
	sample.cpu = g_rand_int_range(chance, -1, 9);
	sample.state = g_rand_int_range(chance, 0, 5);
	sample.gil = g_rand_int_range(chance, 0, 4);
	sample.registers = registers;
	return sample;
}

static bool samples_equal(const struct stream_sample *a, const struct stream_sample *b)
{
	return memcmp(a, b, offsetof(struct stream_sample, state)) == 0 && a->state == b->state &&
	       a->gil == b->gil &&
	       memcmp(a->registers, b->registers, REGISTER_COUNT * sizeof(uint64_t)) == 0;
}

START_TEST(every_field_of_every_sample_returns)
{
	const size_t count = 3 * SAMPLE_BATCH_CAPACITY;
	uint64_t registers[REGISTER_COUNT];
	g_autoptr(GRand) chance = g_rand_new_with_seed(_i);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(stream_writer) stream = begin(bytes);
	for (size_t i = 0; i < count; i++) {
		struct stream_sample sample = any_sample(chance, registers);
		stream_add_sample(stream, &sample);
		if (i == 100)
			stream_flush(stream, 5);
	}
	stream_end(stream, 9);

	g_rand_set_seed(chance, _i);
	size_t equal = 0;
	g_autoptr(stream_reader) reader = read_bytes(bytes->data, bytes->len, NULL);
	for (const Profd__V1__Packet *packet; (packet = stream_reader_next(reader, NULL));) {
		if (packet->kind_case != PROFD__V1__PACKET__KIND_SAMPLE_HITS)
			continue;
		struct sample_cursor cursor;
		ck_assert(sample_cursor_start(&cursor, packet->sample_hits, REGISTER_COUNT));
		while (sample_cursor_step(&cursor)) {
			struct stream_sample expected = any_sample(chance, registers);
			equal += samples_equal(&cursor.sample, &expected);
		}
	}
	ck_assert_uint_eq(equal, count);
	ck_assert(!stream_reader_was_cut(reader));
}
END_TEST

START_TEST(columns_of_zeros_are_left_out)
{
	g_autofree struct sample_columns *columns = sample_columns_new(REGISTER_COUNT);
	sample_columns_add(columns, &(struct stream_sample){ .cpu = -1 });
	sample_columns_add(columns, &(struct stream_sample){ .cpu = -1, .stack = 7 });
	Profd__V1__SampleBatch batch;
	ck_assert(sample_columns_take(columns, &batch));
	/* A tag, a length and the two stacks. */
	ck_assert_uint_eq(profd__v1__sample_batch__get_packed_size(&batch), 4);
	ck_assert(!sample_columns_take(columns, &batch));
}
END_TEST

START_TEST(packets_stay_small_and_text_is_valid)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(stream_writer) stream = begin(bytes);
	g_autofree char *huge = g_strnfill(1 << 20, '\xff');
	const char *arguments[] = { huge, huge, huge, huge, huge, huge, huge, NULL };
	for (uint32_t i = 1; i <= 200000; i++) {
		uint32_t frame = stream_intern_frame(stream, 0, 0, UINT64_MAX - i, NULL);
		stream_intern_stack(stream, 0, frame);
		stream_name_frame(stream, frame, 0, &(struct source_line){ "f", .line = ~i }, 1);
		if (i % 40000)
			continue;
		huge[i / 40000] = 'x';
		stream_intern_string(stream, huge);
		stream_define_process(stream, 0,
				      &(struct stream_process){ .arguments = arguments });
	}
	stream_end(stream, 2);

	size_t frames = 0, names = 0;
	g_autoptr(stream_reader) reader = read_bytes(bytes->data, bytes->len, NULL);
	for (const Profd__V1__Packet *packet; (packet = stream_reader_next(reader, NULL));) {
		ck_assert_uint_lt(profd__v1__packet__get_packed_size(packet), 1 << 20);
		if (packet->kind_case == PROFD__V1__PACKET__KIND_NAMES)
			names += packet->names->n_frames;
		if (packet->kind_case != PROFD__V1__PACKET__KIND_DEFINITIONS)
			continue;
		frames += packet->definitions->n_frame_kinds;
		for (size_t i = 0; i < packet->definitions->n_strings; i++)
			ck_assert(g_utf8_validate(packet->definitions->strings[i], -1, NULL));
	}
	ck_assert_uint_eq(frames, 200000);
	ck_assert_uint_eq(names, 200000);
}
END_TEST

/* Flushes after each packet, as if each were a second's worth, and notes where each ends. */
struct cut_file {
	ZSTD_CCtx *zstd;
	GByteArray *bytes;
	GArray *ends;
};

static void add_packet(const Profd__V1__Packet *packet, void *data)
{
	struct cut_file *file = data;
	g_autoptr(GByteArray) raw = g_byte_array_new();
	stream_append_packet(raw, packet);
	uint8_t compressed[1024];
	ZSTD_outBuffer out = { compressed, sizeof(compressed), 0 };
	bool is_last = packet->kind_case == PROFD__V1__PACKET__KIND_END;
	if (file->zstd)
		ZSTD_compressStream2(file->zstd, &out, &(ZSTD_inBuffer){ raw->data, raw->len, 0 },
				     is_last ? ZSTD_e_end : ZSTD_e_flush);
	g_byte_array_append(file->bytes, file->zstd ? compressed : raw->data,
			    file->zstd ? out.pos : raw->len);
	g_array_append_val(file->ends, file->bytes->len);
}

START_TEST(every_cut_gives_the_whole_packets_before_it)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(guint));
	struct cut_file file = { _i ? ZSTD_createCCtx() : NULL, bytes, ends };
	g_autoptr(stream_writer) stream = stream_writer_new(add_packet, &file);
	stream_begin(stream, &(struct stream_settings){ .target = "app" }, 1);
	for (uint32_t i = 1; i <= 200; i++) {
		stream_add_sample(stream, &(struct stream_sample){ .time = i, .count = 1 });
		if (i % 64 == 0)
			stream_flush(stream, i);
	}
	stream_end(stream, 200);
	ZSTD_freeCCtx(file.zstd);

	for (guint size = 0, whole = 0; size <= bytes->len; size++) {
		whole += size == g_array_index(ends, guint, whole);
		g_autoptr(GError) error = NULL;
		g_autoptr(stream_reader) reader = read_bytes(bytes->data, size, &error);
		guint count = 0;
		while (reader && stream_reader_next(reader, &error))
			count++;
		ck_assert_uint_eq(count, whole);
		ck_assert(!error == (whole > 0));
		ck_assert(error || stream_reader_was_cut(reader) == (size < bytes->len));
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_field_of_every_sample_returns, 0, 3);
	tcase_add_test(tests, columns_of_zeros_are_left_out);
	tcase_add_test(tests, packets_stay_small_and_text_is_valid);
	tcase_add_loop_test(tests, every_cut_gives_the_whole_packets_before_it, 0, 2);
}
