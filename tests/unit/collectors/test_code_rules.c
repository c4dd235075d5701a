/* Rules that are derived from instructions, against the CFI that the compiler wrote for them. */
#include "stacks/runtimes/go/unwinder.h"
#include "stacks/unwind/rule_table.h"
#include "tests/unit/collectors/disassembly.h"

#define EVERY_NTH 23

struct tally {
	unsigned tried, right, wrong;
};

static struct rule no_rule(void *data, uint64_t address)
{
	return (struct rule){ .kind = RULE_NONE };
}

static bool is_padding(const char *text)
{
	return strstr(text, "nop") || g_str_equal(text, "xchg   %ax,%ax");
}

START_TEST(epilogues_give_the_cfa_of_the_cfi)
{
	g_auto(disassembly) listing = disassemble_library("libc.so.6");
	g_autoptr(rule_store) rules = rule_store_new(go_unwinder_of);
	struct rule_table *table = rule_store_table(rules, listing.image);
	struct code blind = rule_table_code(table);
	blind.known_rule = no_rule;

	struct tally tally = { 0 };
	for (unsigned count = 0; disassembly_next(&listing); count++) {
		struct rule cfi = rule_table_find(table, (struct file_address){ listing.address });
		if (count % EVERY_NTH || cfi.kind != RULE_CFA_FROM_SP || is_padding(listing.text))
			continue;
		struct rule derived = code_rule_from_epilogue(&blind, listing.address).rule;
		tally.tried++;
		if (derived.kind == cfi.kind)
			++*(derived.cfa_offset == cfi.cfa_offset ? &tally.right : &tally.wrong);
	}
	/* A call that never returns can lead it astray, so the walk checks each such step. */
	ck_assert_msg(tally.tried > 5000 && tally.right > 0.9 * tally.tried &&
			      tally.wrong < 0.01 * tally.tried,
		      "%u right and %u wrong of %u", tally.right, tally.wrong, tally.tried);
}
END_TEST

START_TEST(starts_of_functions_give_the_cfa_of_the_cfi)
{
	g_auto(disassembly) listing = disassemble_library("libc.so.6");
	g_autoptr(rule_store) rules = rule_store_new(go_unwinder_of);
	struct rule_table *table = rule_store_table(rules, listing.image);
	struct code code = rule_table_code(table);

	struct tally tally = { 0 };
	for (unsigned calls = 0; disassembly_next(&listing);) {
		if (!g_str_has_prefix(listing.text, "call") || calls++ % 5)
			continue;
		struct rule cfi = rule_table_find(table, (struct file_address){ listing.address });
		if (cfi.kind != RULE_CFA_FROM_SP)
			continue;
		struct entry_rule found = code_rule_from_function_start(&code, listing.address,
									-(uint64_t)cfi.cfa_offset);
		bool is_right =
			found.rule.kind == cfi.kind && found.rule.cfa_offset == cfi.cfa_offset;
		tally.tried++;
		if (found.rule.kind && !found.doubted_start)
			++*(is_right ? &tally.right : &tally.wrong);
	}
	ck_assert_msg(tally.tried > 1000 && tally.right > 0.75 * tally.tried &&
			      tally.wrong < 0.01 * tally.tried,
		      "%u right and %u wrong of %u", tally.right, tally.wrong, tally.tried);
}
END_TEST

/* push %rbp; mov %rsp,%rbp; push %rbx; sub $0x28,%rsp */
#define PROLOGUE "\x55\x48\x89\xe5\x53\x48\x83\xec\x28"
#define CALL "\xe8\x00\x10\x00\x00"
#define EPILOGUE "\xc9\xc3"
#define FUNCTION(before, after) before CALL after, sizeof(before) - 1, sizeof(before CALL after) - 1
#define UNPROVED (-1)

static const struct function {
	const char *bytes;
	size_t call, size;
	int frame_size;
} functions[] = {
	{ FUNCTION(PROLOGUE, EPILOGUE), 0x30 },
	/* Two arguments on the stack. */
	{ FUNCTION(PROLOGUE "\x50\x6a\x01", EPILOGUE), 0x40 },
	/* An early return that a branch jumps over. */
	{ FUNCTION(PROLOGUE "\x74\x02" EPILOGUE, EPILOGUE), 0x30 },
	/* alloca(): sub %rax,%rsp */
	{ FUNCTION(PROLOGUE "\x48\x29\xc4", EPILOGUE), UNPROVED },
	/* The same behind the call, in a loop that comes back to it. */
	{ FUNCTION(PROLOGUE, "\x48\x29\xc4\x75\xf6" EPILOGUE), UNPROVED },
	/* alloca(64) on one of two paths. */
	{ FUNCTION(PROLOGUE "\x74\x04\x48\x83\xec\x40", EPILOGUE), UNPROVED },
	/* Realigned: and $-64,%rsp */
	{ FUNCTION(PROLOGUE "\x48\x83\xe4\xc0", EPILOGUE), UNPROVED },
	/* No frame pointer. */
	{ FUNCTION("\x55", "\x5d\xc3"), UNPROVED },
};

static const uint8_t *function_bytes(void *data, uint64_t address, size_t *available)
{
	const struct function *function = data;
	*available = function->size - address;
	return address < function->size ? (const uint8_t *)function->bytes + address : NULL;
}

START_TEST(a_frame_size_is_given_only_where_it_is_proved)
{
	const struct function *function = &functions[_i];
	struct code code = { .bytes = function_bytes,
			     .known_rule = no_rule,
			     .data = (void *)function };
	uint32_t size;
	bool is_proved = code_frame_size(&code, 0, function->size, function->call + 4, &size);
	ck_assert_int_eq(is_proved ? (int)size : UNPROVED, function->frame_size);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, epilogues_give_the_cfa_of_the_cfi);
	tcase_add_test(tests, starts_of_functions_give_the_cfa_of_the_cfi);
	tcase_add_loop_test(tests, a_frame_size_is_given_only_where_it_is_proved, 0,
			    G_N_ELEMENTS(functions));
}
