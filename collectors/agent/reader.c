/* Drains chunks in the order of their tickets, and frees those that are closed. */
#include "collectors/agent/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collectors/agent/replay.h"

/* A run's stamps count from its start, and have this many bits. */
#define STAMP_BITS (64 - ABI_STAMP_SHIFT)

static const char *const loss_causes[ABI_LOSS_LIMIT] = {
	[ABI_LOSS_FULL] = "event ring full",
	[ABI_LOSS_NO_MEMORY] = "no memory in the target",
	[ABI_LOSS_TOO_LARGE] = "event too large",
	[ABI_LOSS_NESTED] = "signal handlers nested too deeply",
	[ABI_LOSS_CONTEXT_LIMIT] = "too many labels or nested spans",
	[ABI_LOSS_SANDBOX] = "seccomp sandbox in the target",
};

struct chunk_cursor {
	uint32_t read;
	uint64_t last_time;
};

struct scanned_chunk {
	uint64_t ticket;
	uint32_t unit, unit_count, tid, used;
	bool is_closed;
};

static void read_clocks(struct ring_reader *reader)
{
	cycle_clock_tick(reader->clock);
	reader->line_length = 0;
	reader->now = clock_now();
	reader->now_stamp = reader->memory.clock == ABI_CLOCK_CYCLES
				    ? abi_read_cycles_in_order()
				    : reader->now - reader->clock->namespace_offset;
}

uint64_t ring_reader_time_of(struct ring_reader *reader, uint64_t stamp)
{
	if (reader->memory.clock != ABI_CLOCK_CYCLES)
		return stamp + reader->clock->namespace_offset;
	if (G_UNLIKELY(stamp - reader->line.cycles >= reader->line_length))
		reader->line = cycle_clock_line(reader->clock, stamp, &reader->line_length);
	return clock_line_time(&reader->line, stamp);
}

/* The stamp nearest to now that has the low bits in @head. */
static uint64_t stamp_of(const struct ring_reader *reader, uint64_t head)
{
	uint64_t low_bits = head >> ABI_STAMP_SHIFT;
	return reader->now_stamp +
	       ((int64_t)((low_bits - reader->now_stamp) << ABI_STAMP_SHIFT) >> ABI_STAMP_SHIFT);
}

static void convert_durations(struct ring_reader *reader, const struct event_type *type,
			      uint64_t *fields)
{
	for (unsigned i = 0; i < type->field_count; i++) {
		if (type->fields[i].kind != FIELD_DURATION)
			continue;
		double time = (double)fields[i];
		if (reader->memory.clock == ABI_CLOCK_CYCLES)
			time *= cycle_clock_slope(reader->clock);
		/* Two readings on different CPUs can differ by a little less than nothing. */
		fields[i] = fields[i] <= INT64_MAX && time < 0x1p63 ? (uint64_t)time : 0;
	}
}

static void hand_on(struct ring_reader *reader, uint32_t tid, uint64_t time, const uint64_t *start,
		    const uint64_t *end)
{
	if (start < end)
		reader->handler.take_run(reader->handler.data,
					 run_new(RUN_EVENTS, tid, time, start, end - start));
}

/* The quick way through a flood: goes on while records are simple, and lie on the clock's line.
 * Brings *@time up to the last of them, and returns what follows it. */
static uint64_t *restamp_simple(const struct ring_reader *reader, uint64_t *words,
				const uint64_t *end, uint64_t start_time, uint64_t *time)
{
	const struct catalogue *catalogue = reader->memory.catalogue;
	const struct clock_line line = reader->line;
	const uint64_t length = MIN(reader->line_length, UINT32_MAX), now = reader->now;
	uint64_t last_time = *time;
	if ((now - start_time) >> STAMP_BITS)
		return words;
	for (ptrdiff_t field_count = 0; words < end;) {
		const struct event_type *type = record_type(catalogue, *words);
		uint64_t cycles = (*words - (line.cycles << ABI_STAMP_SHIFT)) >> ABI_STAMP_SHIFT;
		if (!type || !type->is_simple || type->field_count >= end - words ||
		    cycles >= length)
			break;
		/* By the last record's length, the next load need not wait for this type. */
		if (G_UNLIKELY(type->field_count != field_count)) {
			field_count = type->field_count;
			continue;
		}
		uint64_t stamped = line.time + (int64_t)((double)(int64_t)cycles * line.slope);
		last_time = MAX(last_time, MIN(stamped, now));
		*words = (last_time - start_time) << ABI_STAMP_SHIFT | type->id;
		words += 1 + field_count;
	}
	*time = last_time;
	return words;
}

/* Checks @copy's records, rewrites their stamps and hands them on, cut into runs. Takes it over. */
static void split(struct ring_reader *reader, struct run *copy, struct chunk_cursor *cursor)
{
	uint64_t *words = copy->words;
	const uint64_t *start = words, *end = words + copy->word_count;
	uint64_t start_time = 0, time = MAX(cursor->last_time, reader->since);
	while (words < end) {
		const struct event_type *type = record_type(reader->memory.catalogue, words[0]);
		size_t count = type ? record_check(type, words, end - words) : 0;
		if (!count) {
			reader->handler.count_loss(reader->handler.data, "event ring damaged", 1);
			break;
		}
		uint64_t stamped = ring_reader_time_of(reader, stamp_of(reader, words[0]));
		time = MAX(time, MIN(stamped, reader->now));
		convert_durations(reader, type, words + 1);

		bool stands_alone = type->role != EVENT_PLAIN;
		if (words == start || stands_alone || (time - start_time) >> STAMP_BITS) {
			hand_on(reader, copy->tid, start_time, start, words);
			start = words;
			start_time = time;
		}
		words[0] = (time - start_time) << ABI_STAMP_SHIFT | type->id;
		words += count;
		if (stands_alone) {
			hand_on(reader, copy->tid, start_time, start, words);
			start = words;
		} else {
			words = restamp_simple(reader, words, end, start_time, &time);
		}
	}
	cursor->last_time = time;
	if (start == copy->words && words == end) {
		copy->time = start_time;
		reader->handler.take_run(reader->handler.data, copy);
		return;
	}
	hand_on(reader, copy->tid, start_time, start, words);
	g_free(copy);
}

static const struct abi_chunk *chunk_at(const struct ring_reader *reader, uint32_t unit)
{
	return (const struct abi_chunk *)(reader->memory.area + abi_area_size(unit));
}

static size_t read_chunk(struct ring_reader *reader, const struct scanned_chunk *chunk)
{
	struct chunk_cursor *cursor = &reader->cursors[chunk->unit];
	if (chunk->used <= cursor->read)
		return 0;
	size_t size = chunk->used - cursor->read;
	const uint8_t *records = (const uint8_t *)(chunk_at(reader, chunk->unit) + 1);
	split(reader, run_new(RUN_EVENTS, chunk->tid, 0, records + cursor->read, size / 8), cursor);
	cursor->read = chunk->used;
	return size;
}

static void make_progress(struct ring_reader *reader)
{
	/* Pairs with the writers' look at it before they search for room. */
	atomic_fetch_add(&reader->listener->progress, 1);
}

/* Last unit first: a reader that dies on the way leaves a shorter chunk for the next to free. */
static void free_chunk(struct ring_reader *reader, const struct scanned_chunk *chunk)
{
	reader->cursors[chunk->unit] = (struct chunk_cursor){ 0 };
	for (uint32_t i = chunk->unit_count; i-- > 0;)
		atomic_store_explicit(&reader->listener->units[chunk->unit + i], ABI_UNIT_FREE,
				      memory_order_release);
	make_progress(reader);
}

/* Each thread holds a chunk even while it raises nothing, so those come on top of the budget. */
static void grant_units(struct ring_reader *reader, uint32_t held)
{
	uint32_t limit = MIN(reader->settings.unit_budget + held, reader->memory.unit_count);
	if (limit <= reader->unit_limit)
		return;
	reader->unit_limit = limit;
	atomic_store(&reader->listener->unit_limit, limit);
	make_progress(reader);
}

static struct scanned_chunk scan_chunk(struct ring_reader *reader, uint32_t unit, bool is_closed)
{
	struct scanned_chunk chunk = { .unit = unit, .unit_count = 1, .is_closed = is_closed };
	while (unit + chunk.unit_count < reader->memory.unit_count &&
	       atomic_load(&reader->listener->units[unit + chunk.unit_count]) == ABI_UNIT_TAIL)
		chunk.unit_count++;

	const volatile struct abi_chunk *header = chunk_at(reader, unit);
	if (header->session != reader->session)
		return chunk;
	chunk.ticket = header->ticket;
	chunk.tid = header->tid;
	/* Pairs with lane_publish(). */
	uint32_t used = atomic_load_explicit(&header->used, memory_order_acquire);
	chunk.used = MIN(used & ~7U, abi_area_size(chunk.unit_count) - sizeof(*header));
	return chunk;
}

static int compare_tickets(const void *left, const void *right)
{
	const struct scanned_chunk *a = left, *b = right;
	return (a->ticket > b->ticket) - (a->ticket < b->ticket);
}

/* A chunk that was taken after the scan began waits for the next: the scan may have passed the
 * one before it while that was still being written. */
static GArray *scan(struct ring_reader *reader)
{
	struct abi_listener *listener = reader->listener;
	GArray *chunks = g_array_new(FALSE, FALSE, sizeof(struct scanned_chunk));
	uint64_t tickets = atomic_load(&listener->tickets);
	uint32_t held = 0;
	for (uint32_t unit = 0; unit < reader->memory.unit_count; unit++) {
		if (unit % 8 == 0 &&
		    !atomic_load_explicit(&listener->unit_words[unit / 8], memory_order_relaxed)) {
			unit += 7;
			continue;
		}
		/* Pairs with open_chunk() and lane_close(). */
		uint8_t state = atomic_load_explicit(&listener->units[unit], memory_order_acquire);
		if (state != ABI_UNIT_OPEN && state != ABI_UNIT_CLOSED)
			continue;
		struct scanned_chunk chunk = scan_chunk(reader, unit, state == ABI_UNIT_CLOSED);
		if (chunk.ticket < tickets)
			g_array_append_val(chunks, chunk);
		held += chunk.is_closed ? 0 : chunk.unit_count;
		unit += chunk.unit_count - 1;
	}
	grant_units(reader, held);
	g_array_sort(chunks, compare_tickets);
	return chunks;
}

static void count_losses(struct ring_reader *reader)
{
	for (unsigned cause = 0; cause < ABI_LOSS_LIMIT; cause++) {
		uint64_t total = atomic_load(&reader->listener->lost[cause]);
		uint64_t count = total - reader->lost[cause];
		reader->lost[cause] = total;
		/* More than one for each nanosecond since the start cannot be true. */
		if (count > reader->now - reader->since)
			reader->handler.count_loss(reader->handler.data, "event ring damaged", 1);
		else if (count)
			reader->handler.count_loss(reader->handler.data,
						   loss_causes[cause] ?: "dropped by the agent",
						   count);
	}
}

size_t ring_reader_drain(struct ring_reader *reader)
{
	g_autoptr(GArray) chunks = scan(reader);
	/* After the scan, so that every stamp lies before now. */
	read_clocks(reader);
	replay_earlier(reader);
	size_t size = 0;
	for (guint i = 0; i < chunks->len; i++) {
		const struct scanned_chunk *chunk = &g_array_index(chunks, struct scanned_chunk, i);
		size += read_chunk(reader, chunk);
		if (chunk->is_closed)
			free_chunk(reader, chunk);
	}
	read_clocks(reader);
	if (!reader->holds_losses)
		count_losses(reader);
	replay_lost(reader);
	replay_contexts(reader, reader->now);
	return size;
}

static void take_over(struct ring_reader *reader)
{
	struct abi_listener *listener = reader->listener;
	atomic_store(&listener->phase, ABI_PHASE_ATTACHING);
	/* A recording that died here has left its bits. */
	abi_listen(reader->memory.control, reader->memory.listener, NULL);
	/* A writer of the last session may still read these, and copes with any value. */
	abi_copy_racing(&listener->settings, &reader->settings, sizeof(reader->settings));
	/* Writers see the new session, close their old chunks and take new ones. */
	reader->session = atomic_fetch_add(&listener->session, 1) + 1;

	/* Frees what earlier recordings have left, before any writer needs the room. */
	g_autoptr(GArray) chunks = scan(reader);
	for (guint i = 0; i < chunks->len; i++) {
		const struct scanned_chunk *chunk = &g_array_index(chunks, struct scanned_chunk, i);
		if (chunk->is_closed)
			free_chunk(reader, chunk);
	}
	/* Last, since a raise from the last session may still have counted a loss. */
	for (unsigned cause = 0; cause < ABI_LOSS_LIMIT; cause++)
		reader->lost[cause] = atomic_load(&listener->lost[cause]);
	atomic_store(&listener->state_lost_at, 0);
}

struct ring_reader *ring_reader_new(const struct ring_memory *memory,
				    const struct abi_settings *settings, bool adopt, uint64_t since,
				    struct cycle_clock *clock, const struct ring_handler *handler)
{
	struct ring_reader *reader = g_new(struct ring_reader, 1);
	*reader = (struct ring_reader){
		.memory = *memory,
		.listener = &memory->control->listeners[memory->listener],
		.handler = *handler,
		.clock = clock,
		.settings = *settings,
		.since = since,
		.cursors = g_new0(struct chunk_cursor, memory->unit_count),
	};
	catalogue_ref(memory->catalogue);
	cycle_clock_tick(clock);
	if (adopt)
		reader->session = atomic_load(&reader->listener->session);
	else
		take_over(reader);
	abi_listen(memory->control, memory->listener, settings);
	atomic_store(&reader->listener->phase, ABI_PHASE_ACTIVE);

	read_clocks(reader);
	uint64_t started = memory->control->header.started;
	reader->since =
		CLAMP(ring_reader_time_of(reader, started), MIN(since, reader->now), reader->now);
	reader->replay_until = adopt ? started : reader->now_stamp;
	if (adopt) {
		replay_inheritance(reader);
	} else {
		replay_mark_contexts(reader);
		replay_contexts(reader, reader->since);
	}
	return reader;
}

void ring_reader_ask_for_names(struct ring_reader *reader)
{
	atomic_fetch_add(&reader->listener->names_epoch, 1);
}

void ring_reader_mute(struct ring_reader *reader)
{
	atomic_store(&reader->listener->phase, ABI_PHASE_DETACHING);
	abi_listen(reader->memory.control, reader->memory.listener, NULL);
}

void ring_reader_free(struct ring_reader *reader)
{
	ring_reader_mute(reader);
	atomic_store(&reader->listener->phase, ABI_PHASE_NONE);
	catalogue_unref(reader->memory.catalogue);
	g_free(reader->cursors);
	g_free(reader);
}
