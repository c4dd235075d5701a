/* Reads an agent's state table and its threads' contexts. */
#include "collectors/agent/replay.h"

#include <string.h>

#include "base/clock.h"

/* An event is kept before it is raised, and a lossless writer may wait a second between. */
#define LONGEST_RAISE (2 * SECOND)
#define COPY_ATTEMPTS 32

static void hand_on(struct ring_reader *reader, struct run *run)
{
	reader->handler.take_run(reader->handler.data, run);
}

/* Until they are sorted, the runs carry their stamps for times. */
static struct run *run_of_cell(struct ring_reader *reader, struct abi_cell *cell)
{
	uint64_t *words = (uint64_t *)(cell + 1);
	const struct event_type *type = record_type(reader->memory.catalogue, words[0]);
	if (!type || type->role != EVENT_KEEP || !abi_wants(&reader->settings, type->id))
		return NULL;
	size_t count = record_check(type, words, cell->size / 8);
	words[0] = type->id;
	return count ? run_new(RUN_EARLIER, cell->tid, cell->stamp, words, count) : NULL;
}

/* Oldest first, so that where two claim one address the newer wins. */
static void replay_table(struct ring_reader *reader, uint64_t from_time, uint64_t until_stamp,
			 uint64_t time)
{
	struct abi_control *control = reader->memory.control;
	uint32_t used = atomic_load(&control->header.state_used);
	g_autofree struct abi_cell *cell = g_malloc(ABI_CELL_LIMIT);
	g_autoptr(GPtrArray) runs = g_ptr_array_new();
	for (uint32_t offset = 0; offset < MIN(used, ABI_STATE_SIZE) &&
				  abi_copy_cell(control->state, ABI_STATE_SIZE, offset, cell);
	     offset += cell->capacity) {
		if (!cell->size || cell->stamp >= until_stamp ||
		    (from_time && ring_reader_time_of(reader, cell->stamp) < from_time))
			continue;
		struct run *run = run_of_cell(reader, cell);
		if (run)
			g_ptr_array_add(runs, run);
	}
	g_ptr_array_sort(runs, run_compare_times);
	for (guint i = 0; i < runs->len; i++) {
		struct run *run = runs->pdata[i];
		run->time = time;
		hand_on(reader, run);
	}
}

void replay_earlier(struct ring_reader *reader)
{
	if (reader->replay_until)
		replay_table(reader, 0, reader->replay_until, reader->since);
	reader->replay_until = 0;
}

void replay_all(const struct ring_memory *memory, const struct ring_handler *handler)
{
	struct ring_reader reader = { .memory = *memory, .handler = *handler };
	memset(reader.settings.events, 0xff, sizeof(reader.settings.events));
	replay_table(&reader, 0, UINT64_MAX, clock_now());
}

void replay_lost(struct ring_reader *reader)
{
	if (!atomic_load_explicit(&reader->listener->state_lost_at, memory_order_relaxed))
		return;
	uint64_t time =
		ring_reader_time_of(reader, atomic_exchange(&reader->listener->state_lost_at, 0));
	time = CLAMP(time, reader->since, reader->now);
	hand_on(reader, run_new(RUN_DOUBT, 0, time, NULL, 0));
	hand_on(reader, run_new(RUN_TRUST, 0, reader->now, NULL, 0));
	replay_table(reader, time - MIN(time, LONGEST_RAISE), UINT64_MAX, reader->now);
	replay_mark_contexts(reader);
}

void replay_mark_contexts(struct ring_reader *reader)
{
	uint32_t used = atomic_load(&reader->memory.control->header.contexts_used);
	for (uint32_t i = 0; i < MIN(used, ABI_CONTEXT_COUNT); i++)
		reader->contexts_due[i / 64] |= UINT64_C(1) << i % 64;
}

/* The loads pair with mirror_labels() and change_end(). */
static bool copy_context(struct abi_context *shared, uint32_t heir, struct abi_context *copy)
{
	uint32_t version = atomic_load(&shared->version);
	atomic_init(&copy->tid, heir ?: atomic_load(&shared->tid));
	if (!copy->tid)
		return true;
	abi_copy_racing(copy->labels, shared->labels, sizeof(copy->labels));
	if (atomic_load(&shared->changing) || atomic_load(&shared->version) != version)
		return false;
	atomic_init(&copy->depth, atomic_load(&shared->depth));
	abi_copy_racing(copy->spans, shared->spans, sizeof(copy->spans));

	for (struct abi_label *label = copy->labels; label < copy->labels + ABI_LABEL_LIMIT;
	     label++)
		label->key[sizeof(label->key) - 1] = label->value[sizeof(label->value) - 1] = '\0';
	for (struct abi_span *span = copy->spans; span < copy->spans + ABI_SPAN_LIMIT; span++)
		span->name[sizeof(span->name) - 1] = '\0';
	return true;
}

/* The copy is dated before it is made. Whatever changed meanwhile also comes as a later event. */
static bool replay_context(struct ring_reader *reader, struct abi_context *shared, uint32_t heir,
			   uint64_t time)
{
	struct abi_context copy = { 0 };
	for (int attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
		if (!copy_context(shared, heir, &copy))
			continue;
		if (copy.tid)
			hand_on(reader,
				run_new(RUN_CONTEXT, copy.tid, time, &copy, sizeof(copy) / 8));
		return true;
	}
	return false;
}

void replay_inheritance(struct ring_reader *reader)
{
	struct abi_control *control = reader->memory.control;
	/* Reading a hole would fill it. */
	uint32_t heir = atomic_load(&control->header.contexts_used) ? control->contexts[0].heir : 0;
	if (heir)
		replay_context(reader, &control->contexts[0], heir, reader->since);
}

void replay_contexts(struct ring_reader *reader, uint64_t time)
{
	for (size_t word = 0; word < G_N_ELEMENTS(reader->contexts_due); word++) {
		for (uint64_t rest = reader->contexts_due[word]; rest; rest &= rest - 1) {
			unsigned bit = __builtin_ctzll(rest);
			if (replay_context(reader,
					   &reader->memory.control->contexts[word * 64 + bit], 0,
					   time))
				reader->contexts_due[word] &= ~(UINT64_C(1) << bit);
		}
	}
}
