/* Shows the sums of profile/splits.h. */
#include "analysis/report/splits.h"

#include "analysis/profile/processes.h"
#include "analysis/report/json_fields.h"
#include "base/text/figures.h"
#include "base/text/table.h"

#define SPLIT_HEADINGS ">Running|>Runnable|>Waiting|>Time|"

static void add_split(struct table *table, const struct split *split)
{
	for (size_t part = 0; part < SPLIT_PARTS; part++)
		table_add(table, figure_share(split->weights[part], split_total(split)).text);
	table_add(table, figure_time(split_total(split)).text);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process_rank *a = left, *b = right;
	return split_compare(&a->split, &b->split);
}

static void print_processes(const struct profile *profile, GArray *ranking, guint limit, FILE *to)
{
	g_array_sort(ranking, compare_processes);
	guint count = MIN(ranking->len, limit);
	g_auto(GStrv) commands = telling_words(profile, ranking, count);
	g_autoptr(table) table = table_new(SPLIT_HEADINGS ">PID|=Process|=Command");
	for (guint i = 0; i < count; i++) {
		const struct process_rank *rank = &g_array_index(ranking, struct process_rank, i);
		add_split(table, &rank->split);
		table_add_printf(table, "%u", rank->thread->pid);
		table_add(table, profile_string(profile, rank->thread->process_name));
		table_add(table, commands[i]);
	}
	table_print_section("Processes", table, ranking->len, limit, to);
}

static void print_threads(const struct profile *profile, const GArray *ranking, guint limit,
			  FILE *to)
{
	g_autoptr(table) table = table_new(SPLIT_HEADINGS "?>PID|>TID|=Process|=Thread");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct thread_split *rank = &g_array_index(ranking, struct thread_split, i);
		const struct profile_thread *thread = profile_thread(profile, rank->thread);
		add_split(table, &rank->split);
		table_add_printf(table, "%u", thread->pid);
		table_add_printf(table, "%u", thread->tid);
		table_add(table, profile_string(profile, thread->process_name));
		table_add(table, profile_string(profile, thread->name));
	}
	table_print_section("Threads", table, ranking->len, limit, to);
}

struct program_split {
	struct split split;
	uint32_t name, process_count;
};

static int compare_programs(const void *left, const void *right)
{
	const struct program_split *a = left, *b = right;
	return split_compare(&a->split, &b->split);
}

static GArray *rank_programs(const GArray *processes)
{
	GArray *ranking = g_array_new(FALSE, TRUE, sizeof(struct program_split));
	g_auto(key_table) names;
	key_table_init(&names);
	for (guint i = 0; i < processes->len; i++) {
		const struct process_rank *rank = &g_array_index(processes, struct process_rank, i);
		uint32_t name = rank->thread->process_name;
		uint32_t id = key_table_intern(&names, (struct key){ name, 0 }, NULL);
		struct program_split *program = ARRAY_ENTRY(ranking, struct program_split, id - 1);
		program->name = name;
		program->process_count++;
		for (size_t part = 0; part < SPLIT_PARTS; part++)
			program->split.weights[part] += rank->split.weights[part];
	}
	g_array_sort(ranking, compare_programs);
	return ranking;
}

static void print_programs(const struct profile *profile, const GArray *ranking, guint limit,
			   FILE *to)
{
	g_autoptr(table) table = table_new(SPLIT_HEADINGS ">Processes|=Program");
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct program_split *rank = &g_array_index(ranking, struct program_split, i);
		add_split(table, &rank->split);
		table_add(table, figure_count(rank->process_count).text);
		table_add(table, profile_string(profile, rank->name));
	}
	table_print_section("Programs", table, ranking->len, limit, to);
}

/* A table that would repeat the table of processes is left out. */
void splits_print(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) processes = rank_processes(profile);
	g_autoptr(GArray) threads = rank_thread_splits(profile);
	g_autoptr(GArray) programs = rank_programs(processes);
	if (programs->len > 1 && programs->len < processes->len)
		print_programs(profile, programs, limit, to);
	if (processes->len > 1)
		print_processes(profile, processes, limit, to);
	if (processes->len == 1 || threads->len > processes->len)
		print_threads(profile, threads, limit, to);
}

void split_describe(json_object *row, const struct split *split)
{
	static const char *const keys[SPLIT_PARTS][2] = {
		{ "running_weight", "running_share" },
		{ "runnable_weight", "runnable_share" },
		{ "waiting_weight", "waiting_share" },
	};
	for (size_t part = 0; part < SPLIT_PARTS; part++) {
		set_number(row, keys[part][0], split->weights[part]);
		set_share(row, keys[part][1], split->weights[part], split_total(split));
	}
}
