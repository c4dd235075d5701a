/* Gathers the notes while the segments are read, and chooses among them at the end. */
#include "daemon/service/history/query_notes.h"

#include <errno.h>

#include "base/text/figures.h"

void query_notes_init(struct query_notes *notes)
{
	*notes = (struct query_notes){
		.texts = g_ptr_array_new_with_free_func(g_free),
		.file_notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.choice = note_choice_new(),
	};
}

void query_notes_clear(struct query_notes *notes)
{
	g_ptr_array_unref(notes->texts);
	g_hash_table_unref(notes->file_notes);
	note_choice_free(notes->choice);
}

void query_notes_add(struct query_notes *notes, const char *text)
{
	if (!g_ptr_array_find_with_equal_func(notes->texts, text, g_str_equal, NULL))
		g_ptr_array_add(notes->texts, g_strdup(text));
}

void query_notes_add_if_of_file(struct query_notes *notes, const char *text)
{
	if (text[0] == '/')
		g_hash_table_add(notes->file_notes, g_strdup(text));
}

void query_notes_add_gaps(struct query_notes *notes, uint64_t count, uint64_t time)
{
	if (!count)
		return;
	g_ptr_array_add(
		notes->texts,
		g_strdup_printf("the history lacks %s of this time, in %s gap%s: the host "
				"slept or was off, the service was stopped or killed, or the "
				"disk was full.\nSee which with `journalctl -u profd`.",
				figure_time(time).text, figure_count(count).text,
				count == 1 ? "" : "s"));
}

static char *describe_trouble(const char *segment, const GError *error)
{
	if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES))
		return g_strdup_printf("the history's segment %s cannot be read: %s.\n"
				       "Give it the group of the folder that it lies in.",
				       segment, g_strerror(EACCES));
	return g_strdup_printf("the history's segment %s is damaged, so some samples are missing.\n"
			       "Check the disk, and remove the file.",
			       segment);
}

void query_notes_add_trouble(struct query_notes *notes, const char *segment, const GError *error)
{
	char *note = describe_trouble(segment, error);
	g_ptr_array_add(notes->texts, note);
	notes->trouble = notes->trouble ?: note;
}

void query_notes_write(const struct query_notes *notes, struct stream_writer *stream, bool is_part)
{
	for (guint i = 0; i < notes->texts->len; i++)
		if (!is_part || note_choice_keeps(notes->choice, notes->texts->pdata[i]))
			stream_add_note(stream, notes->texts->pdata[i]);
	GHashTableIter each;
	g_hash_table_iter_init(&each, notes->file_notes);
	for (void *text; g_hash_table_iter_next(&each, &text, NULL);)
		if (note_choice_has_file(notes->choice, text))
			stream_add_note(stream, text);
}
