/* Reads the lines of a perf map. */
#include <string.h>

#include "stacks/runtimes/jit/code_format.h"

struct text {
	const char *at, *end;
};

static bool skip_blanks(struct text *text)
{
	const char *start = text->at;
	while (text->at < text->end && (*text->at == ' ' || *text->at == '\t'))
		text->at++;
	return text->at > start;
}

/* The bytes are not terminated, so strtoull() cannot be let loose on them. */
static bool take_number(struct text *text, uint64_t *number)
{
	if (text->end - text->at > 2 && g_ascii_strncasecmp(text->at, "0x", 2) == 0)
		text->at += 2;
	const char *start = text->at;
	for (*number = 0; text->at < text->end && g_ascii_isxdigit(*text->at); text->at++) {
		if (*number >> 60)
			return false;
		*number = *number << 4 | (uint64_t)g_ascii_xdigit_value(*text->at);
	}
	return text->at > start && skip_blanks(text);
}

/* Lines that are no entry are passed over: a name may hold a line break. */
static void read_line(struct code_reading *reading, struct text line)
{
	while (line.end > line.at && g_ascii_isspace(line.end[-1]))
		line.end--;
	skip_blanks(&line);
	uint64_t start, size;
	if (!take_number(&line, &start) || !take_number(&line, &size))
		return;
	struct jit_code *code = jit_code_new(start, size, reading->since);
	if (!code)
		return;
	jit_code_set_name(code, line.at, line.end - line.at);
	code->latest_time = reading->now;
	code->edition = reading->edition;
	code->is_stale = reading->is_stale;
	reading->has_news = true;
	code_map_add(reading->map, code);
}

uint64_t perf_map_read(struct code_reading *reading, const uint8_t *bytes, size_t size)
{
	const char *start = (const char *)bytes, *at = start, *end = start + size;
	for (const char *line_end; (line_end = memchr(at, '\n', end - at)); at = line_end + 1) {
		if (!reading->is_inside_line)
			read_line(reading, (struct text){ at, line_end });
		reading->is_inside_line = false;
	}
	if (at > start || size < CODE_READING_WINDOW)
		return at - start;
	if (!reading->is_inside_line)
		read_line(reading, (struct text){ start, end });
	reading->is_inside_line = true;
	return size;
}
