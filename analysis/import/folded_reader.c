/* Folded stacks: a line is "root;...;leaf COUNT". No line is ever passed over for being wrong. */
#include <string.h>

#include "analysis/import/conversion.h"
#include "base/text/encodings.h"
#include "base/text/printable.h"
#include "base/text/values.h"
#include "proto/stream_format.h"

#define BLANKS " \t"
#define KERNEL_MARK "_[k]"
#define QUOTED_BYTES 40
/* So many different counts seldom have a common factor by chance. */
#define COUNTS_TO_TELL_A_PERIOD 5

enum mapping { MAPPING_NONE, MAPPING_KERNEL, MAPPING_PYTHON };

typedef struct folded_reader {
	struct conversion *conversion;
	size_t line_number;
	/* Each distinct text of a frame. Its frame in the stream has the same index. */
	struct blob_table texts;
	GArray *frames;
	uint32_t thread;
	/* Of the lines with a stack: how many, and those whose last name ends like a count. */
	size_t stack_count, doubtful_count, first_doubtful_line;
	uint64_t common_factor, different_counts[COUNTS_TO_TELL_A_PERIOD];
} folded_reader;

static void folded_reader_clear(struct folded_reader *reader)
{
	blob_table_clear(&reader->texts);
	g_array_unref(reader->frames);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(folded_reader, folded_reader_clear)

static gboolean refuse_line(const struct folded_reader *reader, const char *line, const char *cause,
			    const char *cure, GError **error)
{
	size_t length = strlen(line);
	bool is_long = length > QUOTED_BYTES;
	g_autofree char *end = printable_new(line + (is_long ? length - QUOTED_BYTES : 0));
	return file_fail(G_FILE_ERROR_INVAL, error, "%s %s: line %zu, \"%s%s\", %s.\n%s",
			 reader->conversion->name,
			 reader->stack_count
				 ? "is damaged"
				 : "is not a profd recording, a pprof profile or folded stacks",
			 reader->line_number, is_long ? "..." : "", end, cause, cure);
}

/* py-spy writes "handle (app/views.py:12)". Cuts @text, and points @line into it. */
static void take_place(char *text, struct source_line *line)
{
	char *open = g_strrstr(text, " ("), *colon = strrchr(text, ':');
	if (!open || open == text || !colon || colon < open)
		return;
	char *file = open + 2;
	size_t digits = strspn(colon + 1, G_CSET_DIGITS);
	if (!digits || digits > 9 || !g_str_equal(colon + 1 + digits, ")") ||
	    (*file != '<' && !memchr(file, '.', colon - file)))
		return;
	line->line = (uint32_t)g_ascii_strtoull(colon + 1, NULL, 10);
	*open = *colon = '\0';
	line->signature = text;
	line->file = line->local_file = file;
}

static uint32_t define_frame(struct folded_reader *reader, const char *typed, uint32_t id,
			     GError **error)
{
	struct stream_writer *stream = reader->conversion->stream;
	if (strchr(typed, '\t')) {
		refuse_line(reader, typed, "has a tab inside a name",
			    "Part the frames with semicolons.", error);
		return 0;
	}
	if (g_str_equal(typed, "[truncated]"))
		return stream_intern_frame(stream, PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED, 0,
					   0, NULL);
	if (!*typed || g_str_equal(typed, "[unknown]"))
		return stream_intern_frame(stream, PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE, 0, 0,
					   NULL);

	/* Spelt out, names in another encoding stay apart. */
	g_autofree char *text =
		g_utf8_validate(typed, -1, NULL) ? g_strdup(typed) : printable_new(typed);
	struct source_line line = { .function = text };
	Profd__V1__FrameKind kind = PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE;
	enum mapping mapping = MAPPING_NONE;
	if (g_str_has_suffix(text, KERNEL_MARK) && !g_str_equal(text, KERNEL_MARK)) {
		text[strlen(text) - strlen(KERNEL_MARK)] = '\0';
		kind = PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL;
		mapping = MAPPING_KERNEL;
	} else {
		take_place(text, &line);
	}
	if (line.file && (*line.file == '<' || g_str_has_suffix(line.file, ".py"))) {
		kind = PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED;
		mapping = MAPPING_PYTHON;
	}
	/* In the kernel, the offset 1 has a meaning of its own. */
	uint32_t frame = stream_intern_frame(stream, kind, mapping, (uint64_t)id + 1, NULL);
	return conversion_name_frame(reader->conversion, frame, &line, 1, error) ? frame : 0;
}

/* 0 on a failure. */
static uint32_t find_frame(struct folded_reader *reader, const char *text, GError **error)
{
	uint32_t id = blob_table_intern(&reader->texts, text, strlen(text), NULL);
	uint32_t *frame = ARRAY_ENTRY(reader->frames, uint32_t, id);
	return *frame = *frame ?: define_frame(reader, text, id, error);
}

/* "1.000" may be a thousand, so only one or two zeros may follow a point. */
static bool parse_count(const char *word, uint64_t *count)
{
	size_t digits = strspn(word, G_CSET_DIGITS);
	if (!digits || !g_strv_contains((const char *[]){ "", ".0", ".00", NULL }, word + digits))
		return false;
	/* Too large a number becomes the largest, which passes the limit. */
	*count = g_ascii_strtoull(word, NULL, 10);
	return true;
}

static char *last_word(char *line)
{
	char *word = line + strlen(line);
	while (word > line && !strchr(BLANKS, word[-1]))
		word--;
	return word;
}

static gboolean refuse_count(const struct folded_reader *reader, const char *line, const char *word,
			     GError **error)
{
	if (word > line && strpbrk(word, G_CSET_DIGITS) &&
	    !word[strspn(word, G_CSET_DIGITS "+-.,'_eE%")])
		return refuse_line(
			reader, line, "has a count that is no plain whole number",
			"Write counts with digits alone, and scale fractions up to whole numbers.",
			error);
	return refuse_line(reader, line, "does not end in a space and a count",
			   reader->stack_count
				   ? "Mend or remove that line. A line reads like \"main;work 12\"."
				   : CURE_FOR_WRONG_FILE " Their lines read like \"main;work 12\".",
			   error);
}

/* Some tools write each sample's period in place of 1. */
static void note_count(struct folded_reader *reader, uint64_t count)
{
	for (uint64_t other = count; other;) {
		uint64_t rest = reader->common_factor % other;
		reader->common_factor = other;
		other = rest;
	}
	for (size_t i = 0; i < COUNTS_TO_TELL_A_PERIOD && reader->different_counts[i] != count;
	     i++) {
		if (!reader->different_counts[i]) {
			reader->different_counts[i] = count;
			break;
		}
	}
}

static gboolean add_stack(struct folded_reader *reader, char *names, uint64_t count, GError **error)
{
	struct stream_sample sample = { .thread = reader->thread };
	size_t depth = 0;
	for (char *name; depth <= STREAM_MAX_STACK_DEPTH && (name = strsep(&names, ";"));) {
		/* Some tools begin or end a stack with a semicolon. */
		if (!*g_strstrip(name) && (!depth || !names))
			continue;
		uint32_t frame = find_frame(reader, name, error);
		if (!frame)
			return FALSE;
		sample.stack = stream_intern_stack(reader->conversion->stream, sample.stack, frame);
		depth++;
	}
	note_count(reader, count);
	return conversion_add(reader->conversion, sample, depth, (struct amount){ count, count },
			      error);
}

static gboolean read_line(struct folded_reader *reader, char *line, GError **error)
{
	line = skip_byte_order_mark(line);
	g_strchomp(line);
	const char *start = line + strspn(line, BLANKS);
	char *word = last_word(line);
	uint64_t count;
	bool has_count = word > line && parse_count(word, &count);
	/* A name may begin with #, as JavaScript's private methods do. */
	if (!*start || (*start == '#' && (!has_count || strchr(BLANKS "#", start[1]))))
		return TRUE;
	if (!has_count)
		return refuse_count(reader, line, word, error);

	word[-1] = '\0';
	const char *before = last_word(g_strchomp(line));
	if (before > line && parse_count(before, &(uint64_t){ 0 }) && !reader->doubtful_count++)
		reader->first_doubtful_line = reader->line_number;
	reader->stack_count++;
	return !count || add_stack(reader, line, count, error);
}

static gboolean review(const struct folded_reader *reader, bool ends_inside_line, GError **error)
{
	struct conversion *conversion = reader->conversion;
	if (!reader->stack_count)
		return file_fail(
			G_FILE_ERROR_INVAL, error,
			"%s is not a profd recording, and holds no stacks.\n" CURE_FOR_WRONG_FILE,
			conversion->name);
	if (reader->doubtful_count == reader->stack_count && reader->stack_count > 1)
		return file_fail(
			G_FILE_ERROR_INVAL, error,
			"%s has two numbers on each line, as a difference of two profiles has.\n"
			"Give the two profiles themselves to `profd diff`.",
			conversion->name);
	if (reader->doubtful_count) {
		g_autofree char *note = g_strdup_printf(
			"line %zu ends in two numbers. The last is taken as the count, and the "
			"other "
			"as part of a name.\nIf they are one number, remove the space.",
			reader->first_doubtful_line);
		stream_add_note(conversion->stream, note);
	}
	if (ends_inside_line)
		stream_add_note(conversion->stream, "the last line has no line end. If the file "
						    "was cut short, its count may be too low.");
	if (reader->different_counts[COUNTS_TO_TELL_A_PERIOD - 1])
		conversion->measure->period = reader->common_factor;
	return TRUE;
}

static gboolean begin(struct folded_reader *reader, GError **error)
{
	struct conversion *conversion = reader->conversion;
	*conversion->measure = (struct foreign_measure){
		.format = "folded", .type = "samples", .unit_name = "count", .unit = UNIT_COUNT
	};
	struct stream_writer *stream = conversion->stream;
	/* In the order of enum mapping. */
	stream_define_mapping(stream, &(struct stream_mapping){ .path = "[kernel]" });
	stream_define_mapping(stream, &(struct stream_mapping){ .path = "[python]" });
	uint32_t process = stream_define_process(stream, 0, &(struct stream_process){ 0 });
	reader->thread =
		stream_define_thread(stream, 0, &(struct stream_thread){ .process = process });
	return !conversion->wanted_type ||
	       g_ascii_strcasecmp(conversion->wanted_type, "samples") == 0 ||
	       usage_fail(error,
			  "%s has no sample type \"%s\": folded stacks have one count.\n"
			  "Leave out --sample-type and --metric.",
			  conversion->name, conversion->wanted_type);
}

gboolean folded_read(struct conversion *conversion, GByteArray *bytes, GError **error)
{
	g_auto(folded_reader) reader = { .conversion = conversion,
					 .frames = g_array_new(FALSE, TRUE, sizeof(uint32_t)) };
	blob_table_init(&reader.texts);
	if (!begin(&reader, error))
		return FALSE;
	size_t size = bytes->len;
	char *text = (char *)g_byte_array_append(bytes, (const uint8_t *)"", 1)->data,
	     *end = text + size;
	bool ends_inside_line = size && g_ascii_isdigit(end[-1]);
	for (char *line = text, *next; line < end; line = next) {
		char *stop = line + strcspn(line, "\r\n");
		reader.line_number++;
		if (!*stop && stop < end)
			return refuse_line(&reader, line, "goes on with a zero byte",
					   CURE_FOR_DAMAGE, error);
		next = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
		*stop = '\0';
		if (!read_line(&reader, line, error))
			return FALSE;
	}
	return review(&reader, ends_inside_line, error);
}
