/* The notes of a query: those of the history that its asker may see, and its own. */
#pragma once

#include "analysis/profile/note_choice.h"
#include "proto/stream_writer.h"

struct query_notes {
	/* In order, and each once. */
	GPtrArray *texts;
	/* A set of further notes, which are given only if the excerpt has their files. */
	GHashTable *file_notes;
	/* Must follow every packet of the excerpt. */
	struct note_choice *choice;
	/* The first of @texts on a segment that could not be read, or NULL. */
	const char *trouble;
};

void query_notes_init(struct query_notes *notes);
void query_notes_clear(struct query_notes *notes);

void query_notes_add(struct query_notes *notes, const char *text);
/* Keeps @text only if it is about a file that the excerpt turns out to have. */
void query_notes_add_if_of_file(struct query_notes *notes, const char *text);
void query_notes_add_gaps(struct query_notes *notes, uint64_t count, uint64_t time);
/* @error is NULL for a segment that was read, but makes no sense. */
void query_notes_add_trouble(struct query_notes *notes, const char *segment, const GError *error);

/* Once all definitions are out. @is_part: the query keeps only some processes. */
void query_notes_write(const struct query_notes *notes, struct stream_writer *stream, bool is_part);
