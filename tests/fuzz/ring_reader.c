/* Plays an agent that writes anything to its memory. The input is a list of its moves, between
 * which the reader drains, leaves and comes back. */
#include <sys/mman.h>

#include "agent/abi/schema.h"
#include "base/clock.h"
#include "collectors/agent/labels.h"
#include "collectors/agent/listener.h"
#include "collectors/agent/managed_appendix.h"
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
	struct managed_store *store;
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

static void check_stack(struct game *game, const struct abi_stack *stack)
{
	/* A copy of its own, so that a read past either end is seen. */
	g_autofree struct abi_stack *copy = g_memdup2(stack, sizeof(*stack) + stack->size);
	struct managed_appendix appendix;
	bool has_frames = managed_appendix_read(&appendix, copy, game->store, 1);
	g_assert(appendix.stack_size <= stack->size && appendix.stack_size % 8 == 0);
	for (uint32_t i = 0; has_frames && i < appendix.thread.count; i++) {
		const struct managed_frame *frame = &appendix.frames[i];
		struct managed_function *function =
			managed_store_find(game->store, frame->identity);
		g_assert(function || !frame->identity || appendix.lacks_names);
		if (function) {
			g_assert(g_utf8_validate(function->name.function, -1, NULL));
			managed_function_frame(function, frame->position);
		}
	}
	managed_appendix_clear(&appendix);
}

static void check_event(struct game *game, const struct event *event)
{
	char text[ABI_TEXT_LIMIT + 1];
	g_assert(event->time >= game->reader->since && event->time <= clock_now());
	for (unsigned i = 0; i < event->type->field_count; i++)
		if (event->type->fields[i].kind > FIELD_ARRAY)
			event_text(event, i, text, sizeof(text));
	if (event->type->role == EVENT_WITH_STACK)
		check_stack(game, event->stack);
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

/* Mostly a number below @limit, and now and then any. */
static uint32_t take_size(struct game *game, uint32_t limit)
{
	uint32_t size = fuzz_number(&game->input, 1);
	return size == UINT8_MAX ? fuzz_number(&game->input, 4) : size % limit;
}

#define PART_ROOM 1100

static uint8_t *write_code(struct game *game, uint8_t *at)
{
	struct abi_managed_code *code = (struct abi_managed_code *)at;
	code->identity = take_size(game, 4);
	code->first_line = (int32_t)take_size(game, 100);
	at += sizeof(*code);
	for (int i = 0; i < ABI_CODE_PARTS; i++) {
		struct abi_code_part *part = &code->parts[i];
		part->sent = take_size(game, 16);
		part->size = part->sent + take_size(game, 2);
		part->width = take_size(game, 5);
		fuzz_take(&game->input, at, MIN(part->sent, 16));
		at += abi_padded(MIN(part->sent, PART_ROOM));
	}
	return at;
}

/* A stack with managed frames, whose seal chance alone would never get right. */
static size_t write_managed_stack(struct game *game, uint64_t *words)
{
	words[0] = EVENT_exception_throw;
	struct abi_stack *stack = (struct abi_stack *)&words[2];
	uint8_t *codes = (uint8_t *)(stack + 1), *at = codes;
	for (size_t count = fuzz_number(&game->input, 1) % 3; count; count--)
		at = write_code(game, at);
	struct abi_managed end = { .codes_size = at - codes + take_size(game, 1),
				   .frame_count = take_size(game, 8) };
	for (uint32_t i = 0; i < end.frame_count % 8; i++, at += sizeof(struct abi_managed_frame)) {
		struct abi_managed_frame *frame = (struct abi_managed_frame *)at;
		frame->identity = take_size(game, 4);
		frame->position = (int32_t)take_size(game, 64);
	}
	end.kind = RUNTIME_PYTHON + take_size(game, 1);
	end.version = take_size(game, 16);
	end.end = take_size(game, 5);
	stack->size = at + sizeof(end) - codes;
	end.seal = abi_managed_seal(stack);
	memcpy(at, &end, sizeof(end));
	return at + sizeof(end) - (uint8_t *)words;
}

static void append(struct game *game, size_t (*write)(struct game *, uint64_t *))
{
	struct abi_listener *listener = &control->listeners[0];
	unsigned unit = fuzz_number(&game->input, 1) % UNITS;
	struct abi_chunk *chunk = (struct abi_chunk *)(area + abi_area_size(unit));
	if (listener->units[unit] != ABI_UNIT_OPEN)
		*chunk = (struct abi_chunk){ .session = listener->session,
					     .ticket = listener->tickets++ };
	size_t used = chunk->used / 8 % (ABI_UNIT_SIZE / 16);
	chunk->used = used * 8 + write(game, (uint64_t *)(chunk + 1) + used);
	listener->units[unit] = fuzz_number(&game->input, 1) % 4 ? ABI_UNIT_OPEN : ABI_UNIT_CLOSED;
}

static void raise_event(struct game *game)
{
	append(game, write_record);
}

static void raise_managed_stack(struct game *game)
{
	append(game, write_managed_stack);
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
		raise_event, raise_event, keep_event, scribble, drain, attach, raise_managed_stack,
	};
	static struct listening *listening;
	if (!listening) {
		listening = listening_new("all");
		control = map_guarded(sizeof(*control));
		area = map_guarded(abi_area_size(UNITS));
	}
	reset_memory();
	struct game game = { .input = { data, size },
			     .listening = listening,
			     .store = managed_store_new(NULL) };
	attach(&game);
	while (game.input.size)
		moves[fuzz_number(&game.input, 1) % G_N_ELEMENTS(moves)](&game);
	drain(&game);
	detach(&game);
	relabel(&game, NULL);
	managed_store_free(game.store);
	return 0;
}
