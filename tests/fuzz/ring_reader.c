/* Plays an agent that writes anything to its memory. The input is a list of its moves, between
 * which the reader drains, leaves and comes back. */
#include <sys/mman.h>

#include "agent/abi/schema.h"
#include "base/clock.h"
#include "collectors/agent/labels.h"
#include "collectors/agent/listener.h"
#include "tests/fuzz/fuzzer.h"

#define UNITS 4
#define CONTEXTS 2
#define STATE_SIZE 4096

struct game {
	struct fuzz_input input;
	struct listening *listening;
	struct ring_memory memory;
	struct ring_reader *reader;
	struct labels *labels;
};

/* Behind each lies a page that cannot be read. */
static struct abi_control *control;
static uint8_t *area;

static void *map_guarded(size_t size)
{
	uint8_t *start =
		mmap(NULL, size + ABI_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	g_assert(start != MAP_FAILED && mprotect(start, size, PROT_READ | PROT_WRITE) == 0);
	return start;
}

static void relabel(struct game *game, struct labels *labels)
{
	g_clear_pointer(&game->labels, g_rc_box_release);
	game->labels = labels;
	g_assert(strlen(labels_span(labels)) < sizeof(struct abi_span));
}

static void check_event(struct game *game, const struct event *event)
{
	char text[ABI_TEXT_LIMIT + 1];
	g_assert(event->time >= game->reader->since && event->time <= clock_now());
	for (unsigned i = 0; i < event->type->field_count; i++)
		if (event->type->fields[i].kind > FIELD_ARRAY)
			event_text(event, i, text, sizeof(text));
	unsigned id = event->type->id;
	if (id == EVENT_label_set || id == EVENT_span_begin || id == EVENT_span_end)
		relabel(game, labels_after(game->labels, event));
}

static void take_run(void *data, struct run *run)
{
	struct game *game = data;
	if (run->kind == RUN_CONTEXT)
		relabel(game, labels_of_context((const void *)run->words));
	for (size_t at = 0; run->kind <= RUN_EARLIER && at < run->word_count;) {
		struct event event;
		at = run_read(run, game->memory.catalogue, at, &event);
		g_assert(at <= run->word_count);
		check_event(game, &event);
	}
	g_free(run);
}

static void count_loss(void *data, const char *cause, uint64_t count)
{
	g_assert(cause && count);
}

static void detach(struct game *game)
{
	g_clear_pointer(&game->reader, ring_reader_free);
	g_clear_pointer(&game->memory.catalogue, catalogue_unref);
}

static void attach(struct game *game)
{
	detach(game);
	struct listening *listening = game->listening;
	game->memory = (struct ring_memory){ .control = control, .area = area };
	if (listener_read_header(&game->memory, abi_area_offset(UNITS, ABI_LISTENER_COUNT),
				 listening->own_catalogue, NULL))
		game->reader = ring_reader_new(
			&game->memory, &listening->settings, fuzz_number(&game->input, 1) % 2,
			clock_now(), &listening->clock,
			&(struct ring_handler){ take_run, count_loss, game });
}

static void drain(struct game *game)
{
	if (game->reader)
		ring_reader_drain(game->reader);
}

static void scribble(struct game *game)
{
	const struct {
		void *start;
		size_t size;
	} places[] = {
		{ &control->header, offsetof(struct abi_header, reserved) },
		{ control->schema, sizeof(abi_schema) },
		{ control->listeners, offsetof(struct abi_listener, reserved_4) },
		{ control->listeners[0].units, 2 * UNITS },
		{ control->contexts, CONTEXTS * sizeof(struct abi_context) },
		{ control->state, STATE_SIZE },
		{ area, abi_area_size(UNITS) },
	};
	size_t which = fuzz_number(&game->input, 1) % G_N_ELEMENTS(places);
	size_t offset = fuzz_number(&game->input, 2) % places[which].size;
	size_t size = fuzz_number(&game->input, 1);
	fuzz_take(&game->input, (uint8_t *)places[which].start + offset,
		  MIN(size, places[which].size - offset));
}

/* Small numbers make ids and sizes that get past the first checks. Returns the size. */
static size_t write_record(struct game *game, uint64_t *words)
{
	size_t count = 1 + fuzz_number(&game->input, 1) % 16;
	for (size_t i = 0; i < count; i++) {
		words[i] = fuzz_number(&game->input, 1);
		if (words[i] == UINT8_MAX)
			words[i] = fuzz_number(&game->input, 8);
	}
	return count * sizeof(*words);
}

static void raise_event(struct game *game)
{
	struct abi_listener *listener = &control->listeners[0];
	unsigned unit = fuzz_number(&game->input, 1) % UNITS;
	struct abi_chunk *chunk = (struct abi_chunk *)(area + abi_area_size(unit));
	if (listener->units[unit] != ABI_UNIT_OPEN)
		*chunk = (struct abi_chunk){ .session = listener->session,
					     .ticket = listener->tickets++ };
	size_t used = chunk->used / 8 % (ABI_UNIT_SIZE / 16);
	chunk->used = used * 8 + write_record(game, (uint64_t *)(chunk + 1) + used);
	listener->units[unit] = fuzz_number(&game->input, 1) % 4 ? ABI_UNIT_OPEN : ABI_UNIT_CLOSED;
}

static void keep_event(struct game *game)
{
	uint32_t capacity = 4 * ABI_CELL_SIZE;
	uint32_t offset = control->header.state_used % STATE_SIZE / capacity * capacity;
	struct abi_cell *cell = (struct abi_cell *)(control->state + offset);
	*cell = (struct abi_cell){ .capacity = capacity };
	cell->size = write_record(game, (uint64_t *)(cell + 1));
	control->header.state_used = offset + capacity;
}

static void reset_memory(void)
{
	control->header = (struct abi_header){
		.magic = ABI_MAGIC,
		.version = ABI_VERSION,
		.machine = ABI_MACHINE,
		.clock = ABI_CLOCK_CYCLES,
		.unit_count = UNITS,
		.schema_size = sizeof(abi_schema) - 1,
		.contexts_used = CONTEXTS,
	};
	memcpy(control->schema, abi_schema, sizeof(abi_schema));
	memset(control->listeners, 0, sizeof(*control->listeners));
	memset(control->contexts, 0, CONTEXTS * sizeof(*control->contexts));
	control->contexts[0].tid = 1;
	memset(control->state, 0, STATE_SIZE);
	memset(area, 0, abi_area_size(UNITS));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const moves[])(struct game *) = {
		raise_event, raise_event, keep_event, scribble, drain, attach,
	};
	static struct listening *listening;
	if (!listening) {
		listening = listening_new("all");
		control = map_guarded(sizeof(*control));
		area = map_guarded(abi_area_size(UNITS));
	}
	reset_memory();
	struct game game = { .input = { data, size }, .listening = listening };
	attach(&game);
	while (game.input.size)
		moves[fuzz_number(&game.input, 1) % G_N_ELEMENTS(moves)](&game);
	drain(&game);
	detach(&game);
	relabel(&game, NULL);
	return 0;
}
