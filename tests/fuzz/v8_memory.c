/* Walks and names a stack of V8's frames in each tier, over which the input has scribbled. */
#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/v8/names.h"
#include "stacks/runtimes/v8/positions.h"
#include "stacks/runtimes/v8/step.h"
#include "stacks/runtimes/v8/translation.h"
#include "tests/fuzz/fuzzer.h"

/* Where each area lies. */
enum {
	START = 0x40000,
	OBJECTS = START,
	CODE = START + 0x2000,
	BUILTINS = START + 0x2400,
	STACK = START + 0x2500,
	END = START + 0x2700,
};

enum {
	SEQUENTIAL = 40,
	CONCATENATED = 41,
	SLICED = 43,
	EXTERNAL_WIDE = 34,
	ODDBALL = 131,
	MAP,
	SHARED,
	SCRIPT,
	SCOPE,
	BYTES,
	BYTECODE,
	STREAM,
	CODE_OBJECT,
	OTHER,
};

#define CODE_STRIDE 0x200
#define FRAME_SIZE 0x60
#define MOST_STEPS 16
#define TRUE_STACK "inlined:2 optimised:3 baseline:4 interpreted:5 Array.map:0 "
/* Each function has one line of these, and runs its second character. */
#define SOURCE "..\n..\n..\n..\n..\n"
#define START_OF(line) (3 * ((line)-1))

#define TYPES                                                                    \
	.shared_type = SHARED, .script_type = SCRIPT, .bytecode_type = BYTECODE, \
	.code_type = CODE_OBJECT, .baseline_kind = 11, .regexp_kind = 4, .stub_frame = 9
#define NEW_FIELDS                                                                                 \
	.function_shared = 32, .shared_builtin = 16, .shared_name = 24, .shared_script = 40,       \
	.shared_literal_id = 60, .bytecode_start = 64, .stream_header = 32, .stream_type = STREAM, \
	.stream_code = 8, .code_stream = 32, .code_data = 8, .code_positions = 16,                 \
	.code_size = 56, .code_flags = 52, .data_serial = 64, .data_shared = 72,                   \
	.data_has_wrapper = true, .has_feedback_slot = true

static const struct version {
	uint32_t number;
	struct v8_layout layout;
	uint16_t data_literals, data_inlinings;
} versions[] = {
	{ V8_VERSION(10, 2),
	  { TYPES, .function_shared = 24, .shared_builtin = 8, .shared_name = 16,
	    .shared_script = 32, .shared_literal_id = 52, .bytecode_start = 56,
	    .stream_header = 128, .stream_type = CODE_OBJECT, .code_data = 16, .code_positions = 24,
	    .code_size = 40, .code_flags = 48, .data_serial = 56, .data_shared = 64 },
	  2,
	  7 },
	{ V8_VERSION(13, 6), { TYPES, NEW_FIELDS }, 3, 8 },
	{ V8_VERSION(14, 6), { TYPES, NEW_FIELDS }, 3, 8 },
};

static uint8_t memory[END - START];

struct maker {
	const struct version *version;
	const struct v8_layout *layout;
	bool is_new;
	uint64_t free, maps[OTHER + 1], undefined, script;
};

static void put(uint64_t address, uint64_t value, size_t size)
{
	memcpy(memory + (address - START), &value, size);
}

static void set(uint64_t object, uint64_t offset, uint64_t value)
{
	put(object - 1 + offset, value, 8);
}

static uint64_t integer(int32_t value)
{
	return (uint64_t)value << 32;
}

static uint64_t put_raw(struct maker *maker, const void *bytes, size_t size)
{
	uint64_t address = maker->free;
	maker->free += (size + 7) / 8 * 8;
	g_assert(maker->free <= CODE);
	if (bytes)
		memcpy(memory + (address - START), bytes, size);
	return address;
}

static uint64_t map_of(struct maker *maker, uint16_t type)
{
	if (!maker->maps[type]) {
		uint64_t map = maker->maps[type] = put_raw(maker, NULL, 16) + 1;
		set(map, 0, map_of(maker, MAP));
		put(map - 1 + V8_MAP_TYPE, type, 2);
	}
	return maker->maps[type];
}

/* Its second word is @length. */
static uint64_t put_object(struct maker *maker, uint16_t type, size_t size, int32_t length)
{
	uint64_t map = map_of(maker, type), object = put_raw(maker, NULL, size) + 1;
	set(object, 0, map);
	set(object, 8, integer(length));
	return object;
}

static uint64_t put_bytes(struct maker *maker, uint16_t type, const void *bytes, size_t size)
{
	uint64_t object = put_object(maker, type, 16, (int32_t)size);
	put_raw(maker, bytes, size);
	return object;
}

static uint64_t put_text(struct maker *maker, const char *text)
{
	return put_bytes(maker, SEQUENTIAL, text, strlen(text));
}

static uint64_t put_pair(struct maker *maker, uint16_t type, int32_t length, uint64_t first,
			 uint64_t second)
{
	uint64_t object = put_object(maker, type, 32, length);
	set(object, 16, first);
	set(object, 24, second);
	return object;
}

static uint64_t put_script(struct maker *maker)
{
	uint64_t wide = put_pair(maker, EXTERNAL_WIDE, 2, 0, put_raw(maker, u"js", 4));
	uint64_t name = put_pair(maker, CONCATENATED, 4, put_text(maker, "a."), wide);
	uint64_t source =
		put_pair(maker, SLICED, strlen(SOURCE), put_text(maker, "\n" SOURCE), integer(1));
	uint64_t script = put_object(maker, SCRIPT, 120, 0);
	set(script, 8, source);
	set(script, 16, name);
	set(script, V8_SCRIPT_ID, integer(7));
	return script;
}

/* One entry, for all of the code. */
static uint64_t put_positions(struct maker *maker, int line, bool is_inlined)
{
	uint8_t bytes[6] = {
		0, (START_OF(line) + 2) << 2 | is_inlined << 7, 0x80, 0x80, 0x80, 0x10
	};
	return put_bytes(maker, BYTES, bytes, is_inlined ? 6 : 2);
}

static uint64_t put_function(struct maker *maker, const char *name, int line)
{
	const struct v8_layout *layout = maker->layout;
	uint64_t text = put_text(maker, name), table = put_positions(maker, line, false);
	uint64_t scope = put_object(maker, SCOPE, 64, 0);
	set(scope, 8, maker->is_new ? 3 << 12 : integer(3 << 12));
	set(scope, maker->is_new ? 48 : 32, text);
	set(scope, maker->is_new ? 32 : 48, integer(START_OF(line)));
	set(scope, maker->is_new ? 40 : 56, integer(START_OF(line) + 2));
	uint64_t bytecode = put_object(maker, BYTECODE, 72, 1);
	set(bytecode, maker->is_new ? 24 : 32, table);
	put(bytecode - 1 + layout->bytecode_start, 2, 1);
	uint64_t shared = put_object(maker, SHARED, 64, 0);
	set(shared, V8_SHARED_DATA, bytecode);
	set(shared, layout->shared_name, scope);
	set(shared, layout->shared_script, maker->script);
	put(shared - 1 + layout->shared_literal_id, line, 4);
	return shared;
}

static uint64_t bytecode_of(uint64_t shared)
{
	uint64_t bytecode;
	memcpy(&bytecode, memory + (shared - 1 + V8_SHARED_DATA - START), sizeof(bytecode));
	return bytecode;
}

/* Gives the Code, whose instructions start at @start. */
static uint64_t put_code(struct maker *maker, uint64_t start, uint32_t kind, uint64_t data,
			 uint64_t positions)
{
	const struct v8_layout *layout = maker->layout;
	uint64_t stream = start - layout->stream_header + 1;
	uint64_t code = maker->is_new ? put_object(maker, CODE_OBJECT, 64, 0) : stream;
	set(stream, 0, map_of(maker, layout->stream_type));
	if (maker->is_new) {
		set(stream, layout->stream_code, code);
		set(code, layout->code_stream, stream);
	}
	set(code, layout->code_data, data);
	set(code, layout->code_positions, positions);
	put(code - 1 + layout->code_size, 0x80, 4);
	put(code - 1 + layout->code_flags, kind, 4);
	return code;
}

/* One call, with its safepoint and its translation: a head, and a frame for each literal. */
static void put_exit(struct maker *maker, uint64_t start, uint64_t data)
{
	static const uint8_t translation[] = { 10, 0, 4, 4, 1, 0, 2, 0, 0, 1, 0, 0, 0, 0 };
	set(data, V8_ARRAY_START, put_bytes(maker, BYTES, translation, sizeof(translation)));
	set(data, V8_ARRAY_START + 8 * 9, integer(0x70));
	set(data, V8_ARRAY_START + 8 * 11, integer(1));
	put(start + 0x84, 1 | (1ull | 1 << 4 | 1 << 7) << 32, 8);
	put(start + 0x90, 0x40 | 1 << 8, 2);
}

static uint64_t put_optimised(struct maker *maker, uint64_t start)
{
	const struct v8_layout *layout = maker->layout;
	uint64_t shared = put_function(maker, "optimised", 3);
	uint64_t literals = put_pair(maker, OTHER, 2, put_function(maker, "inlined", 2), shared);
	uint64_t calls = put_bytes(maker, BYTES, (uint64_t[]){ (START_OF(3) + 2) << 1, 0 }, 16);
	uint64_t wrapper = put_object(maker, OTHER, 16, 0),
		 data = put_object(maker, OTHER, 136, 15);
	set(wrapper, 8, shared);
	set(data, layout->data_shared, layout->data_has_wrapper ? wrapper : shared);
	set(data, V8_ARRAY_START + 8 * maker->version->data_literals, literals);
	set(data, V8_ARRAY_START + 8 * maker->version->data_inlinings, calls);
	bool is_translated = maker->version->number == V8_VERSION(13, 6);
	if (is_translated)
		put_exit(maker, start, data);
	put_code(maker, start, layout->baseline_kind + 1, data,
		 is_translated ? 0 : put_positions(maker, 2, true));
	return shared;
}

static uint64_t put_baseline(struct maker *maker, uint64_t start)
{
	uint64_t shared = put_function(maker, "baseline", 4);
	set(shared, V8_SHARED_DATA,
	    put_code(maker, start, maker->layout->baseline_kind, bytecode_of(shared),
		     put_bytes(maker, BYTES, "\x20\x60", 2)));
	return shared;
}

static uint64_t put_builtin(struct maker *maker, struct v8_heap_layout *heap_layout)
{
	uint64_t row[3] = { put_raw(maker, "ArrayMap", 9) }, name = put_text(maker, "map");
	heap_layout->builtins.range =
		(struct range){ put_raw(maker, row, sizeof(row)), .size = sizeof(row) };
	uint64_t shared = put_object(maker, SHARED, 64, 0);
	set(shared, maker->layout->shared_name, name);
	set(shared, maker->layout->shared_script, maker->undefined);
	return shared;
}

static uint64_t frame_pointer(int level)
{
	return STACK + (uint64_t)level * FRAME_SIZE + FRAME_SIZE - 16;
}

static void put_frame(struct maker *maker, int level, uint64_t shared, uint64_t return_address)
{
	uint64_t fp = frame_pointer(level), closure = put_object(maker, OTHER, 48, 0);
	set(closure, maker->layout->function_shared, shared);
	put(fp, frame_pointer(level + 1), 8);
	put(fp + 8, return_address, 8);
	put(fp - 8 * V8_TYPE, maker->undefined, 8);
	put(fp - 8 * V8_CLOSURE, closure, 8);
}

/* Gives the address in the innermost frame. */
static uint64_t put_all(const struct version *version, struct v8_heap_layout *heap_layout)
{
	memset(memory, 0, sizeof(memory));
	const struct v8_layout *layout = &version->layout;
	struct maker maker = { version, layout, layout->stream_code, .free = OBJECTS };
	maker.undefined = put_object(&maker, ODDBALL, 16, 0);
	maker.script = put_script(&maker);
	*heap_layout = (struct v8_heap_layout){
		.scope_type = SCOPE,
		.oddball_type = ODDBALL,
		.bytes_type = BYTES,
		.trusted_bytes_type = V8_NO_TYPE,
		.interpreter_data_type = OTHER,
		.shared_flags = layout->shared_literal_id - 4,
		.data_literals = version->data_literals,
		.data_inlinings = version->data_inlinings,
		.bytecode_sizes = { true, { put_raw(&maker, "\1\1\1\1\1\1\1\1\1", 9), .size = 9 } },
		.builtins.was_sought = true,
		.isolate_count.was_sought = true,
	};
	uint64_t optimised = CODE + 0x80, baseline = optimised + CODE_STRIDE;
	uint64_t dispatch = BUILTINS + 0x20, interpreted = put_function(&maker, "interpreted", 5);
	put(dispatch - 2, 0xe0658b4cd1ff, 6);
	put_frame(&maker, 0, put_optimised(&maker, optimised), baseline + 0x40);
	put_frame(&maker, 1, put_baseline(&maker, baseline), dispatch);
	put_frame(&maker, 2, interpreted, BUILTINS + 0x80);
	put(frame_pointer(2) - 8 * V8_BYTECODE, bytecode_of(interpreted), 8);
	put(frame_pointer(2) - 8 * V8_OFFSET, integer(layout->bytecode_start - 1), 8);
	put_frame(&maker, 3, put_builtin(&maker, heap_layout), 0);
	return optimised + 0x40;
}

/* Most changes are words that may pass for pointers or small integers. */
static void scribble(struct fuzz_input *input, int most)
{
	static const uint64_t areas[] = { OBJECTS, OBJECTS + 0x400, OBJECTS + 0x800, CODE, STACK };
	for (; input->size && most; most--) {
		unsigned how = fuzz_number(input, 1);
		uint64_t at = areas[how % G_N_ELEMENTS(areas)] + fuzz_number(input, 2) % 0x400;
		at = MIN(at, END - 16);
		switch (how / G_N_ELEMENTS(areas) % 4) {
		case 0:
			fuzz_take(input, memory + (at - START), 1 + (how >> 4));
			break;
		case 1:
			put(at & ~7, integer((int16_t)fuzz_number(input, 2)), 8);
			break;
		case 2:
			put(at & ~7, OBJECTS + fuzz_number(input, 2) % 0x140 * 8 + 1, 8);
			break;
		default:
			put(at & ~7, START + fuzz_number(input, 2), 8);
		}
	}
}

static void name_frame(void *names, const struct engine_frame *frame, GString *stack)
{
	struct engine_site site = { 0 };
	if (!frame->identity || !v8_name(names, frame, 0, &site))
		return;
	g_assert(site.count && site.count <= MOST_INLINED);
	for (const struct source_line *line = site.lines; line < site.lines + site.count; line++) {
		g_assert(*line->function && g_utf8_validate(line->function, -1, NULL));
		g_assert(!line->file || g_utf8_validate(line->file, -1, NULL));
		g_string_append_printf(stack, "%s:%u ", line->function, line->line);
	}
}

static void walk_and_name(struct engine_walk *walk, struct engine_source *source, void *names,
			  GString *stack)
{
	enum engine_step step = ENGINE_STEPPED;
	for (walk->steps = 0; step == ENGINE_STEPPED && walk->steps < MOST_STEPS; walk->steps++) {
		uint64_t ip = walk->cursor.ip;
		if (ip < CODE || ip >= STACK)
			break;
		walk->file_address = ip >= BUILTINS ? ip : 0;
		walk->count = walk->turn = 0;
		while ((step = v8_step(walk, source)) == ENGINE_GOES_ON &&
		       ++walk->turn < MOST_ENGINE_TURNS)
			;
		g_assert(walk->count <= FRAMES_OF_A_STEP);
		for (uint32_t i = 0; i < walk->count; i++)
			name_frame(names, &walk->frames[i], stack);
		walk->has_registers = false;
	}
}

static void read_thread(const struct version *version, unsigned choices, struct fuzz_input input)
{
	struct v8_heap_layout heap_layout;
	uint64_t ip = put_all(version, &heap_layout);
	bool is_intact = !input.size && !(choices & 1);
	struct copied_memory copy = { .ranges[0] = { START, END - START, memory } };
	struct engine_target target = { .memory = copied_memory_open(&copy) };
	struct engine_source source = { target.memory, target.memory };
	static struct engine_walk walk[1];
	memset(walk, 0, sizeof(walk));
	walk->instance.version = version->number;
	memcpy(walk->instance.layout, &version->layout, sizeof(version->layout));
	walk->sample.is_late = choices & 2;
	void *names = v8_names_new(&target, &walk->instance, &heap_layout);
	/* The second walk meets what the first has cached, after more damage. */
	for (int round = 0; round < 2; round++) {
		scribble(&input, round ? INT_MAX : (int)choices >> 3);
		walk->sample.time = choices & 4 ? 1u + round : UINT64_MAX;
		walk->has_registers = choices & 1;
		walk->cursor = (struct cursor){ .ip = ip,
						.sp = STACK,
						.fp = frame_pointer(0),
						.is_caller = !walk->has_registers,
						.fp_is_known = true };
		g_autoptr(GString) stack = g_string_new(NULL);
		walk_and_name(walk, &source, names, stack);
		if (is_intact)
			g_assert_cmpstr(stack->str, ==, TRUE_STACK);
	}
	v8_names_free(names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	/* The first input is empty, and proves that each version's memory leads to its frames. */
	for (size_t i = 0; !size && i < 4 * G_N_ELEMENTS(versions); i++)
		read_thread(&versions[i / 4], i % 4 * 2, input);
	if (size < 2)
		return 0;
	const struct version *version = &versions[fuzz_number(&input, 1) % G_N_ELEMENTS(versions)];
	unsigned choices = fuzz_number(&input, 1);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct v8_position_entry));
	v8_positions_decode(input.data, input.size, choices & 1, entries);
	struct v8_translated_frame frames[4];
	v8_translation_decode(input.data, input.size, choices, V8_VERSION(13, 6), frames, 4);
	read_thread(version, choices, input);
	return 0;
}
