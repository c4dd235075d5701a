/* The note on stolen time. This file stands in for cpu_usage.c, since no test can make a hypervisor
 * take a CPU away. */
#include "base/clock.h"
#include "collectors/cpu_total.h"
#include "collectors/cpu_usage.h"
#include "tests/unit/suite.h"

static struct cpu_usage {
	uint64_t used, stolen;
} kernel;

struct cpu_usage *cpu_usage_new(const struct scope *scope, struct process_table *table,
				bool by_process)
{
	return &kernel;
}

void cpu_usage_free(struct cpu_usage *usage)
{
}

uint64_t cpu_usage_stolen(void)
{
	return kernel.stolen;
}

struct cpu_reading cpu_usage_read(struct cpu_usage *usage)
{
	return (struct cpu_reading){ .used = usage->used, .step = 10 * MILLISECOND };
}

struct cpu_reading cpu_usage_complete(struct cpu_usage *usage)
{
	return cpu_usage_read(usage);
}

struct notes {
	struct sink sink;
	char text[512];
};

static void take_note(struct sink *sink, const char *text)
{
	struct notes *notes = (struct notes *)sink;
	g_strlcat(notes->text, text, sizeof(notes->text));
}

/* In milliseconds. */
static const struct {
	uint64_t sampled, used, stolen;
	const char *start;
} cases[] = {
	{ 10000, 8000, 2000, "CPU times are too high: about 20% " },
	/* Most was taken from other processes. */
	{ 10000, 9000, 5000, "CPU times are too high: about 10% " },
	{ 10000, 10000, 5000, NULL },
	{ 10000, 8000, 0, NULL },
	{ 10000, 9600, 400, NULL },
	{ 1000, 800, 200, NULL },
};

START_TEST(the_note_gives_the_share_that_was_stolen)
{
	kernel = (struct cpu_usage){ .stolen = 3600 * SECOND };
	struct notes notes = { .sink.take_note = take_note };
	const struct sampling_options sampling = { .mode = SAMPLE_CPU_TIME };
	struct cpu_total *total = cpu_total_new(&(struct cpu_total_options){ .frequency = 999 },
						&sampling, NULL, &notes.sink);
	cpu_total_read(total, clock_now() + SECOND);
	cpu_total_add(total, cases[_i].sampled * MILLISECOND);
	kernel.used += cases[_i].used * MILLISECOND;
	kernel.stolen += cases[_i].stolen * MILLISECOND;
	cpu_total_stop(total);
	cpu_total_settle(total);
	cpu_total_free(total);
	ck_assert_msg(cases[_i].start ? g_str_has_prefix(notes.text, cases[_i].start)
				      : !*notes.text,
		      "the notes are \"%s\"", notes.text);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_note_gives_the_share_that_was_stolen, 0,
			    G_N_ELEMENTS(cases));
}
