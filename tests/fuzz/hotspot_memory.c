/* Walks and names a thread in a JVM's memory, over which the input has scribbled; and gives the
 * input itself to the decoders of names and lines. */
#include "stacks/runtimes/hotspot/compressed.h"
#include "stacks/runtimes/hotspot/spelling.h"
#include "stacks/runtimes/table.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/unit/runtime/made_jvm.h"

#define MOST_STEPS 32

static struct made_jvm jvm;
static struct engine_walk walk;

static const uint64_t areas[] = {
	INTERPRETER, STUB - 8, NMETHOD - 8, CODE,  DEBUG_DATA,	  SEGMENT_MAP, METHOD_AT(OUTER),
	METHODS,     POOL,     SYMBOLS,	    STACK, STACK + 0x100, COUNTERS,    POOL + 0x200
};

static uint64_t take_address(struct fuzz_input *input)
{
	uint64_t area = areas[fuzz_number(input, 1) % G_N_ELEMENTS(areas)];
	return area + fuzz_number(input, 1);
}

static void scribble(struct fuzz_input *input)
{
	while (input->size) {
		unsigned how = fuzz_number(input, 1);
		uint64_t at = take_address(input);
		if (how < 0x90)
			fuzz_take(input, made_at(&jvm, at), 1 + how % 16);
		else if (how < 0xd0)
			put(&jvm, at & ~7, take_address(input), 8);
		else if (how < 0xe0)
			walk.sample.registers[how % REGISTER_COUNT] = at;
		else
			*(how < 0xf0 ? &walk.cursor.ip : &walk.cursor.fp) = at;
	}
}

static void add_frame(const struct engine_reader *reader, void *names,
		      const struct engine_frame *frame, GString *stack)
{
	struct engine_site site = { 0 };
	if (!reader->name(names, frame, 1, &site))
		return;
	g_assert(site.count && site.count <= MOST_INLINED);
	for (const struct source_line *line = site.lines; line < site.lines + site.count; line++)
		g_assert(*line->function && g_utf8_validate(line->function, -1, NULL) &&
			 g_utf8_validate(line->signature ?: "", -1, NULL) &&
			 g_utf8_validate(line->local_file ?: "", -1, NULL) &&
			 g_utf8_validate(line->file ?: "", -1, NULL));
	append_site(stack, &site);
}

static char *read_thread(unsigned choices, struct fuzz_input input)
{
	const struct engine_reader *reader = runtime_reader(RUNTIME_HOTSPOT)->engine;
	make_jvm(&jvm, choices & 1 ? 8 : 25, 0);
	if (choices & 16)
		put_loader(&jvm, "'plugin' @1f");
	memset(&walk, 0, sizeof(walk));
	walk.instance = jvm.instance;
	walk.cursor =
		(struct cursor){ .ip = CODE + BEFORE_CHECK, .sp = STACK, .fp_is_known = true };
	walk.sample.is_late = choices & 2;
	walk.has_registers = !(choices & 4);
	walk.cursor.is_caller = choices & 8;
	scribble(&input);

	struct copied_memory copy = { .ranges[0] = { CODE_HEAP, sizeof(jvm.bytes), jvm.bytes } };
	struct engine_target target = { &(struct runtime_file){ 0 },
					.memory = copied_memory_open(&copy) };
	target.fresh_memory = target.memory;
	struct engine_source source = { .stack = target.memory, .memory = target.memory };
	void *names = reader->names_new(&target, &jvm.instance);
	GString *stack = g_string_new(NULL);
	for (enum engine_step step = ENGINE_STEPPED;
	     step == ENGINE_STEPPED && walk.steps < MOST_STEPS; walk.steps++) {
		walk.count = walk.turn = 0;
		while ((step = reader->step(&walk, &source)) == ENGINE_GOES_ON &&
		       ++walk.turn < MOST_ENGINE_TURNS)
			continue;
		g_assert(walk.count <= FRAMES_OF_A_STEP);
		for (uint32_t i = 0; i < walk.count; i++)
			add_frame(reader, names, &walk.frames[i], stack);
		walk.has_registers = false;
	}
	reader->names_free(names);
	return g_string_free(stack, FALSE);
}

static void decode(struct bytes bytes, bool choice)
{
	g_assert(hotspot_line_table_size(bytes, choice) <= bytes.left);
	g_assert(hotspot_line_at(bytes, choice, bytes.left) <= UINT16_MAX);
	g_autoptr(GString) text = g_string_new(NULL), spelt = g_string_new(NULL);
	java_append_text(text, bytes, choice);
	java_append_class(spelt, text->str, text->len);
	java_append_parameters(spelt, text->str, choice);
	g_assert(g_utf8_validate_len(spelt->str, spelt->len, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	/* The first input is empty, and proves that the memory leads to its frames. */
	for (unsigned choices = 0; !size && choices < 2; choices++) {
		g_autofree char *stack = read_thread(choices, input);
		g_assert_cmpstr(stack, ==, "a.B0.inner0:23 a.B0.outer0:12? a.B0.main0:4");
	}
	if (!size)
		return 0;
	unsigned choices = fuzz_number(&input, 1);
	decode((struct bytes){ input.data, input.size }, choices & 1);
	g_free(read_thread(choices, input));
	return 0;
}
