/* Reads any bytes as a perf map or a jitdump file, in pieces, and uses all the code in them. */
#include <stdlib.h>

#include "stacks/runtimes/jit/code_format.h"
#include "stacks/runtimes/table.h"
#include "tests/fuzz/fuzzer.h"

static void use(void *data, struct jit_code *code)
{
	const struct runtime *runtime = data;
	if (code->name && runtime->dialect.tidy)
		runtime->dialect.tidy(code);
	struct source_line sources[DEEPEST_JIT_INLINING];
	if (!jit_code_sources(code, jit_code_end(code) - 1, sources))
		abort();
	if (code->bytes)
		code->rules = function_rules_derive(code->bytes, code->size, false);
}

static void drop(void *data, struct jit_code *code)
{
	jit_code_free(code);
}

static const struct runtime *pick_runtime(uint64_t choice)
{
	size_t count = 1;
	while (runtimes[count])
		count++;
	return runtimes[choice % count];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	uint64_t choice = fuzz_number(&input, 1), piece = fuzz_number(&input, 1) + 1;
	code_reader *read = choice & 1 ? jitdump_read : perf_map_read;
	g_autoptr(code_map) map = code_map_new(
		&(struct code_map_owner){ use, drop, (void *)pick_runtime(choice >> 2) });
	g_auto(code_reading) reading = {
		.map = map, .now = 1000, .has_header = choice & 2, .has_shifted_lines = choice & 128
	};

	for (uint64_t offset = 0, end = 0; end < input.size && !reading.problem;) {
		end = MIN(end + piece, input.size);
		/* A copy, so that the sanitizer sees a read past the piece. */
		g_autofree uint8_t *bytes =
			offset < end ? g_memdup2(input.data + offset, end - offset) : NULL;
		if (bytes)
			offset += read(&reading, bytes, end - offset);
		code_map_advance(map, end);
	}
	return 0;
}
