/* Reads a thread from a CPython's memory, of any version, over which the input has scribbled; and
 * puts its frames among native ones that the input has changed too. */
#include "stacks/runtimes/managed/interleave.h"
#include "stacks/runtimes/python/layouts.h"
#include "stacks/runtimes/table.h"
#include "tests/fuzz/fuzzer.h"

/* Where each object lies. Small addresses are easy to hit. */
enum {
	ANCHOR = 0x1000,
	INTERPRETER = 0x2000,
	GIL = 0x6000,
	STATE = 0x6200,
	CODE_TYPE = 0x6600,
	TEXT_TYPE = 0x6680,
	BYTES_TYPE = 0x6700,
	CODES = 0x6800,
	FRAMES = 0x7800,
	STACK = 0x7c00,
	MEMORY_END = 0x8000,
	THREAD_POINTER = 0x9000,
};

#define FUNCTIONS 3
#define CODE_STRIDE 0x400
#define FRAME_STRIDE 0x100
#define NATIVE_FRAMES 8
#define NATIVE_FRAME_SIZE 0x80
#define MOST_FRAMES 64
#define LOOP 0x100
#define COLLECTOR 0x200
#define FIRST_LINE 10

static uint8_t memory[MEMORY_END];

static void put(uint64_t address, uint64_t value, size_t size)
{
	memcpy(memory + address, &value, size);
}

/* A field that the version lacks has the offset 0. */
static void put_if_there(uint64_t object, uint16_t offset, uint64_t value, size_t size)
{
	if (offset)
		put(object + offset, value, size);
}

static uint64_t put_text(const struct python_layout *layout, uint64_t at, char letter)
{
	put(at + layout->object_type, TEXT_TYPE, 8);
	put(at + layout->object_size, 1, 8);
	put(at + layout->text_state, 25u << layout->text_kind_bit, 4);
	put(at + layout->text_ascii_data, letter, 1);
	return at;
}

static uint64_t put_code(const struct python_layout *layout, int index)
{
	uint64_t code = CODES + (uint64_t)index * CODE_STRIDE, lines = code + 0x300;
	put(code + layout->object_type, CODE_TYPE, 8);
	put(code + layout->code_name, put_text(layout, code + 0x200, (char)('a' + index)), 8);
	put(code + layout->code_file, put_text(layout, code + 0x280, 'f'), 8);
	put(code + layout->code_first_line, FIRST_LINE, 4);
	put(code + layout->code_lines, lines, 8);
	/* In each form, the first instructions are on the first line. */
	put(lines + layout->object_type, BYTES_TYPE, 8);
	put(lines + layout->object_size, 2, 8);
	put(lines + layout->bytes_data, 0x84, 2);
	return code;
}

static uint64_t in_native_frame(int level)
{
	return STACK + (uint64_t)level * NATIVE_FRAME_SIZE + 8;
}

/* Each function has a frame of the main loop to itself, at the odd levels. */
static uint64_t put_frames(const struct python_layout *layout, uint64_t *cframe)
{
	uint64_t caller = layout->state_base_frame ? STATE + 0x300 : 0;
	put_if_there(STATE, layout->state_base_frame, caller, 8);
	*cframe = STATE + 0x380;
	for (int i = FUNCTIONS; i-- > 0;) {
		uint64_t frame = FRAMES + (uint64_t)i * FRAME_STRIDE, code = put_code(layout, i);
		uint64_t own = in_native_frame(2 * i + 1);
		if (layout->frame_owner && !layout->frame_is_entry) {
			put(own + layout->frame_owner, 3, 1);
			put(own + layout->frame_previous, caller, 8);
			caller = own;
			own += 0x60;
		}
		put(frame + layout->frame_code, code, 8);
		put(frame + layout->frame_previous, caller, 8);
		put_if_there(frame, layout->frame_is_entry, 1, 1);
		if (layout->frame_owner)
			put(frame + layout->frame_instruction, code + layout->code_size, 8);
		if (layout->cframe_previous) {
			put(own + layout->cframe_frame, frame, 8);
			put(own + layout->cframe_previous, *cframe, 8);
			*cframe = own;
		}
		caller = frame;
	}
	return caller;
}

static void put_interpreter(const struct python_layout *layout)
{
	memset(memory, 0, sizeof(memory));
	put(ANCHOR + layout->runtime_interpreters, INTERPRETER, 8);
	put(INTERPRETER + layout->interpreter_threads, STATE, 8);
	put_if_there(INTERPRETER, layout->interpreter_gil, GIL, 8);
	put(STATE + layout->state_interpreter, INTERPRETER, 8);
	put(STATE + layout->state_thread, THREAD_POINTER, 8);
	put(CODE_TYPE + layout->type_basic_size, layout->code_size, 8);
	put(TEXT_TYPE + layout->type_basic_size, layout->text_compact_data + 8, 8);
	put(BYTES_TYPE + layout->type_basic_size, layout->bytes_data + 1, 8);
	uint64_t cframe, frame = put_frames(layout, &cframe);
	put_if_there(STATE, layout->state_frame, frame, 8);
	put_if_there(STATE, layout->state_cframe, cframe, 8);
}

/* Most changes go where the objects are. Returns whether it has made any. */
static bool scribble(const struct python_layout *layout, struct fuzz_input *input,
		     struct frame *native)
{
	const uint64_t areas[] = {
		ANCHOR, INTERPRETER, STATE, CODES,
		FRAMES, STACK,	     GIL,   INTERPRETER + layout->interpreter_gc
	};
	bool has_any = input->size;
	while (input->size) {
		unsigned how = fuzz_number(input, 1), offset = fuzz_number(input, 2);
		uint64_t area = areas[how % G_N_ELEMENTS(areas)];
		uint64_t at =
			MIN(area + offset % (area == CODES ? 0x1000 : 0x400), MEMORY_END - 32);
		struct frame *frame = &native[offset % NATIVE_FRAMES];
		switch (how / G_N_ELEMENTS(areas) % 8) {
		case 0:
			frame->sp = fuzz_number(input, 2);
			break;
		case 1:
			frame->offset = fuzz_number(input, 1) << 4;
			break;
		case 2:
		case 3:
			fuzz_take(input, memory + at, 1 + (offset >> 12) * 2);
			break;
		case 4:
			put(at & ~7, fuzz_number(input, 2), 8);
			break;
		default:
			put(at & ~7, areas[offset >> 13] + fuzz_number(input, 1) * 8, 8);
		}
	}
	return has_any;
}

static void check_spans(const struct managed_reader *reader, uint16_t version, const uint8_t *bytes,
			size_t size)
{
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct line_span));
	reader->decode_lines(version, bytes, size, true, size % 2 ? INT32_MAX : 1, spans);
	const struct line_span *span = (const void *)spans->data;
	for (guint i = 1; i < spans->len; i++)
		g_assert(span[i - 1].end <= span[i].end);
}

static void check_frames(const struct frame *frames, uint32_t count, const struct frame *native,
			 bool is_intact)
{
	uint32_t natives = 0, functions = 0;
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		if (frame->kind != FRAME_INTERPRETED) {
			g_assert(natives < NATIVE_FRAMES && frame_equal(frame, &native[natives++]));
			continue;
		}
		const char *name = frame->function->name.function;
		g_assert(*name && g_utf8_validate(name, -1, NULL));
		g_assert(!is_intact || (*name == 'a' + (int)functions &&
					natives == 2 * functions + 1 && frame->line == FIRST_LINE));
		functions++;
	}
	g_assert(!is_intact || functions == FUNCTIONS);
}

static void read_thread(const struct python_version *version, unsigned choices,
			struct fuzz_input input)
{
	const struct managed_reader *reader = runtime_reader(RUNTIME_PYTHON);
	g_autoptr(GArray) loop_parts = g_array_new(FALSE, FALSE, sizeof(struct range));
	g_autoptr(GArray) collector = g_array_new(FALSE, FALSE, sizeof(struct range));
	g_array_append_vals(collector, &(struct range){ COLLECTOR, .size = 0x100 }, 1);
	/* With both at hand, nothing looks into the image. */
	struct runtime_file file = { .reader = reader,
				     .image = (struct image *)memory,
				     .loop = { LOOP, .size = 0x100 },
				     .loop_parts = loop_parts,
				     .collector = collector };
	struct frame native[NATIVE_FRAMES];
	for (int i = 0; i < NATIVE_FRAMES; i++)
		native[i] = (struct frame){ file.image, i % 2 && i < 2 * FUNCTIONS ? LOOP : 0,
					    .sp = STACK + i * NATIVE_FRAME_SIZE };
	put_interpreter(&version->layout);
	bool is_intact = !scribble(&version->layout, &input, native) && !choices;

	g_autofree struct managed_walk *walk = g_new0(struct managed_walk, 1);
	walk->instance = (struct runtime_instance){ .anchor = ANCHOR,
						    .kind = RUNTIME_PYTHON,
						    .version = version->version };
	memcpy(walk->instance.layout, &version->layout, sizeof(version->layout));
	walk->thread_pointer = choices & 1 ? 0 : THREAD_POINTER;
	walk->sp = STACK;
	walk->stack_size = walk->thread_pointer ? MEMORY_END - STACK : 0;
	struct copied_memory copy = { .ranges[0] = { ANCHOR, MEMORY_END - ANCHOR,
						     memory + ANCHOR } };
	uint32_t room = choices & 2 ? 1 + (choices >> 5) : MOST_FRAMES, count;
	g_autofree struct managed_frame *managed = g_new(struct managed_frame, room);
	g_autofree struct frame *frames = g_new(struct frame, room);
	struct managed_store *store = managed_store_new(NULL);
	/* The second reading starts from the first one's guess. */
	for (int turn = 0; turn < 2; turn++) {
		managed_store_read_thread(store, reader, walk, copied_memory_open(&copy), 1,
					  managed, room);
		struct interleaving both = {
			.store = store,
			.file = &file,
			.native = native,
			.native_count = choices & 4 ? choices >> 5 : NATIVE_FRAMES,
			.native_end = choices & 8 ? WALK_NO_RULE : WALK_REACHED_ROOT,
			.is_chain = choices & 16,
			.thread = &walk->thread,
			.frames = managed,
		};
		interleave(&both, frames, room, &count, &(bool){ false });
		check_frames(frames, count, native, is_intact);
	}
	managed_store_free(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	/* The first input is empty, and proves that each version's memory leads to its frames. */
	for (int i = 0; !size && i < PYTHON_VERSIONS; i++)
		read_thread(&python_versions[i], 0, input);
	if (size < 2)
		return 0;
	const struct python_version *version =
		&python_versions[fuzz_number(&input, 1) % PYTHON_VERSIONS];
	unsigned choices = fuzz_number(&input, 1);
	check_spans(runtime_reader(RUNTIME_PYTHON), version->version, input.data, input.size);
	read_thread(version, choices, input);
	return 0;
}
