/* Derives rules from any bytes, in each of the ways. A rule must lead up the stack. */
#include <glib.h>
#include <stdlib.h>

#include "stacks/unwind/prologue.h"
#include "stacks/unwind/root.h"
#include "tests/fuzz/fuzzer.h"

static const uint8_t *input_bytes(void *data, uint64_t address, size_t *available)
{
	const struct fuzz_input *input = data;
	*available = input->size - address;
	return address < input->size ? input->data + address : NULL;
}

static struct rule no_rule(void *data, uint64_t address)
{
	return (struct rule){ .kind = RULE_NONE };
}

static void check(struct rule rule)
{
	if (rule.kind && rule.cfa_offset < 8)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	uint64_t choice = fuzz_number(&input, 1);
	if (!input.size)
		return 0;
	uint32_t offset = (choice >> 1) % input.size, start, end;
	g_autofree struct function_rules *rules =
		function_rules_derive(input.data, input.size, choice & 1);
	check(function_rules_find(rules, offset, &start, &end));
	if (offset < start || offset >= end)
		abort();

	struct code code = { input_bytes, no_rule, &input };
	struct derived_rule derived = code_rule_from_epilogue(&code, offset);
	check(derived.rule);
	check(derived.tail_call);
	check(code_rule_from_nearest_prologue(&code, offset));
	check(code_rule_from_function_start(&code, offset, choice & 8).rule);

	struct root_range roots[MOST_ROOT_RANGES];
	for (unsigned i = code_find_roots(&code, offset, input.size, roots); i--;)
		if (roots[i].end > input.size)
			abort();
	if (code_start_up_end(&code, offset) > input.size)
		abort();
	return 0;
}
