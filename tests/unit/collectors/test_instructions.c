/* The x86-64 decoder against objdump, and against bytes that are no code. */
#include "arch/instruction.h"
#include "stacks/symbols/disassembler.h"
#include "tests/unit/collectors/disassembly.h"

/* Between them they hold x87, SSE, AVX2 and AVX-512. */
static const char *const libraries[] = { "libc.so.6", "libm.so.6" };

static bool goes_to_an_offset(enum instruction_kind kind)
{
	return kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_JUMP_IF;
}

/* Check's own assertions write to a pipe even when they hold, which is too slow here. */
static const char *find_disagreement(const struct disassembly *listing)
{
	size_t available;
	const uint8_t *code =
		image_code(listing->image, (struct file_address){ listing->address }, &available);
	struct instruction decoded, cut;
	if (!instruction_decode(code, available, &decoded))
		return "not decoded";
	/* objdump joins fwait to the x87 instruction behind it. */
	if (code[0] == 0x9b)
		return decoded.size == 1 ? NULL : "length";
	if (decoded.size != listing->size)
		return "length";
	if (instruction_decode(code, decoded.size - 1, &cut))
		return "decoded though cut short";

	const char *text = listing->text, *operand = text + strcspn(text, " ");
	operand += strspn(operand, " ");
	if ((text[0] == 'j' || g_str_has_prefix(text, "call")) && operand[0] != '*' &&
	    (!goes_to_an_offset(decoded.kind) || listing->address + decoded.size + decoded.amount !=
							 g_ascii_strtoull(operand, NULL, 16)))
		return "target";
	if (g_str_equal(text, "ret") != (code[0] == 0xc3 && decoded.kind == INSTRUCTION_RETURN))
		return "return";
	bool touches_stack =
		decoded.kind >= INSTRUCTION_MOVE_SP && decoded.kind <= INSTRUCTION_LEAVE;
	bool writes_sp = g_str_has_suffix(text, ",%rsp") && !g_str_has_prefix(text, "cmp");
	if ((writes_sp || g_str_has_prefix(text, "push") || g_str_has_prefix(text, "pop ")) &&
	    !touches_stack)
		return "effect on the stack";
	return NULL;
}

START_TEST(agrees_with_objdump)
{
	g_auto(disassembly) listing = disassemble_library(libraries[_i]);
	unsigned count = 0;
	for (; disassembly_next(&listing); count++) {
		const char *fault = find_disagreement(&listing);
		if (fault)
			ck_abort_msg("%s: %s at %lx: %s", fault, libraries[_i], listing.address,
				     listing.text);
	}
	ck_assert_uint_gt(count, 50000);
}
END_TEST

START_TEST(never_reads_or_claims_more_than_it_was_given)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned decoded_count = 0;
	for (int round = 0; round < 200000; round++) {
		size_t size = g_rand_int_range(random, 1, 20);
		g_autofree uint8_t *bytes = g_malloc(size);
		for (size_t i = 0; i < size; i++)
			bytes[i] = g_rand_int(random);
		struct instruction decoded;
		if (!instruction_decode(bytes, size, &decoded))
			continue;
		decoded_count++;
		if (decoded.size == 0 || decoded.size > MIN(size, 15))
			ck_abort_msg("round %d: %u bytes of %zu", round, decoded.size, size);
	}
	ck_assert_uint_gt(decoded_count, 100000);
}
END_TEST

static void list_registers(const char *text, GString *registers)
{
	g_string_truncate(registers, 0);
	for (const char *at = text; *(at += strcspn(at, "%#<")) == '%'; at++)
		g_string_append_len(registers, at, (gssize)strcspn(at, ",:){} "));
}

/* For these, the two leave out other operands, or have another order. */
static bool has_other_spellings(const char *text)
{
	return text[0] == 'f' || strstr(text, "nop") || strstr(text, "xchg") ||
	       strstr(text, "%es:");
}

START_TEST(is_spelt_with_the_registers_that_objdump_gives)
{
	g_auto(disassembly) listing = disassemble_library("libc.so.6");
	const char *problem;
	struct disassembler *disassembler = disassembler_open(&problem);
	ck_assert_msg(disassembler, "%s", problem);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) ours = g_string_new(NULL);
	g_autoptr(GString) theirs = g_string_new(NULL);
	unsigned count = 0, unknown = 0;
	for (; disassembly_next(&listing); count++) {
		struct file_address address = { listing.address };
		size_t available;
		const uint8_t *code = image_code(listing.image, address, &available);
		disassemble(disassembler, code, available, address, text);
		list_registers(text->str, ours);
		list_registers(listing.text, theirs);
		if (g_str_has_prefix(text->str, ".byte"))
			unknown++;
		else if (!has_other_spellings(listing.text) && !g_string_equal(ours, theirs))
			ck_abort_msg("%s is spelt %s", listing.text, text->str);
	}
	ck_assert_uint_lt(unknown, count / 100);
	disassembler_free(disassembler);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, agrees_with_objdump, 0, G_N_ELEMENTS(libraries));
	tcase_add_test(tests, is_spelt_with_the_registers_that_objdump_gives);
	tcase_add_test(tests, never_reads_or_claims_more_than_it_was_given);
}
