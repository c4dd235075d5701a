/* Tries ever shorter forms of a name. In each, an ellipsis stands for a run of hidden bytes. */
#include "base/text/shorten.h"

#include <string.h>

#include "base/text/name_parts.h"
#include "base/text/printable.h"

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)
/* Enough for a line's number or a file's ending. */
#define LEAST_END 6
#define MOST_SCOPES 12
#define LONGEST_KEPT_WORD 24
#define NO_PARTING SIZE_MAX

static void append_start(GString *line, const char *text, size_t room)
{
	g_string_append_len(line, text, (gssize)printable_fit(text, &room));
}

/* The end of @text, which is @width wide, that fits @room. */
static const char *find_end(const char *text, size_t width, size_t room)
{
	size_t before = width - room;
	const char *end = text + printable_fit(text, &before);
	/* A wide character across the start does not fit. */
	return before ? g_utf8_next_char(end) : end;
}

void shorten_text_append(GString *line, const char *text, size_t room)
{
	size_t width = printable_width(text);
	if (width <= room || room <= 2 * ELLIPSIS_WIDTH) {
		append_start(line, text, room);
		return;
	}
	size_t kept = room - ELLIPSIS_WIDTH, end = MAX(kept / 3, MIN(kept / 2, LEAST_END));
	append_start(line, text, kept - end);
	g_string_append_printf(line, ELLIPSIS "%s", find_end(text, width, end));
}

struct form {
	const char *name;
	const struct name_parts *parts;
	/* The bytes from @start up to @end are shown, but for the hidden parts. */
	size_t start, end;
	uint8_t hidden_in_scopes, hidden_in_rest;
	/* These bytes are shown in any case. */
	size_t word_start, word_end;
};

static bool is_shown(const struct form *form, size_t at)
{
	uint8_t hidden = at < form->parts->rest ? form->hidden_in_scopes : form->hidden_in_rest;
	return (form->word_start <= at && at < form->word_end) ||
	       (form->start <= at && at < form->end && !(form->parts->bytes[at] & hidden));
}

static void spell(const struct form *form, GString *text)
{
	g_string_truncate(text, 0);
	for (size_t at = 0, end; at < form->parts->length; at = end) {
		bool shows = is_shown(form, at);
		for (end = at + 1; end < form->parts->length && is_shown(form, end) == shows;)
			end++;
		if (shows || end - at <= ELLIPSIS_WIDTH)
			g_string_append_len(text, form->name + at, (gssize)(end - at));
		/* A name is whole without what follows it. */
		else if (at != form->parts->rest || end < form->parts->length)
			g_string_append(text, ELLIPSIS);
	}
}

static bool fits(const struct form *form, size_t room, GString *text)
{
	spell(form, text);
	return printable_width(text->str) <= room;
}

/* Drops the scopes one by one, from the outermost, as long as @kept of them remain. */
static bool fits_with_fewer_scopes(struct form form, size_t kept, size_t room, GString *text)
{
	size_t starts[MOST_SCOPES], count = 0;
	for (size_t at = form.parts->own + 1; at-- > 0 && count < MOST_SCOPES;)
		if (form.parts->bytes[at] & PART_START)
			starts[count++] = at;
	for (size_t i = count; i-- > MIN(kept, count - 1);) {
		form.start = starts[i];
		if (fits(&form, room, text))
			return true;
	}
	return false;
}

/* Leaves the longest form that fits in @text, or else the shortest. */
static bool find_form(struct form form, size_t room, GString *text)
{
	enum { PATHS = PART_ARGUMENTS | PART_PATH, ALL = PATHS | PART_TRAIT };
	/* What follows a name tells it from its namesakes, so it outlasts the outer scopes. */
	static const struct {
		uint8_t hidden_in_scopes, hidden_in_rest, kept_scopes;
		bool shows_rest;
	} steps[] = {
		{ PART_LONG_ARGUMENTS, PART_LONG_ARGUMENTS, MOST_SCOPES, true },
		{ PART_ARGUMENTS, PART_LONG_ARGUMENTS, MOST_SCOPES, true },
		{ PATHS, PART_LONG_ARGUMENTS, 1, true },
		{ ALL, PART_LONG_ARGUMENTS, 1, true },
		{ ALL, PART_ARGUMENTS, 1, true },
		{ ALL, PART_ARGUMENTS, 0, false },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		form.hidden_in_scopes = steps[i].hidden_in_scopes;
		form.hidden_in_rest = steps[i].hidden_in_rest;
		form.end = steps[i].shows_rest ? form.parts->length : form.parts->rest;
		if (fits_with_fewer_scopes(form, steps[i].kept_scopes, room, text))
			return true;
	}
	return false;
}

/* The word around @parting, or else the sign that stands there. */
static void keep_word(struct form *form, size_t parting)
{
	const char *name = form->name;
	size_t start = parting, end = parting;
	while (start && parting - start < LONGEST_KEPT_WORD && is_word_byte(name[start - 1]))
		start--;
	while (end - parting < LONGEST_KEPT_WORD && is_word_byte(name[end]))
		end++;
	end += start == end && name[end];
	/* Neither lies within a character. */
	while ((name[start] & 0xc0) == 0x80)
		start--;
	while ((name[end] & 0xc0) == 0x80)
		end++;
	form->word_start = start;
	form->word_end = end;
}

static size_t lead_length(const char *name)
{
	size_t length = strspn(name, " <>");
	while (length && name[length - 1] != ' ')
		length--;
	return length;
}

static void append_name(GString *line, const char *name, size_t parting, size_t room)
{
	if (printable_width(name) <= room) {
		g_string_append(line, name);
		return;
	}
	size_t lead = lead_length(name), shown_lead = MIN(lead, room / 2);
	g_string_append_len(line, name + lead - shown_lead, (gssize)shown_lead);
	room -= shown_lead;
	g_autoptr(name_parts) parts = name_parts_new(name + lead);
	struct form plain = { .name = name + lead, .parts = parts }, telling = plain;
	bool has_parting = parting != NO_PARTING && parting >= lead;
	if (has_parting)
		keep_word(&telling, parting - lead);
	g_autoptr(GString) text = g_string_new(NULL);
	if (!(has_parting && find_form(telling, room, text)) && !find_form(plain, room, text) &&
	    g_str_has_prefix(text->str, ELLIPSIS))
		g_string_erase(text, 0, ELLIPSIS_WIDTH);
	shorten_text_append(line, text->str, room);
}

void shorten_append(GString *line, const char *name, size_t room)
{
	append_name(line, name, NO_PARTING, room);
}

size_t shorten_least_room(const char *name)
{
	size_t lead = lead_length(name);
	g_autoptr(name_parts) parts = name_parts_new(name + lead);
	g_autoptr(GString) text = g_string_new(NULL);
	find_form((struct form){ .name = name + lead, .parts = parts }, 0, text);
	return lead + printable_width(text->str);
}

struct entry {
	const char *name;
	char **shown;
};

static int compare_entries(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;
	return strcmp(*a->shown, *b->shown) ?: strcmp(a->name, b->name);
}

/* Where two names part, counted from 1, if only their short forms are equal; else 0. */
static size_t find_parting(const struct entry *a, const struct entry *b)
{
	size_t length = 0;
	while (a->name[length] && a->name[length] == b->name[length])
		length++;
	return a->name[length] != b->name[length] && g_str_equal(*a->shown, *b->shown) ? length + 1
										       : 0;
}

static char *shorten_new(const char *name, size_t parting, size_t room)
{
	GString *text = g_string_new(NULL);
	append_name(text, name, parting, room);
	return g_string_free(text, FALSE);
}

GStrv shorten_all(const char *const *names, size_t count, size_t room)
{
	GStrv shown = g_new0(char *, count + 1);
	g_autofree struct entry *entries = g_new(struct entry, count + 1);
	for (size_t i = 0; i < count; i++) {
		shown[i] = shorten_new(names[i], NO_PARTING, room);
		entries[i] = (struct entry){ names[i], &shown[i] };
	}
	qsort(entries, count, sizeof(*entries), compare_entries);
	/* In this order, the name that shares the longest start with another stands beside it. */
	for (size_t i = 0, before = 0; i < count; i++) {
		size_t after = i + 1 < count ? find_parting(&entries[i], &entries[i + 1]) : 0;
		if (before || after) {
			g_free(*entries[i].shown);
			*entries[i].shown =
				shorten_new(entries[i].name, MAX(before, after) - 1, room);
		}
		before = after;
	}
	return shown;
}
