/* What is written as HotSpot and class files write it is read back. */
#include "stacks/runtimes/hotspot/compressed.h"
#include "stacks/runtimes/hotspot/spelling.h"
#include "tests/unit/suite.h"

#define ROUNDS 2000
#define MOST_ENTRIES 40

static void put_byte(GString *bytes, unsigned byte)
{
	g_string_append_c(bytes, (char)byte);
}

static struct bytes bytes_of(const GString *text, size_t size)
{
	return (struct bytes){ (const uint8_t *)text->str, size };
}

static void put_number(GString *bytes, unsigned lowest_byte, uint32_t number)
{
	const uint32_t low_bytes = 192 - lowest_byte;
	for (int i = 1; i < LONGEST_NUMBER && number >= low_bytes; i++) {
		put_byte(bytes, 192 + (number - low_bytes) % 64);
		number = (number - low_bytes) / 64;
	}
	put_byte(bytes, lowest_byte + number);
}

/* The largest number of each length, before Java 20 and since. */
START_TEST(test_known_numbers)
{
	static const uint32_t largest[2][4] = { { 191, 12479, 798911, 51130559 },
						{ 0xbe, 0x307e, 0xc207e, 0x308207e } };
	for (size_t size = 1; size <= 4; size++) {
		struct bytes bytes = { (const uint8_t *)"\xff\xff\xff\xbf" + 4 - size, size };
		uint32_t number;
		ck_assert(hotspot_take_number(&bytes, _i, &number));
		ck_assert_uint_eq(number, largest[_i][size - 1]);
	}
}

START_TEST(test_numbers)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	for (int round = 0; round < ROUNDS; round++) {
		uint32_t given = g_rand_int(chance) >> round % 32, number;
		g_autoptr(GString) text = g_string_new(NULL);
		put_number(text, _i, given);
		struct bytes whole = bytes_of(text, text->len), cut = bytes_of(text, text->len - 1);
		ck_assert(hotspot_take_number(&whole, _i, &number) && number == given);
		ck_assert(!whole.left && !hotspot_take_number(&cut, _i, &number));
	}
}

static void put_entry(GString *table, unsigned lowest_byte, int bytecodes, int lines)
{
	int packed = bytecodes * 8 + lines;
	if (bytecodes >= 0 && lines >= 0 && lines < 8 && packed > 0 && packed < 0xff) {
		put_byte(table, packed);
		return;
	}
	put_byte(table, 0xff);
	put_number(table, lowest_byte, bytecodes < 0 ? -2 * bytecodes - 1 : 2 * bytecodes);
	put_number(table, lowest_byte, lines < 0 ? -2 * lines - 1 : 2 * lines);
}

START_TEST(test_line_tables_in_any_order)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(2);
	for (int round = 0; round < ROUNDS / 10; round++) {
		int count = g_rand_int_range(chance, 1, MOST_ENTRIES), step = round % 2 ? 9 : 1500;
		int starts[MOST_ENTRIES + 1] = { 0 }, lines[MOST_ENTRIES];
		for (int i = 0; i < count; i++) {
			starts[i + 1] = starts[i] + g_rand_int_range(chance, 1, step);
			lines[i] = 1 + (i ? lines[i - 1] + g_rand_int_range(chance, 0, step) : 0);
		}
		g_autoptr(GString) table = g_string_new(NULL);
		for (int i = 0, start = 0, line = 0; i < count; i++) {
			int entry = (i + round) % count;
			put_entry(table, _i, starts[entry] - start, lines[entry] - line);
			start = starts[entry];
			line = lines[entry];
		}
		ck_assert_uint_eq(hotspot_line_table_size(bytes_of(table, table->len), _i), 0);
		size_t size = table->len + 1;
		g_string_append_len(table, "\0more", 5);
		struct bytes bytes = bytes_of(table, table->len);
		ck_assert_uint_eq(hotspot_line_table_size(bytes, _i), size);
		for (int i = 0; i < count; i++)
			ck_assert(hotspot_line_at(bytes, _i, starts[i]) == (uint32_t)lines[i] &&
				  hotspot_line_at(bytes, _i, starts[i + 1] - 1) ==
					  (uint32_t)lines[i]);
	}
}

static void put_unit(GString *bytes, unsigned unit)
{
	if (unit && unit < 0x80) {
		put_byte(bytes, unit);
		return;
	}
	if (unit >= 0x800)
		put_byte(bytes, 0xe0 | unit >> 12);
	put_byte(bytes, (unit >= 0x800 ? 0x80 : 0xc0) | (unit >> 6 & 0x3f));
	put_byte(bytes, 0x80 | (unit & 0x3f));
}

START_TEST(test_modified_utf8)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(3);
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) given = g_string_new(NULL), bytes = g_string_new(NULL),
				   text = g_string_new(NULL);
		for (int i = 0; i < 8; i++) {
			gunichar character = g_rand_int(chance) >> g_rand_int_range(chance, 11, 28);
			if (character && g_unichar_validate(character))
				g_string_append_unichar(given, character);
		}
		g_autofree gunichar2 *units = g_utf8_to_utf16(given->str, -1, NULL, NULL, NULL);
		for (const gunichar2 *unit = units; *unit; unit++)
			put_unit(bytes, *unit);
		ck_assert(java_append_text(text, bytes_of(bytes, bytes->len), false));
		ck_assert_str_eq(text->str, given->str);

		struct bytes cut = bytes_of(bytes, g_rand_int(chance) % (bytes->len + 1));
		ck_assert(java_append_text(text, cut, true) &&
			  g_utf8_validate_len(text->str, text->len, NULL));
	}
}

/* NULL for what must be refused. */
struct example {
	const char *given, *expected;
};

static const struct example texts[] = {
	{ "a\xc0\x80z", "a\ufffdz" },
	{ "\xed\xa0\xb5z", "\ufffdz" },
	{ "\xed\xb2\xb3\xed\xa0\xb5", "\ufffd\ufffd" },
	{ "\xf0\x9d\x92\xb3", NULL },
	{ "a\x80", NULL },
	{ "a\xe5\x90", NULL },
};

START_TEST(test_odd_texts)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct bytes bytes = { (const uint8_t *)texts[_i].given, strlen(texts[_i].given) };
	ck_assert_pstr_eq(java_append_text(text, bytes, false) ? text->str : NULL,
			  texts[_i].expected);
}

static const struct example classes[] = {
	{ "a/B$1", "a.B$1" },
	{ "a/B$$Lambda$12", "a.B$$Lambda" },
	{ "a/B$$Lambda$12+0x0000000800c01234", "a.B$$Lambda" },
	{ "a/B$$Lambda+0x800000012", "a.B$$Lambda" },
	{ "B_0x00007f0012345678$$Lambda+0x00007f0012345abc", "B$$Lambda" },
	{ "java/lang/invoke/LambdaForm$MH+0x00007f0012345678", "java.lang.invoke.LambdaForm$MH" },
	{ "Mask_0x0000ffff", "Mask_0x0000ffff" },
	{ "B$$Lambda2", "B$$Lambda2" },
	{ "12", "12" },
};

START_TEST(test_classes)
{
	g_autoptr(GString) text = g_string_new(NULL);
	java_append_class(text, classes[_i].given, strlen(classes[_i].given));
	ck_assert_str_eq(text->str, classes[_i].expected);
}

static const struct example descriptors[] = {
	{ "()V", "()" },
	{ "(BCDFIJSZ)[I", "(byte, char, double, float, int, long, short, boolean)" },
	{ "([[La/B$C;I)La/D;", "(a.B$C[][], int)" },
	{ "(I)", NULL },
	{ "(I)VV", NULL },
	{ "(V)V", NULL },
	{ "(L;)V", NULL },
	{ "(La/B", NULL },
	{ "run", NULL },
};

START_TEST(test_descriptors)
{
	g_autoptr(GString) text = g_string_new(NULL);
	bool is_valid = java_append_parameters(text, descriptors[_i].given, false);
	ck_assert_pstr_eq(is_valid ? text->str : NULL, descriptors[_i].expected);
}

START_TEST(test_a_cut_descriptor)
{
	g_autoptr(GString) text = g_string_new(NULL);
	ck_assert(java_append_parameters(text, "(ILjava/la...", true));
	ck_assert_str_eq(text->str, "(int, ...)");
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, test_known_numbers, 0, 2);
	tcase_add_loop_test(tests, test_numbers, 0, 2);
	tcase_add_loop_test(tests, test_line_tables_in_any_order, 0, 2);
	tcase_add_test(tests, test_modified_utf8);
	tcase_add_loop_test(tests, test_odd_texts, 0, G_N_ELEMENTS(texts));
	tcase_add_loop_test(tests, test_classes, 0, G_N_ELEMENTS(classes));
	tcase_add_loop_test(tests, test_descriptors, 0, G_N_ELEMENTS(descriptors));
	tcase_add_test(tests, test_a_cut_descriptor);
}
