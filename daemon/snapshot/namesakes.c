/* Sorts all lines by function, and names each run of namesakes. */
#include "daemon/snapshot/namesakes.h"

#include <string.h>

#include "analysis/profile/distinct_names.h"

struct named_line {
	uintptr_t image;
	const struct source_line *line;
	const char **name;
};

static int compare_functions(const void *left, const void *right)
{
	const struct named_line *a = left, *b = right;
	return (a->image > b->image) - (a->image < b->image)
		       ?: strcmp(a->line->function, b->line->function);
}

static void name_run(const struct named_line *run, size_t count, GStringChunk *texts)
{
	g_autofree struct namesake *members = g_new(struct namesake, count);
	for (size_t i = 0; i < count; i++)
		members[i] =
			(struct namesake){ run[i].line->signature, run[i].line->local_file ?: "",
					   run[i].line->folded_count,
					   run[i].line->maybe_folded_count, .build = "" };
	distinct_names_give(run->line->function, members, count);
	for (size_t i = 0; i < count; i++) {
		*run[i].name = g_string_chunk_insert_const(texts, members[i].name);
		g_free(members[i].name);
	}
}

void namesakes_tell_apart(const GPtrArray *frames, GStringChunk *texts)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct named_line));
	for (guint i = 0; i < frames->len; i++) {
		struct named_frame *named = frames->pdata[i];
		named->names = g_renew(const char *, named->names, named->line_count);
		for (uint32_t level = 0; level < named->line_count; level++) {
			struct named_line line = { (uintptr_t)named->frame.image,
						   &named->lines[level], &named->names[level] };
			*line.name = line.line->function;
			if (line.line->signature)
				g_array_append_val(list, line);
		}
	}
	g_array_sort(list, compare_functions);
	const struct named_line *all = (struct named_line *)list->data;
	for (size_t start = 0, end; start < list->len; start = end) {
		for (end = start + 1;
		     end < list->len && !compare_functions(&all[start], &all[end]);)
			end++;
		name_run(&all[start], end - start, texts);
	}
}
