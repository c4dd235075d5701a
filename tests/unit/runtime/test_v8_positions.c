/* V8's tables, written here from random entries and decoded again; and the spelling of builtins. */
#include "stacks/runtimes/v8/layout.h"
#include "stacks/runtimes/v8/positions.h"
#include "stacks/runtimes/v8/spelling.h"
#include "stacks/runtimes/v8/translation.h"
#include "tests/unit/suite.h"

#define ROUNDS 300
#define OPCODES 20

static void put_number(GByteArray *bytes, uint64_t number)
{
	do {
		uint8_t byte = (number & 0x7f) | (number > 0x7f) << 7;
		g_byte_array_append(bytes, &byte, 1);
	} while (number >>= 7);
}

static void put_signed(GByteArray *bytes, int64_t number)
{
	put_number(bytes, number < 0 ? (uint64_t)-number * 2 - 1 : (uint64_t)number * 2);
}

static int32_t of_any_size(GRand *random, int most_bits)
{
	return g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 0, most_bits + 1));
}

static GArray *new_entries(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct v8_position_entry));
}

static GArray *random_entries(GRand *random, int step_bits)
{
	GArray *entries = new_entries();
	struct v8_position_entry entry = { .offset = V8_FUNCTION_ENTRY };
	for (int left = g_rand_int_range(random, 0, 60); left; left--) {
		entry.offset += of_any_size(random, step_bits);
		entry.position = (struct v8_position){ of_any_size(random, 30) - 1,
						       of_any_size(random, 16) - 1 };
		g_array_append_val(entries, entry);
	}
	return entries;
}

static GByteArray *encode(GRand *random, const GArray *entries, bool has_flag_bits)
{
	GByteArray *bytes = g_byte_array_new();
	int64_t offset = V8_FUNCTION_ENTRY, packed = 0;
	for (guint i = 0; i < entries->len; i++) {
		struct v8_position_entry entry = g_array_index(entries, typeof(entry), i);
		int64_t step = entry.offset - offset;
		int64_t next = (entry.position.character + 1ll) << 1 |
			       (entry.position.inlining + 1ll) << 31;
		if (has_flag_bits)
			put_number(bytes, step << 2 | g_rand_int_range(random, 0, 4));
		else
			put_signed(bytes, g_rand_boolean(random) ? step : -step - 1);
		put_signed(bytes, next - packed);
		offset = entry.offset;
		packed = next;
	}
	return bytes;
}

static int32_t character_by_scan(const GArray *entries, int32_t offset)
{
	int32_t character = V8_NO_POSITION;
	for (guint i = 0; i < entries->len; i++)
		if (g_array_index(entries, struct v8_position_entry, i).offset <= offset)
			character = g_array_index(entries, struct v8_position_entry, i)
					    .position.character;
	return character;
}

static int32_t character_at(const GArray *entries, int32_t offset)
{
	const struct v8_position_entry *entry =
		v8_positions_find((void *)entries->data, entries->len, offset);
	return entry ? entry->position.character : V8_NO_POSITION;
}

START_TEST(a_table_gives_its_entries_and_a_cut_one_no_others)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GArray) truth = random_entries(random, 20), found = new_entries();
		g_autoptr(GByteArray) bytes = encode(random, truth, round % 2);
		size_t size = round % 3 ? bytes->len : bytes->len * g_rand_double(random);
		bool is_whole = v8_positions_decode(bytes->data, size, round % 2, found);
		ck_assert(size < bytes->len ? found->len < truth->len
					    : is_whole && found->len == truth->len);
		for (guint i = 0; i < found->len; i++) {
			struct v8_position_entry entry = g_array_index(truth, typeof(entry), i);
			ck_assert_mem_eq(&g_array_index(found, typeof(entry), i), &entry,
					 sizeof(entry));
			for (int32_t at = entry.offset - 1; at <= entry.offset + 1; at++)
				ck_assert_int_eq(character_at(found, at),
						 character_by_scan(found, at));
		}
	}
}

START_TEST(each_byte_of_baseline_code_has_the_position_of_its_instruction)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	uint8_t sizes[3 * OPCODES];
	for (size_t i = 0; i < sizeof(sizes); i++)
		sizes[i] = 1 + i % OPCODES % 4 * (1 << i / OPCODES);
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GArray) positions = random_entries(random, 4), found = new_entries();
		g_autoptr(GArray) truth = g_array_new(FALSE, FALSE, sizeof(int32_t));
		GByteArray *table = g_byte_array_new(), *code = g_byte_array_new();
		for (int i = -1; i < 40; i++) {
			int32_t character = character_by_scan(
				positions, i < 0 ? V8_FUNCTION_ENTRY : (int32_t)code->len);
			int32_t length = of_any_size(random, 8);
			put_number(table, length);
			while (length--)
				g_array_append_val(truth, character);
			if (i < 0)
				continue;
			uint8_t width = g_rand_int_range(random, 0, 3), prefix = width - 1;
			uint8_t instruction[16] = { g_rand_int_range(random, 2, OPCODES) };
			g_byte_array_append(code, &prefix, width > 0);
			g_byte_array_append(code, instruction,
					    sizes[width * OPCODES + *instruction]);
		}
		bool has_extra = round % 5 == 0;
		g_byte_array_append(table, sizes, has_extra);
		g_autoptr(GBytes) offsets = g_byte_array_free_to_bytes(table);
		g_autoptr(GBytes) bytecode = g_byte_array_free_to_bytes(code);
		ck_assert(v8_baseline_decode(offsets, bytecode,
					     (struct v8_bytecode_sizes){ sizes, OPCODES },
					     positions, found) != has_extra);
		for (guint at = 0; at < truth->len; at++)
			g_assert_cmpint(character_at(found, at), ==,
					g_array_index(truth, int32_t, at));
	}
}

/* V8 13's numbers for the operations that are used here. */
enum { FRAME = 1, BUILTIN_FRAME = 2, HEAD = 10, VALUE = 20, REPEAT = 44, SHORT_REPEAT };
#define STEPS 40

struct step {
	uint8_t code;
	struct v8_translated_frame frame;
};

static struct step random_step(GRand *random)
{
	static const uint8_t codes[] = { FRAME, BUILTIN_FRAME, VALUE, VALUE };
	return (struct step){ codes[g_rand_int_range(random, 0, 4)],
			      { of_any_size(random, 20) - 1, of_any_size(random, 10) } };
}

static void put_operation(GByteArray *bytes, uint8_t code, int count, int32_t first, int32_t second)
{
	g_byte_array_append(bytes, &code, 1);
	for (int i = 0; i < count; i++) {
		int32_t operand = i ? second : first;
		put_number(bytes, (uint64_t)ABS(operand) << 1 | (operand < 0));
	}
}

/* With @base, each run of steps that it shares is only counted. */
static void put_translation(GByteArray *bytes, const struct step *steps, const struct step *base)
{
	int frames = 0;
	for (int i = 0; i < STEPS; i++)
		frames += steps[i].code != VALUE;
	size_t distance = bytes->len;
	put_operation(bytes, HEAD, 0, 0, 0);
	put_number(bytes, distance);
	put_number(bytes, frames << 1);
	put_number(bytes, frames << 1);
	for (int i = 0, run; i < STEPS; i += MAX(run, 1)) {
		for (run = 0;
		     base && i + run < STEPS && steps[i + run].code == base[i + run].code &&
		     !memcmp(&steps[i + run].frame, &base[i + run].frame, sizeof(base->frame));)
			run++;
		uint8_t code = steps[i].code;
		if (!run)
			put_operation(bytes, code,
				      code == FRAME   ? 4
				      : code == VALUE ? 1
						      : 3,
				      steps[i].frame.bytecode_offset, steps[i].frame.function);
		else
			put_operation(bytes, i % 2 ? REPEAT : SHORT_REPEAT + run, 0, 0, 0);
		if (run && i % 2)
			put_number(bytes, run);
	}
}

START_TEST(a_translation_gives_its_frames_whatever_it_shares_with_an_earlier_one)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	for (int round = 0; round < ROUNDS; round++) {
		struct step base[STEPS], steps[STEPS];
		struct v8_translated_frame truth[STEPS], found[STEPS];
		size_t count = 0;
		for (int i = 0; i < STEPS; i++) {
			base[i] = random_step(random);
			steps[i] = g_rand_int_range(random, 0, 4) ? base[i] : random_step(random);
			if (steps[i].code == FRAME)
				truth[count++] = steps[i].frame;
		}
		g_autoptr(GByteArray) bytes = g_byte_array_new();
		put_translation(bytes, base, NULL);
		size_t start = bytes->len;
		put_translation(bytes, steps, base);
		ck_assert_int_eq(v8_translation_decode(bytes->data, bytes->len, start,
						       V8_VERSION(13, 6), found, STEPS),
				 count);
		ck_assert_mem_eq(found, truth, count * sizeof(*truth));
	}
}

START_TEST(a_builtin_is_spelt_with_its_class)
{
	static const char *const rows[][3] = {
		{ "map", "ArrayMap", "Array.map" },
		{ "replace", "StringPrototypeReplace", "String.replace" },
		{ "get size", "MapPrototypeGetSize", "Map.get size" },
		{ "getPrototypeOf", "ObjectGetPrototypeOf", "Object.getPrototypeOf" },
		{ "isPrototypeOf", "ObjectPrototypeIsPrototypeOf", "Object.isPrototypeOf" },
		{ "stringify", "JsonStringify", "JSON.stringify" },
		{ "Promise", "PromiseConstructor", "Promise" },
		{ "eval", "GlobalEval", "eval" },
		{ "map", "", "map" },
		{ "map", "\xffMap", "map" },
		{ "", "AsyncFunctionAwaitResolveClosure", "AsyncFunctionAwaitResolveClosure" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		g_autofree char *name = v8_spell_builtin(rows[i][0], rows[i][1]);
		ck_assert_str_eq(name, rows[i][2]);
	}
}

START_TEST(what_no_entry_proves_is_a_guess)
{
	static const struct v8_position_entry entries[] = { { .offset = 10 }, { .offset = 20 } };
	static const struct {
		size_t count;
		int32_t offset;
		bool is_sparse, has_inlined_calls, is_guess;
	} rows[] = {
		/* Maglev's code, whose exits could not be read. */
		{ 0, 15, true, false, true },
		/* Before its first exit, at one, and behind one. */
		{ 2, 5, true, false, false },
		{ 2, 5, true, true, true },
		{ 2, 20, true, true, false },
		{ 2, 15, true, false, true },
		/* Code with a table. */
		{ 2, 5, false, true, false },
		{ 2, 15, false, true, false },
		{ 2, 25, false, false, true },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		ck_assert_msg(v8_positions_are_guess(entries, rows[i].count, rows[i].offset,
						     rows[i].is_sparse,
						     rows[i].has_inlined_calls) == rows[i].is_guess,
			      "row %zu", i);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, what_no_entry_proves_is_a_guess);
	tcase_add_test(tests, a_table_gives_its_entries_and_a_cut_one_no_others);
	tcase_add_test(tests, each_byte_of_baseline_code_has_the_position_of_its_instruction);
	tcase_add_test(tests,
		       a_translation_gives_its_frames_whatever_it_shares_with_an_earlier_one);
	tcase_add_test(tests, a_builtin_is_spelt_with_its_class);
}
