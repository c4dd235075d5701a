/* The one place that knows which field of a line goes into which column. */
#include "proto/name_batch.h"

#include "proto/stream_format.h"

/* Of frames, or of lines. */
#define FULL_COUNT 16384u

enum column {
	FRAMES,
	SOURCES,
	DEPTHS,
	FUNCTIONS,
	FILES,
	LINES,
	START_LINES,
	SIGNATURES,
	LOCAL_FILES,
	FOLDED_COUNTS,
	MAYBE_FOLDED_COUNTS,
	TRAITS,
	COLUMN_COUNT
};

struct name_columns {
	string_numberer *number;
	void *data;
	/* Of uint32_t. */
	GArray *arrays[COLUMN_COUNT];
};

struct name_columns *name_columns_new(string_numberer *number, void *data)
{
	struct name_columns *columns = g_new(struct name_columns, 1);
	*columns = (struct name_columns){ .number = number, .data = data };
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		columns->arrays[i] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	return columns;
}

void name_columns_free(struct name_columns *columns)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		g_array_unref(columns->arrays[i]);
	g_free(columns);
}

static void put(struct name_columns *columns, enum column column, uint32_t value)
{
	g_array_append_val(columns->arrays[column], value);
}

static void put_text(struct name_columns *columns, enum column column, const char *text)
{
	put(columns, column, columns->number(columns->data, text));
}

_Static_assert((int)NAME_FROM_RUNTIME == PROFD__V1__NAME_SOURCE__NAME_SOURCE_RUNTIME,
	       "a source is written as it is");
_Static_assert((int)TRAIT_GUESS == PROFD__V1__TRAIT__TRAIT_GUESS, "and so is a trait");

bool name_columns_add(struct name_columns *columns, uint32_t frame, enum name_source source,
		      const struct source_line *lines, size_t count)
{
	/* Of too long a chain, the outer end stays: it holds the function that was called. */
	size_t depth = MIN(count, STREAM_MAX_INLINE_DEPTH);
	put(columns, FRAMES, frame);
	put(columns, SOURCES, source);
	put(columns, DEPTHS, depth);
	for (size_t i = count - depth; i < count; i++) {
		put_text(columns, FUNCTIONS, lines[i].function);
		put_text(columns, FILES, lines[i].file);
		put(columns, LINES, lines[i].line);
		put(columns, START_LINES, lines[i].start_line);
		put_text(columns, SIGNATURES, lines[i].signature);
		put_text(columns, LOCAL_FILES, lines[i].local_file);
		put(columns, FOLDED_COUNTS, lines[i].folded_count);
		put(columns, MAYBE_FOLDED_COUNTS, lines[i].maybe_folded_count);
		put(columns, TRAITS, lines[i].traits);
	}
	return MAX(columns->arrays[FRAMES]->len, columns->arrays[LINES]->len) >= FULL_COUNT;
}

#define POINT(message, field, array) \
	((message)->n_##field = (array)->len, (message)->field = (void *)(array)->data)

bool name_columns_view(const struct name_columns *columns, Profd__V1__Names *names)
{
	GArray *const *arrays = columns->arrays;
	profd__v1__names__init(names);
	POINT(names, frames, arrays[FRAMES]);
	POINT(names, sources, arrays[SOURCES]);
	POINT(names, depths, arrays[DEPTHS]);
	POINT(names, functions, arrays[FUNCTIONS]);
	POINT(names, files, arrays[FILES]);
	POINT(names, lines, arrays[LINES]);
	POINT(names, start_lines, arrays[START_LINES]);
	POINT(names, signatures, arrays[SIGNATURES]);
	POINT(names, local_files, arrays[LOCAL_FILES]);
	POINT(names, folded_counts, arrays[FOLDED_COUNTS]);
	POINT(names, maybe_folded_counts, arrays[MAYBE_FOLDED_COUNTS]);
	POINT(names, traits, arrays[TRAITS]);
	return names->n_frames > 0;
}

void name_columns_empty(struct name_columns *columns)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		g_array_set_size(columns->arrays[i], 0);
}
