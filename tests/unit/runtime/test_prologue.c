/* Rules from instructions, for the frames that JIT compilers build. */
#include <glib.h>

#include "arch/step.h"
#include "stacks/unwind/prologue.h"
#include "tests/unit/suite.h"

/* An instruction, and what holds before it: "BASE+CFA" and the frame pointer's slot. */
struct line {
	const char *hex, *rule;
};

#define CALL "e800010000"

static const struct line functions[][10] = {
	/* A frame pointer, set after other pushes. */
	{ { "55", "sp+8 0" },
	  { "53", "sp+16 -2" },
	  { "4883ec18", "sp+24 -2" },
	  { "488d6c2420", "sp+48 -2" },
	  { CALL, "fp+16 -2" },
	  { "4883c418", "fp+16 -2" },
	  { "5b", "fp+16 -2" },
	  { "5d", "fp+16 -2" },
	  { "c3", "sp+8 0" } },
	/* rbp is saved by a mov, and then points at a local. */
	{ { "4883ec28", "sp+8 0" },
	  { "48896c2408", "sp+48 0" },
	  { "488d6c2410", "sp+48 -5" },
	  { CALL, "sp+48 -5" },
	  { "488b6c2408", "sp+48 -5" },
	  { "4883c428", "sp+48 0" },
	  { "c3", "sp+8 0" } },
	/* Its slot is too far from the CFA for the plain form. */
	{ { "4881ec08100000", "sp+8 0" }, { "48896c2410", "sp+4112 0" }, { CALL, "large+4112 2" } },
	/* A branch past an early return; then code that no branch leads to. */
	{ { "50", "sp+8 0" },
	  { "7402", "sp+16 0" },
	  { "58", "sp+16 0" },
	  { "c3", "sp+8 0" },
	  { CALL, "sp+16 0" },
	  { "cc", "sp+16 0" },
	  { "90", "none" } },
	/* A loop that pushes. */
	{ { "90", "sp+8 0" }, { "50", "none" }, { "75fd", "none" }, { "ffe0", "none" } },
	/* Entered with another's frame in place, which it takes down too. */
	{ { "50", "none" }, { "4883c440", "none" }, { "5d", "none" }, { "c3", "none" } },
};

static const char *spell(struct rule rule)
{
	static const char *const bases[] = {
		[RULE_CFA_FROM_SP] = "sp", [RULE_CFA_FROM_FP] = "fp", [RULE_LARGE_FRAME] = "large"
	};
	static char text[32];
	if (!rule.kind)
		return "none";
	g_snprintf(text, sizeof(text), "%s+%d %d", bases[rule.kind], rule.cfa_offset, rule.fp_slot);
	return text;
}

static GByteArray *add_hex(GByteArray *code, const char *hex)
{
	for (; *hex; hex += 2) {
		uint8_t byte = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
		g_byte_array_append(code, &byte, 1);
	}
	return code;
}

static struct rule rule_at(const GByteArray *code, uint32_t offset, bool calls_have_frames)
{
	g_autofree struct function_rules *rules =
		function_rules_derive(code->data, code->len, calls_have_frames);
	uint32_t start, end;
	struct rule rule = function_rules_find(rules, offset, &start, &end);
	ck_assert(start <= offset && offset < end && end <= code->len);
	return rule;
}

START_TEST(each_instruction_has_its_rule)
{
	g_autoptr(GByteArray) code = g_byte_array_new();
	for (const struct line *line = functions[_i]; line->hex; line++)
		add_hex(code, line->hex);
	uint32_t offset = 0;
	for (const struct line *line = functions[_i]; line->hex; line++)
		for (size_t i = 0; i < strlen(line->hex) / 2; i++)
			ck_assert_str_eq(spell(rule_at(code, offset++, false)), line->rule);
}

START_TEST(a_callee_may_build_the_frame)
{
	g_autoptr(GByteArray) code = add_hex(g_byte_array_new(), CALL "90");
	ck_assert_str_eq(spell(rule_at(code, 0, true)), "sp+8 0");
	ck_assert_str_eq(spell(rule_at(code, 5, true)), "fp+16 -2");
	ck_assert_str_eq(spell(rule_at(code, 5, false)), "sp+8 0");
}

static const uint8_t *array_bytes(void *data, uint64_t address, size_t *available)
{
	const GByteArray *code = data;
	*available = code->len - address;
	return address < code->len ? code->data + address : NULL;
}

START_TEST(code_without_bounds_is_read_from_its_nearest_prologue)
{
	g_autoptr(GByteArray) bytes = add_hex(g_byte_array_new(), "55488becc9c3"
								  "4881ec98000000"
								  "4883ec10" CALL "cc");
	struct code code = { .bytes = array_bytes, .data = bytes };
	ck_assert_str_eq(spell(code_rule_from_nearest_prologue(&code, bytes->len - 2)), "sp+176 0");
	ck_assert_str_eq(spell(code_rule_from_nearest_prologue(&code, 4)), "fp+16 -2");
}

START_TEST(a_frame_that_is_set_after_several_pushes_is_found)
{
	g_autoptr(GByteArray) bytes = add_hex(g_byte_array_new(), "c3"
								  "5541575350"
								  "488d6c2418" CALL "cc");
	struct code code = { .bytes = array_bytes, .data = bytes };
	ck_assert_str_eq(spell(code_rule_from_nearest_prologue(&code, bytes->len - 2)), "fp+16 -2");
}

START_TEST(a_method_that_only_pushes_and_throws_is_found_by_its_header)
{
	g_autoptr(GByteArray) bytes = add_hex(g_byte_array_new(), "c3cccccccccccccc"
								  "e0fe836df87f0000"
								  "53" CALL "cc");
	struct code code = { .bytes = array_bytes, .data = bytes };
	ck_assert_str_eq(spell(code_rule_from_nearest_prologue(&code, bytes->len - 2)), "sp+16 0");
	/* The same bytes as the operand of a mov. */
	memcpy(bytes->data + 6, "\x48\xbf", 2);
	ck_assert_int_eq(code_rule_from_nearest_prologue(&code, bytes->len - 2).kind, RULE_NONE);
}

static bool read_own_address(void *memory, uint64_t address, uint64_t *word)
{
	*word = address + 0x100;
	return true;
}

START_TEST(large_and_interpreted_frames_find_their_slots)
{
	struct cursor cursor = { .sp = 0x1000 };
	ck_assert(!step_by_rule(&cursor, large_frame_rule(0x2000, 0x7f8), read_own_address, NULL));
	ck_assert(cursor.sp == 0x3000 && cursor.fp == 0x18f8 && cursor.ip == 0x30f8);
	cursor = (struct cursor){ .sp = 0x1000, .fp = 0x2000, .fp_is_known = true };
	ck_assert(!step_by_rule(&cursor, saved_sp_rule(), read_own_address, NULL));
	ck_assert(cursor.sp == 0x20f8 && cursor.fp == 0x2100 && cursor.ip == 0x2108);
}

START_TEST(random_instructions_give_only_rules_that_climb)
{
	static const char *const pieces[] = {
		"55",	    "5d",   "50",   "58", "c9",	  "c3",	      "488bec",	    "4883ec18",
		"4883c418", "74f0", "eb05", CALL, "ffe0", "488d65f8", "48896c2408", "4881ecffffff7f"
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(GByteArray) code = g_byte_array_new();
	while (code->len < 80)
		add_hex(code, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
	for (uint32_t offset = 0; offset < code->len; offset++) {
		struct rule rule = rule_at(code, offset, _i % 2);
		ck_assert(!rule.kind || rule.cfa_offset >= 8);
	}
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_instruction_has_its_rule, 0, G_N_ELEMENTS(functions));
	tcase_add_test(tests, a_callee_may_build_the_frame);
	tcase_add_test(tests, code_without_bounds_is_read_from_its_nearest_prologue);
	tcase_add_test(tests, a_method_that_only_pushes_and_throws_is_found_by_its_header);
	tcase_add_test(tests, a_frame_that_is_set_after_several_pushes_is_found);
	tcase_add_test(tests, large_and_interpreted_frames_find_their_slots);
	tcase_add_loop_test(tests, random_instructions_give_only_rules_that_climb, 0, 40);
}
