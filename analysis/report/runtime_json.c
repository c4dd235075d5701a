/* The sections on managed runtimes, for programs. docs/runtimes.md lists their keys. */
#include "analysis/profile/runtime/call_values.h"
#include "analysis/profile/runtime/coverage.h"
#include "analysis/profile/runtime/heap_paths.h"
#include "analysis/report/events.h"
#include "analysis/report/json_fields.h"

static json_object *describe_gc(const struct runtime_summary *summary)
{
	json_object *gc = json_object_new_object();
	set_number(gc, "largest_heap", summary->largest_heap);
	json_object *rows = set_child(gc, "generations", json_object_new_array());
	for (unsigned generation = 0; generation < GC_GENERATION_COUNT; generation++) {
		const struct statistic *pauses = gc_pauses_of(summary, generation);
		if (!pauses && !summary->collections[generation])
			continue;
		json_object *row = add_row(rows);
		set_child(row, "generation",
			  generation == GC_OTHER ? NULL : json_object_new_int((int)generation));
		set_number(row, "collections", summary->collections[generation]);
		set_number(row, "pauses", pauses ? pauses->count : 0);
		events_describe_durations(row, pauses ?: &(struct statistic){ 0 });
	}
	return gc;
}

struct member {
	enum managed_sum sum;
	const char *key;
};

/* A list of methods or classes. The first member orders it, and the second counts. */
static const struct list {
	const char *key, *name_key;
	/* Up to one without a key. */
	struct member members[6];
} lists[] = {
	{ "allocated_classes",
	  "class",
	  { { SUM_ALLOCATED_BYTES, "bytes" }, { SUM_ALLOCATIONS, "objects" } } },
	{ "compiles",
	  "method",
	  { { SUM_COMPILE_TIME, "total" },
	    { SUM_COMPILES, "count" },
	    { SUM_FAILED_COMPILES, "failures" },
	    { SUM_CODE_BYTES, "code_bytes" } } },
	{ "calls",
	  "method",
	  { { SUM_SELF_TIME, "self" },
	    { SUM_CALLS, "count" },
	    { SUM_TOTAL_TIME, "total" },
	    { SUM_TAIL_CALLS, "tail_calls" },
	    { SUM_EXCEPTION_LEAVES, "exception_leaves" } } },
};

static json_object *list_managed(const struct profile *profile, const struct list *list,
				 guint limit)
{
	json_object *rows = json_object_new_array();
	struct managed total;
	g_autoptr(GArray) ranking =
		rank_managed(profile, list->members[0].sum, list->members[1].sum, &total);
	for (guint i = 0; i < MIN(ranking->len, limit); i++) {
		const struct managed *managed = &g_array_index(ranking, struct managed, i);
		json_object *row = add_row(rows);
		set_text(row, list->name_key, managed_name(profile, managed->name));
		for (const struct member *member = list->members; member->key; member++)
			set_number(row, member->key, managed->sums[member->sum]);
	}
	return rows;
}

static json_object *list_values(const struct profile *profile, guint limit)
{
	json_object *rows = json_object_new_array();
	g_autoptr(GArray) slots = rank_value_slots(profile);
	for (guint i = 0; i < MIN(slots->len, limit); i++) {
		const struct value_slot *slot = &g_array_index(slots, struct value_slot, i);
		json_object *row = add_row(rows);
		set_text(row, "method", managed_name(profile, slot->method));
		set_text(row, "kind", value_slot_kind(slot));
		set_number(row, "index", slot->index);
		set_text(row, "name", profile_string(profile, slot->name));
		set_number(row, "count", slot->count);
		json_object *counts = set_child(row, "values", json_object_new_object());
		g_autoptr(GArray) values = value_slot_rank(slot);
		for (guint at = 0; at < MIN(values->len, limit); at++) {
			const struct value_count *value =
				&g_array_index(values, struct value_count, at);
			set_number(counts, value->text, value->count);
		}
	}
	return rows;
}

static void describe_heap_class(json_object *row, const struct profile *profile,
				const struct heap_class *class)
{
	set_text(row, "class", heap_step_name(profile, class->class));
	set_number(row, "bytes", class->bytes);
	set_number(row, "objects", class->objects);
	set_text(row, "root", profile_string(profile, class->holder));
	json_object *path = set_child(row, "path", json_object_new_array());
	for (guint i = 0; i < class->path->len; i++) {
		const char *step = heap_step_name(profile, g_array_index(class->path, uint32_t, i));
		json_object_array_add(path, json_object_new_string(step));
	}
	set_number(row, "path_bytes", class->path_bytes);
}

static json_object *list_heaps(const struct profile *profile, guint limit)
{
	json_object *rows = json_object_new_array();
	for (guint i = 0; i < profile->runtime->heaps->len; i++) {
		const struct heap_snapshot *heap = profile->runtime->heaps->pdata[i];
		json_object *row = add_row(rows);
		set_number(row, "pid", heap->pid);
		set_child(row, "whole", json_object_new_boolean(heap->is_whole));
		set_number(row, "bytes", heap->bytes);
		set_number(row, "objects", heap->objects);
		json_object *classes = set_child(row, "classes", json_object_new_array());
		for (guint at = 0; at < MIN(heap->classes->len, limit); at++)
			describe_heap_class(add_row(classes), profile,
					    &g_array_index(heap->classes, struct heap_class, at));
	}
	return rows;
}

static json_object *list_coverage(const struct profile *profile, guint limit)
{
	json_object *rows = json_object_new_array();
	g_autoptr(GArray) files = coverage_by_file(profile);
	for (guint i = 0; i < MIN(files->len, limit); i++) {
		const struct covered_file *file = &g_array_index(files, struct covered_file, i);
		json_object *row = add_row(rows);
		set_text(row, "file", file->path);
		set_number(row, "lines", file->lines->len);
		set_number(row, "lines_run", file->hit_lines);
		set_number(row, "methods", file->methods->len);
		set_number(row, "methods_run", file->hit_methods);
	}
	return rows;
}

void runtime_add_json(json_object *report, const struct profile *profile, guint limit)
{
	set_child(report, "gc", describe_gc(profile->runtime));
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		set_child(report, lists[i].key, list_managed(profile, &lists[i], limit));
	set_child(report, "call_values", list_values(profile, limit));
	set_child(report, "heaps", list_heaps(profile, limit));
	set_child(report, "coverage", list_coverage(profile, limit));
}
