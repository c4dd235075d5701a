/* Durations and options as people type them; figures and names as people see them. */
#include <stdbool.h>

#include "base/text/duration.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "daemon/cli/options.h"
#include "tests/unit/suite.h"

static const struct {
	const char *text;
	uint64_t milliseconds;
} durations[] = {
	{ "30", 30000 },   { "1.5s", 1500 },	{ " 500 MS\r\n", 500 },
	{ "2m", 120000 },  { "0", 0 },		{ ".25", 250 },
	{ "1H", 3600000 }, { "1m 30s", 90000 }, { "2 minutes", 120000 },
};

static const char *const wrong_durations[] = { "",	"s",   "-1",   "1.2.3", "5 parsecs", "1m30",
					       "1e400", "nan", "1,5s", "1 2",	"99999999d" };

START_TEST(a_duration_is_parsed)
{
	uint64_t nanoseconds;
	ck_assert(duration_parse(durations[_i].text, &nanoseconds, NULL));
	ck_assert_uint_eq(nanoseconds, durations[_i].milliseconds * 1000000);
}
END_TEST

START_TEST(a_wrong_duration_is_wrong_usage)
{
	g_autoptr(GError) error = NULL;
	ck_assert(!duration_parse(wrong_durations[_i], &(uint64_t){ 0 }, &error));
	ck_assert(error->domain == G_OPTION_ERROR);
}
END_TEST

START_TEST(a_glued_value_is_split_off_but_a_command_is_left_alone)
{
	int frequency = 0;
	g_autofree char *output = NULL;
	const GOptionEntry entries[] = {
		{ "frequency", 'F', 0, G_OPTION_ARG_INT, &frequency, NULL, NULL },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, NULL, NULL },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_option_context_add_main_entries(context, entries, NULL);
	g_option_context_set_strict_posix(context, TRUE);
	char *argv[] = { "record", "-o", "x", "-F99", "cc", "-oa.out", NULL };
	g_auto(GStrv) rest = options_parse(context, entries, argv, NULL);
	ck_assert_int_eq(frequency, 99);
	ck_assert(g_strv_equal((const char **)rest,
			       (const char *[]){ "record", "cc", "-oa.out", NULL }));
}
END_TEST

static void assert_reads(struct figure figure, const char *expected)
{
	ck_assert_str_eq(figure.text, expected);
}

START_TEST(figures_round_without_lying)
{
	assert_reads(figure_count(UINT64_MAX), "18,446,744,073,709,551,615");
	assert_reads(figure_count(999), "999");
	assert_reads(figure_time(999999), "1.00 ms");
	assert_reads(figure_time(12345678), "12.3 ms");
	assert_reads(figure_time(7200000000000), "7200 s");
	assert_reads(figure_size(1536), "1.50 KiB");
	assert_reads(figure_share(999999, 1000000), "99.99%");
	assert_reads(figure_share(1, 1000000), "<0.01%");
	assert_reads(figure_share(0, 0), "0.00%");
}
END_TEST

START_TEST(any_bytes_become_one_line_without_controls)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(5);
	for (int round = 0; round < 5000; round++) {
		char text[9] = "";
		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = g_rand_int_range(chance, 1, 256);
		g_autofree char *printable = printable_new(text);
		bool is_safe = g_utf8_validate(printable, -1, NULL);
		for (const char *next = printable; is_safe && *next; next = g_utf8_next_char(next))
			is_safe = !g_unichar_iscntrl(g_utf8_get_char(next));
		ck_assert(is_safe);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_duration_is_parsed, 0, G_N_ELEMENTS(durations));
	tcase_add_loop_test(tests, a_wrong_duration_is_wrong_usage, 0,
			    G_N_ELEMENTS(wrong_durations));
	tcase_add_test(tests, a_glued_value_is_split_off_but_a_command_is_left_alone);
	tcase_add_test(tests, figures_round_without_lying);
	tcase_add_test(tests, any_bytes_become_one_line_without_controls);
}
