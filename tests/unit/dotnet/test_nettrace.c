/* .NET's stream of events, as its format's description has it, whole, cut up and damaged. */
#include "stacks/runtimes/dotnet/nettrace.h"
#include "tests/unit/suite.h"

enum kind { LOAD = 1, ENTRY_POINT, RUNDOWN_BEGIN, RUNDOWN_METHOD, RUNDOWN_END, OTHER };

#define ADD(array, type, ...)                                               \
	g_byte_array_append(array, (const guint8 *)(type[]){ __VA_ARGS__ }, \
			    sizeof((type[]){ __VA_ARGS__ }))

static void add_text(GByteArray *to, const char *text)
{
	glong length;
	g_autofree gunichar2 *units = g_utf8_to_utf16(text, -1, NULL, &length, NULL);
	g_byte_array_append(to, (const guint8 *)units, 2 * (length + 1));
}

static void add_varint(GByteArray *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		ADD(to, uint8_t, number | 0x80);
	ADD(to, uint8_t, number);
}

/* Takes @body over. The event comes 100 ns after the one before, and has any of the other fields.
 */
static void add_event(GByteArray *block, enum kind kind, GByteArray *body, GRand *random)
{
	uint8_t has = g_rand_int(random) | 129;
	ADD(block, uint8_t, has);
	add_varint(block, kind);
	for (int i = 3 * !!(has & 2) + !!(has & 4) + !!(has & 8); i > 0; i--)
		add_varint(block, g_rand_int(random));
	add_varint(block, 100);
	for (int i = !!(has & 16) + !!(has & 32); i > 0; i--)
		ADD(block, uint64_t, 1, 2);
	add_varint(block, body->len);
	g_byte_array_append(block, body->data, body->len);
	g_byte_array_unref(body);
}

static GByteArray *block_new(void)
{
	return ADD(g_byte_array_new(), uint16_t, 20, 1, 0, 0, 0, 0, 0, 0, 0, 0);
}

/* Takes @block over. */
static void add_block(GByteArray *stream, const char *type, GByteArray *block)
{
	ADD(stream, uint8_t, 5, 5, 1);
	ADD(stream, uint32_t, 2, 2, strlen(type));
	g_byte_array_append(stream, (const guint8 *)type, strlen(type));
	ADD(stream, uint8_t, 6);
	ADD(stream, uint32_t, block->len);
	while (stream->len % 4)
		ADD(stream, uint8_t, 0);
	g_byte_array_append(stream, block->data, block->len);
	ADD(stream, uint8_t, 6);
	g_byte_array_unref(block);
}

static GByteArray *method_event(uint64_t start, const char *type, const char *method)
{
	GByteArray *body = ADD(g_byte_array_new(), uint64_t, 1, 2, start);
	ADD(body, uint32_t, 16, 0, 8);
	add_text(body, type);
	add_text(body, method);
	return body;
}

static GByteArray *make_stream(GRand *random, bool is_rundown_whole)
{
	static const char magic[] = "Nettrace\x14\0\0\0!FastSerialization.1";
	GByteArray *stream = g_byte_array_append(g_byte_array_new(), (const guint8 *)magic, 32);
	GByteArray *block = block_new();
	static const uint32_t ids[] = { 0, 143, 159, 148, 144, 146, 143 };
	for (enum kind kind = LOAD; kind <= OTHER; kind++) {
		GByteArray *body = ADD(g_byte_array_new(), uint32_t, kind);
		add_text(body, kind <= ENTRY_POINT ? DOTNET_PROVIDER : DOTNET_RUNDOWN_PROVIDER);
		add_event(block, 0, ADD(body, uint32_t, ids[kind]), random);
	}
	add_block(stream, "MetadataBlock", block);
	add_block(stream, "StackBlock", ADD(g_byte_array_new(), uint8_t, 1, 2, 3));

	block = block_new();
	add_event(block, LOAD, method_event(0x100, "A.List`1[System.Int32]", "Größe"), random);
	add_event(block, RUNDOWN_BEGIN, g_byte_array_new(), random);
	add_event(block, RUNDOWN_METHOD, method_event(0x200, "dynamicClass", "Made"), random);
	add_event(block, OTHER, method_event(0x300, "Not", "AMethod"), random);
	for (uint64_t start = 0; start <= 0x400; start += 0x400) {
		GByteArray *body = ADD(g_byte_array_new(), uint64_t, 1);
		add_text(body, "A");
		add_text(body, "Precompiled");
		add_text(body, "void ()");
		add_event(block, ENTRY_POINT, ADD(body, uint64_t, start), random);
	}
	if (is_rundown_whole)
		add_event(block, RUNDOWN_END, g_byte_array_new(), random);
	add_block(stream, "EventBlock", block);
	return ADD(stream, uint8_t, 1);
}

static void read_in_pieces(struct code_reading *reading, const GByteArray *stream, GRand *random)
{
	for (size_t offset = 0, end = 0; end < stream->len && !reading->problem;) {
		end += g_rand_int_range(random, 1, 200);
		end = MIN(end, stream->len);
		offset += nettrace_read(reading, stream->data + offset, end - offset);
		ck_assert_uint_le(offset, end);
	}
}

START_TEST(methods_are_read_however_the_stream_arrives)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(GByteArray) stream = make_stream(random, _i % 2);
	g_autoptr(code_map) map = code_map_new(NULL);
	g_auto(code_reading) reading = { .map = map, .now = 1000 };
	read_in_pieces(&reading, stream, random);

	ck_assert_pstr_eq(reading.problem,
			  _i % 2 ? NULL : "the runtime had no room for all its methods");
	ck_assert_str_eq(code_map_find(map, 0x10f)->name, "A.List`1.Größe");
	ck_assert_str_eq(code_map_find(map, 0x200)->name, "Made");
	ck_assert_uint_eq(code_map_find(map, 0x200)->time, 300);
	ck_assert(!code_map_find(map, 0x110) && !code_map_find(map, 0x300));
	ck_assert_uint_eq(reading.entry_points.length, 1);
	const struct jit_code *entry = g_queue_peek_head(&reading.entry_points);
	ck_assert(entry->start == 0x400 && g_str_equal(entry->name, "A.Precompiled"));
}
END_TEST

START_TEST(a_damaged_stream_is_read_no_further_than_it_goes)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	for (int round = 0; round < 200; round++) {
		g_autoptr(GByteArray) stream = make_stream(random, true);
		guint at = g_rand_int_range(random, 0, (gint32)stream->len);
		stream->data[at] ^= g_rand_int_range(random, 1, 256);
		g_autoptr(code_map) map = code_map_new(NULL);
		g_auto(code_reading) reading = { .map = map, .now = 1000 };
		read_in_pieces(&reading, stream, random);
		ck_assert(at >= 32 || reading.problem);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, methods_are_read_however_the_stream_arrives, 0, 20);
	tcase_add_loop_test(tests, a_damaged_stream_is_read_no_further_than_it_goes, 0, 5);
}
