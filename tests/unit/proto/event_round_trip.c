/* Events return as they were given, by either way in, and are packed as protobuf-c packs them. */
#include <string.h>

#include "proto/event_cursor.h"
#include "tests/unit/proto/scratch.h"
#include "tests/unit/suite.h"

#define EVENT_COUNT 100000
#define LONGEST_ARRAY 40
#define LONGEST_RUN 300
#define FIELD(kind)                                                               \
	{                                                                         \
		.name = "field", .type = PROFD__V1__FIELD_TYPE__FIELD_TYPE_##kind \
	}

enum { TYPE_BARE = 1, TYPE_CALL, TYPE_MIXED, TYPE_WITH_ARRAY, TYPE_COUNT };

static const struct stream_event_type types[TYPE_COUNT] = {
	[TYPE_BARE] = { "bare", "", 0, {} },
	[TYPE_CALL] = { "call", "", 1, { FIELD(ADDRESS) } },
	[TYPE_MIXED] = { "mixed", "", 3, { FIELD(NUMBER), FIELD(REAL), FIELD(ADDRESS) } },
	[TYPE_WITH_ARRAY] = { "array", "", 2, { FIELD(NUMBER), FIELD(ARRAY) } },
};

static uint64_t any_number(GRand *chance)
{
	return ((uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance)) >>
	       g_rand_int_range(chance, 0, 64);
}

static struct stream_event *make_events(GRand *chance, const uint64_t *elements)
{
	struct stream_event *events = g_new0(struct stream_event, EVENT_COUNT), event = { 0 };
	for (size_t i = 0; i < EVENT_COUNT; i++) {
		if (!g_rand_int_range(chance, 0, LONGEST_RUN)) {
			event.thread = g_rand_int_range(chance, 1, 4);
			event.label_set = g_rand_int_range(chance, 0, 3);
			event.is_earlier = !g_rand_int_range(chance, 0, 100);
			event.time = any_number(chance) / 2;
		}
		event.time += g_rand_int_range(chance, 0, 1000);
		event.type = g_rand_int_range(chance, 1, i % 50 ? TYPE_WITH_ARRAY : TYPE_COUNT);
		for (size_t field = 0; field < types[event.type].field_count; field++)
			event.fields[field] = any_number(chance);
		if (event.type == TYPE_WITH_ARRAY) {
			event.fields[1] %= LONGEST_ARRAY;
			event.arrays[1] = elements + i % LONGEST_ARRAY;
		}
		events[i] = event;
	}
	return events;
}

static bool may_share_rows(const struct stream_event *first, const struct stream_event *event)
{
	return event->type != TYPE_WITH_ARRAY && !event->is_earlier &&
	       event->thread == first->thread && event->label_set == first->label_set &&
	       event->time - first->time < UINT32_MAX;
}

/* Adds as many of @events as one list of rows can hold, and returns their number. */
static size_t add_as_rows(struct stream_writer *stream, const struct stream_event *events,
			  size_t most)
{
	static const uint32_t keys[STREAM_ROW_KEYS] = { 0, TYPE_BARE, TYPE_CALL, TYPE_MIXED };
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	size_t count = 0;
	for (; count < most && may_share_rows(events, &events[count]); count++) {
		const struct stream_event *event = &events[count];
		uint64_t head = (event->time - events->time) * STREAM_ROW_KEYS + event->type;
		g_array_append_val(words, head);
		g_array_append_vals(words, event->fields, types[event->type].field_count);
	}
	if (!count)
		return 0;
	const uint64_t *next = (const uint64_t *)words->data;
	struct stream_rows rows = { events->time, events->thread, events->label_set, keys,
				    next + words->len };
	ck_assert_uint_eq(stream_add_rows(stream, &rows, &next), count);
	ck_assert_ptr_eq(next, rows.end);
	return count;
}

static void pack_both_ways(const Profd__V1__Packet *packet, void *data)
{
	GByteArray *bytes = data;
	guint start = bytes->len;
	stream_append_packet(bytes, packet);
	g_autoptr(GByteArray) expected = g_byte_array_new();
	wire_append_message(expected, STREAM_PACKET_FIELD, &packet->base);
	ck_assert_uint_eq(bytes->len - start, expected->len);
	ck_assert(memcmp(bytes->data + start, expected->data, expected->len) == 0);
}

static bool events_equal(const struct stream_event *a, const struct stream_event *b)
{
	return a->time == b->time && a->type == b->type && a->thread == b->thread &&
	       a->label_set == b->label_set && a->is_earlier == b->is_earlier &&
	       memcmp(a->fields, b->fields, types[a->type].field_count * sizeof(uint64_t)) == 0 &&
	       (a->type != TYPE_WITH_ARRAY ||
		memcmp(a->arrays[1], b->arrays[1], a->fields[1] * sizeof(uint64_t)) == 0);
}

START_TEST(every_field_of_every_event_returns)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(_i);
	uint64_t elements[2 * LONGEST_ARRAY];
	for (size_t i = 0; i < G_N_ELEMENTS(elements); i++)
		elements[i] = any_number(chance);
	g_autofree struct stream_event *events = make_events(chance, elements);

	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(stream_writer) stream = stream_writer_new(pack_both_ways, bytes);
	stream_begin(stream, &(struct stream_settings){ .target = "app" }, 1);
	for (uint32_t type = 1; type < TYPE_COUNT; type++)
		ck_assert_uint_eq(stream_intern_event_type(stream, &types[type]), type);
	bool uses_rows = _i % 2;
	for (size_t i = 0; i < EVENT_COUNT;) {
		stream_add_event(stream, &events[i++]);
		i += uses_rows ? add_as_rows(stream, events + i, EVENT_COUNT - i) : 0;
	}
	stream_end(stream, 9);

	size_t equal = 0;
	g_autoptr(stream_reader) reader = read_bytes(bytes->data, bytes->len, NULL);
	for (const Profd__V1__Packet *packet; (packet = stream_reader_next(reader, NULL));) {
		if (packet->kind_case != PROFD__V1__PACKET__KIND_EVENTS)
			continue;
		g_auto(event_cursor) cursor;
		ck_assert_pstr_eq(event_cursor_start(&cursor, packet->events, types, TYPE_COUNT),
				  NULL);
		while (equal < EVENT_COUNT && event_cursor_enter_run(&cursor)) {
			event_cursor_step_in_run(&cursor);
			equal += events_equal(&cursor.event, &events[equal]);
		}
	}
	ck_assert_uint_eq(equal, EVENT_COUNT);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_field_of_every_event_returns, 0, 4);
}
