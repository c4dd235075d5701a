/* Reads any bytes as .NET's stream of events, in pieces. How it is cut must change nothing. */
#include <stdlib.h>

#include "stacks/runtimes/dotnet/nettrace.h"
#include "tests/fuzz/fuzzer.h"

static void add_to_sum(void *data, struct jit_code *code)
{
	uint64_t *sum = data;
	if (code->name && !g_utf8_validate(code->name, -1, NULL) &&
	    strlen(code->name) < LONGEST_JIT_NAME)
		abort();
	*sum = *sum * 31 + code->start + code->size + code->name_hash;
}

static void drop(void *data, struct jit_code *code)
{
	jit_code_free(code);
}

static uint64_t read_in_pieces(struct fuzz_input input, size_t piece)
{
	uint64_t sum = 0;
	g_autoptr(code_map) map = code_map_new(&(struct code_map_owner){ add_to_sum, drop, &sum });
	g_auto(code_reading) reading = { .map = map, .now = UINT64_MAX };
	for (uint64_t offset = 0, end = 0; end < input.size && !reading.problem;) {
		end = MIN(end + piece, input.size);
		/* A copy, so that the sanitizer sees a read past the piece. */
		g_autofree uint8_t *bytes = g_memdup2(input.data + offset, end - offset);
		offset += nettrace_read(&reading, bytes, end - offset);
		if (offset > end)
			abort();
	}
	return sum + reading.position + reading.entry_points.length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	if (read_in_pieces(input, size) != read_in_pieces(input, size % 97 + 1))
		abort();
	return 0;
}
