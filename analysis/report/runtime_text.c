/* The sections on managed runtimes, for people. */
#include "analysis/profile/runtime/call_values.h"
#include "analysis/profile/runtime/coverage.h"
#include "analysis/profile/runtime/heap_paths.h"
#include "analysis/report/events.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/table.h"
#include "base/text/wrap.h"

#define VALUES_IN_A_ROW 3
/* A class with less than this share of the heap has no path shown. */
#define LEAST_SHARE_FOR_A_PATH 0.01

static void warn_of_losses(const struct profile *profile, FILE *to)
{
	if (profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS))
		hint_print(to, "Events were lost, so these figures are not exact. Use --lossless.");
}

static void print_pauses(const struct profile *profile, FILE *to)
{
	const struct runtime_summary *summary = profile->runtime;
	g_autoptr(table) table = table_new(">Collections|>Pauses|>Total|>p50|>p99|>Max|Of");
	guint count = 0;
	uint64_t total = 0;
	for (unsigned generation = 0; generation < GC_GENERATION_COUNT; generation++) {
		const struct statistic *pauses = gc_pauses_of(summary, generation);
		if (!pauses && !summary->collections[generation])
			continue;
		count++;
		table_add(table, figure_count(summary->collections[generation]).text);
		table_add(table, figure_count(pauses ? pauses->count : 0).text);
		uint64_t sum = pauses ? (uint64_t)MIN(pauses->sum, 0x1p63) : 0;
		sum_add(&total, sum);
		table_add(table, figure_time(sum).text);
		table_add(table, pauses ? figure_time(statistic_percentile(pauses, 0.5)).text : "");
		table_add(table,
			  pauses ? figure_time(statistic_percentile(pauses, 0.99)).text : "");
		table_add(table, pauses ? figure_time((uint64_t)pauses->most).text : "");
		table_add(table, gc_generation_name(generation));
	}
	g_autoptr(GString) title = g_string_new(NULL);
	g_string_printf(title, "GC pauses: %s", figure_time(total).text);
	if (summary->largest_heap)
		g_string_append_printf(title, ", with a heap of up to %s",
				       figure_size(summary->largest_heap).text);
	table_print_section(title->str, table, count, count, to);
}

struct column {
	enum managed_sum sum;
	struct figure (*spell)(uint64_t);
};

/* A table of methods or classes. The first column orders it, and the second counts. */
static const struct section {
	const char *title, *headings;
	/* Up to one without a way of spelling. */
	struct column columns[6];
} sections[] = {
	{ "Allocations by class",
	  ">Share|>Bytes|>Objects|Class",
	  { { SUM_ALLOCATED_BYTES, figure_size }, { SUM_ALLOCATIONS, figure_count } } },
	{ "JIT time",
	  ">Share|>Time|>Compiles|>Code|Method",
	  { { SUM_COMPILE_TIME, figure_time },
	    { SUM_COMPILES, figure_count },
	    { SUM_CODE_BYTES, figure_size } } },
	{ "Calls",
	  ">Share|>Self|>Calls|>Total|?>By tail|?>By throw|Method",
	  { { SUM_SELF_TIME, figure_time },
	    { SUM_CALLS, figure_count },
	    { SUM_TOTAL_TIME, figure_time },
	    { SUM_TAIL_CALLS, figure_count },
	    { SUM_EXCEPTION_LEAVES, figure_count } } },
};

static void print_section(const struct profile *profile, const struct section *section, guint limit,
			  FILE *to)
{
	const struct column *first = section->columns;
	struct managed total;
	g_autoptr(GArray) ranking = rank_managed(profile, first[0].sum, first[1].sum, &total);
	g_autofree char *title = g_strdup_printf("%s: %s", section->title,
						 first->spell(total.sums[first->sum]).text);
	g_autoptr(table) table = table_new(section->headings);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct managed *row = &g_array_index(ranking, struct managed, i);
		table_add(table, figure_share(row->sums[first->sum], total.sums[first->sum]).text);
		for (const struct column *column = first; column->spell; column++)
			table_add(table, column->spell(row->sums[column->sum]).text);
		table_add(table, managed_name(profile, row->name));
	}
	table_print_section(title, table, ranking->len, limit, to);
	if (ranking->len)
		warn_of_losses(profile, to);
}

static void add_values(struct table *table, const struct value_slot *slot)
{
	g_autoptr(GArray) values = value_slot_rank(slot);
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t rest = slot->count;
	for (guint i = 0; i < MIN(values->len, VALUES_IN_A_ROW); i++) {
		const struct value_count *value = &g_array_index(values, struct value_count, i);
		g_string_append_printf(text, "%s%s (%s)", i ? ", " : "", value->text,
				       figure_count(value->count).text);
		rest -= value->count;
	}
	if (rest)
		g_string_append_printf(text, ", others (%s)", figure_count(rest).text);
	table_add(table, text->str);
}

static void print_values(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) ranking = rank_value_slots(profile);
	const struct value_slot *slots = (const void *)ranking->data;
	guint at = 0;
	for (guint methods = 0; at < ranking->len && methods < limit; methods++) {
		uint32_t method = slots[at].method;
		g_autoptr(table) table = table_new("Kind|Name|~Values (times)");
		for (; at < ranking->len && slots[at].method == method; at++) {
			table_add(table, value_slot_kind(&slots[at]));
			if (slots[at].name)
				table_add(table, profile_string(profile, slots[at].name));
			else
				table_add_printf(table, "#%u", slots[at].index);
			add_values(table, &slots[at]);
		}
		g_autofree char *name = printable_new(managed_name(profile, method));
		wrap_print(to, "\n", 2, "Values in %s", name);
		table_print(table, to);
	}
	if (at < ranking->len)
		fputs("\nMore methods have values: `profd report --limit all` shows them.\n", to);
}

static void print_path(const struct profile *profile, const struct heap_class *class, FILE *to)
{
	g_autoptr(GString) text = g_string_new(NULL);
	printable_append(text, heap_step_name(profile, class->class));
	g_string_append_printf(text, ": %s of its bytes by\n",
			       figure_share(class->path_bytes, class->bytes).text);
	printable_append(text, profile_string(profile, class->holder));
	for (guint i = 0; i < class->path->len; i++) {
		g_string_append(text, " -> ");
		printable_append(text,
				 heap_step_name(profile, g_array_index(class->path, uint32_t, i)));
	}
	wrap_print(to, "  ", 4, "%s", text->str);
}

static void print_heap(const struct profile *profile, const struct heap_snapshot *heap, guint limit,
		       FILE *to)
{
	const struct heap_class *classes = (const void *)heap->classes->data;
	guint shown = MIN(heap->classes->len, limit);
	g_autoptr(table) table = table_new(">Share|>Bytes|>Objects|Class");
	for (guint i = 0; i < shown; i++) {
		table_add(table, figure_share(classes[i].bytes, heap->bytes).text);
		table_add(table, figure_size(classes[i].bytes).text);
		table_add(table, figure_count(classes[i].objects).text);
		table_add(table, heap_step_name(profile, classes[i].class));
	}
	g_autofree char *title =
		g_strdup_printf("Live heap of pid %u: %s in %s objects", heap->pid,
				figure_size(heap->bytes).text, figure_count(heap->objects).text);
	table_print_section(title, table, heap->classes->len, limit, to);
	if (!heap->is_whole)
		hint_print(to, "Part of this snapshot was lost. Use --heap-snapshot, which waits "
			       "for profd.");

	const char *heading = "\nWhat keeps the largest classes alive\n";
	for (guint i = 0; i < shown; i++) {
		if (!classes[i].path_bytes ||
		    classes[i].bytes < LEAST_SHARE_FOR_A_PATH * heap->bytes)
			continue;
		fputs(heading, to);
		heading = "";
		print_path(profile, &classes[i], to);
	}
}

static void print_coverage(const struct profile *profile, guint limit, FILE *to)
{
	g_autoptr(GArray) files = coverage_by_file(profile);
	g_autoptr(table) table = table_new(">Share|>Lines run|>Lines|>Methods run|>Methods|=File");
	uint64_t lines = 0, hit_lines = 0;
	for (guint i = 0; i < files->len; i++) {
		const struct covered_file *file = &g_array_index(files, struct covered_file, i);
		lines += file->lines->len;
		hit_lines += file->hit_lines;
		if (i >= limit)
			continue;
		table_add(table, figure_share(file->hit_lines, file->lines->len).text);
		table_add(table, figure_count(file->hit_lines).text);
		table_add(table, figure_count(file->lines->len).text);
		table_add(table, figure_count(file->hit_methods).text);
		table_add(table, figure_count(file->methods->len).text);
		table_add(table, file->path);
	}
	g_autofree char *title =
		g_strdup_printf("Coverage: %s of %s lines", figure_share(hit_lines, lines).text,
				figure_count(lines).text);
	table_print_section(title, table, files->len, limit, to);
	if (files->len)
		warn_of_losses(profile, to);
}

void runtime_print(const struct profile *profile, guint limit, FILE *to)
{
	print_pauses(profile, to);
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		print_section(profile, &sections[i], limit, to);
	print_values(profile, limit, to);
	for (guint i = 0; i < profile->runtime->heaps->len; i++)
		print_heap(profile, profile->runtime->heaps->pdata[i], limit, to);
	print_coverage(profile, limit, to);
}
