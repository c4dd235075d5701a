/* A reader's answers of varying size: what passes the worker's checks must be safe to use. */
#include <stdlib.h>

#include "stacks/runtimes/engine/closed_access.h"
#include "stacks/runtimes/jit/closed_code.h"
#include "tests/fuzz/fuzzer.h"

static void take_as_site(const uint8_t *bytes, size_t size)
{
	static struct engine_site site;
	if (!engine_site_unpack(bytes, size, &site))
		return;
	g_autofree uint8_t *again = g_malloc(size);
	if (engine_site_pack(&site, again, size) != size)
		abort();
}

static void take_as_rules(const uint8_t *bytes, size_t size, uint32_t code_size)
{
	g_autofree struct function_rules *rules = g_memdup2(bytes, size);
	if (!closed_code_are_sound_rules(rules, size, code_size))
		return;
	for (uint32_t offset = 0, start, end; offset < code_size; offset++) {
		struct rule rule = function_rules_find(rules, offset, &start, &end);
		if (offset < start || offset >= end || end > code_size || rule_is_indirect(rule) ||
		    rule_is_for_runtime(rule))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	uint32_t code_size = fuzz_number(&input, 1);
	take_as_site(input.data, input.size);
	take_as_rules(input.data, input.size, code_size);
	return 0;
}
