/* A runtime raises running totals, perhaps more than once, for each line of each method. A line's
 * count is the sum over its methods and processes. Line 0 counts a method's calls. */
#include "analysis/profile/runtime/coverage.h"

#include <string.h>

#include "analysis/profile/order.h"

void coverage_take(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct runtime_summary *summary = reading->summary;
	const uint64_t *fields = seen->event->fields;
	if (!seen->is_admitted || fields[2] > UINT32_MAX)
		return;
	struct key key = { (uint64_t)reading_string(reading, seen, 1) << 32 | fields[2],
			   reading_find(reading, SPACE_METHOD, fields[0]) };
	uint32_t id = key_table_intern(&summary->line_keys, key, NULL);
	*ARRAY_ENTRY(summary->line_hits, uint64_t, id - 1) = MIN(fields[3], INT64_MAX);
}

struct entry {
	uint32_t file, method, line;
	uint64_t hits;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return COMPARE(a->file, b->file)       ?:
	       COMPARE(a->method, b->method) ?:
							 COMPARE(a->line, b->line);
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct covered_line *)left)->line,
		       ((const struct covered_line *)right)->line);
}

static int compare_methods(const void *left, const void *right)
{
	const struct covered_method *a = left, *b = right;
	return COMPARE(a->first_line, b->first_line) ?: COMPARE(a->last_line, b->last_line);
}

static int compare_files(const void *left, const void *right)
{
	return strcmp(((const struct covered_file *)left)->path,
		      ((const struct covered_file *)right)->path);
}

/* Sorts @array, and folds equal elements into one whose hits, at @offset, are their sum. Returns
 * how many are left with any. */
static uint32_t fold(GArray *array, GCompareFunc compare, size_t offset)
{
	g_array_sort(array, compare);
	size_t size = g_array_get_element_size(array);
	guint kept = 0;
	uint32_t hit_count = 0;
	for (guint i = 0; i < array->len; kept++) {
		char *whole = memmove(array->data + kept * size, array->data + i * size, size);
		uint64_t *hits = G_STRUCT_MEMBER_P(whole, offset);
		while (++i < array->len && compare(whole, array->data + i * size) == 0)
			sum_add(hits, G_STRUCT_MEMBER(uint64_t, array->data + i * size, offset));
		hit_count += *hits > 0;
	}
	g_array_set_size(array, kept);
	return hit_count;
}

static struct covered_file make_file(const struct profile *profile, const struct entry *entries,
				     guint count)
{
	struct covered_file file = {
		.path = profile_string(profile, entries->file),
		.lines = g_array_new(FALSE, FALSE, sizeof(struct covered_line)),
		.methods = g_array_new(FALSE, FALSE, sizeof(struct covered_method)),
	};
	for (const struct entry *entry = entries; entry < entries + count; entry++) {
		if (!entry->line)
			continue;
		g_array_append_val(file.lines, ((struct covered_line){ entry->line, entry->hits }));
		bool is_first = entry == entries || entry->method != entry[-1].method;
		if (is_first || !entry[-1].line) {
			uint32_t name = runtime_managed(profile->runtime, entry->method)->name;
			struct covered_method method = { managed_name(profile, name), entry->line,
							 0,
							 is_first ? entry->hits : entry[-1].hits };
			g_array_append_val(file.methods, method);
		}
		g_array_index(file.methods, struct covered_method, file.methods->len - 1)
			.last_line = entry->line;
	}
	file.hit_lines = fold(file.lines, compare_lines, offsetof(struct covered_line, hits));
	file.hit_methods =
		fold(file.methods, compare_methods, offsetof(struct covered_method, hits));
	return file;
}

static void file_clear(void *data)
{
	struct covered_file *file = data;
	g_array_unref(file->lines);
	g_array_unref(file->methods);
}

GArray *coverage_by_file(const struct profile *profile)
{
	const struct runtime_summary *summary = profile->runtime;
	g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(struct entry));
	for (uint32_t id = 1; id <= summary->line_keys.count; id++) {
		struct key key = summary->line_keys.keys[id];
		struct entry entry = { key.wide >> 32, key.narrow, (uint32_t)key.wide,
				       g_array_index(summary->line_hits, uint64_t, id - 1) };
		g_array_append_val(sorted, entry);
	}
	g_array_sort(sorted, compare_entries);

	GArray *files = g_array_new(FALSE, FALSE, sizeof(struct covered_file));
	g_array_set_clear_func(files, file_clear);
	const struct entry *entries = (const void *)sorted->data;
	for (guint start = 0, end = 0; start < sorted->len; start = end) {
		while (end < sorted->len && entries[end].file == entries[start].file)
			end++;
		struct covered_file file = make_file(profile, &entries[start], end - start);
		g_array_append_val(files, file);
	}
	g_array_sort(files, compare_files);
	return files;
}
