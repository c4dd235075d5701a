/* Turns a code's parts into text and spans of lines, in one block of memory. */
#include "stacks/runtimes/managed/function.h"

#include <string.h>

#define REPLACEMENT_CHARACTER 0xfffd

/* Its characters are code points of one, two or four bytes. NULL where it was not read. */
static char *text_of(const struct managed_code *code, enum code_part_name name)
{
	const struct code_part *part = &code->parts[name];
	uint32_t width = part->width;
	if ((width != 1 && width != 2 && width != 4) || part->start > CODE_PART_ROOM)
		return NULL;
	uint32_t size = MIN(part->size, CODE_PART_ROOM - part->start);
	GString *text = g_string_sized_new(size);
	for (uint32_t at = 0; at + width <= size; at += width) {
		gunichar character = 0;
		memcpy(&character, code_part_bytes(code, name) + at, width);
		g_string_append_unichar(text, character && g_unichar_validate(character)
						      ? character
						      : REPLACEMENT_CHARACTER);
	}
	if (size < part->size)
		g_string_append(text, "...");
	return g_string_free(text, FALSE);
}

static const char *keep_text(struct managed_function *function, char **room, const char *text)
{
	if (!text)
		return NULL;
	char *kept = *room;
	*room = g_stpcpy(kept, text) + 1;
	uint64_t word;
	const char *at = kept;
	for (; *room - at > (ptrdiff_t)sizeof(word); at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		function->key = identity_mix(function->key, word);
	}
	for (; at < *room; at++)
		function->key = identity_mix(function->key, (uint8_t)*at);
	return kept;
}

static size_t room_for(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static struct managed_function *assemble(struct managed_function head, const GArray *spans)
{
	const struct source_line *name = &head.name;
	head.span_count = spans ? spans->len : 0;
	size_t spans_size = head.span_count * sizeof(struct line_span);
	struct managed_function *function =
		g_rc_box_alloc(sizeof(head) + spans_size + room_for(name->function) +
			       room_for(name->file) + room_for(name->signature));
	*function = head;
	if (spans_size)
		memcpy(function->spans, spans->data, spans_size);
	char *room = (char *)function->spans + spans_size;
	function->name.function = keep_text(function, &room, name->function);
	function->name.signature = keep_text(function, &room, name->signature);
	function->name.file = function->name.local_file = keep_text(function, &room, name->file);
	return function;
}

struct managed_function *managed_function_new(const struct managed_reader *reader, uint16_t version,
					      const struct managed_code *code, const uint8_t *lines,
					      size_t lines_size, uint64_t seed)
{
	g_autofree char *name = text_of(code, CODE_NAME), *file = text_of(code, CODE_FILE);
	if (!name || !*name)
		return NULL;
	uint32_t start_line = MAX(code->first_line, 0);
	g_autofree char *signature = g_strdup_printf("%s" SERIAL_MARK "%u", name, start_line);
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct line_span));
	const struct code_part *table = &code->parts[CODE_LINES];
	if (table->width)
		reader->decode_lines(version, lines, lines_size, lines_size == table->size,
				     code->first_line, spans);
	return assemble((struct managed_function){ reader,
						   seed,
						   { name, file, .start_line = start_line,
						     .signature = signature },
						   .source = NAME_FROM_RUNTIME },
			spans);
}

struct managed_function *managed_marker_new(const struct managed_reader *reader, const char *name,
					    enum name_source source)
{
	return assemble(
		(struct managed_function){ reader, .name.function = name, .source = source }, NULL);
}

static bool is_local_to_own_file(const struct source_line *line)
{
	return line->local_file == line->file;
}

static struct source_line keep_line(struct managed_function *site, char **room,
				    struct source_line line)
{
	bool is_local = is_local_to_own_file(&line);
	line.function = keep_text(site, room, line.function);
	line.signature = keep_text(site, room, line.signature);
	line.file = keep_text(site, room, line.file);
	line.local_file = is_local ? line.file : keep_text(site, room, line.local_file);
	site->key = identity_mix(site->key, (uint64_t)line.start_line << 32 | line.line);
	return line;
}

struct managed_function *managed_site_new(const struct managed_reader *reader,
					  const struct source_line *lines, uint32_t count,
					  enum name_source source, struct site_facts facts,
					  uint64_t seed)
{
	size_t head_size = sizeof(struct managed_function) + (count - 1) * sizeof(*lines);
	size_t size = head_size;
	for (uint32_t i = 0; i < count; i++)
		size += room_for(lines[i].function) + room_for(lines[i].signature) +
			room_for(lines[i].file) +
			(is_local_to_own_file(&lines[i]) ? 0 : room_for(lines[i].local_file));
	struct managed_function *site = g_rc_box_alloc(size);
	struct source_line *inlined = (struct source_line *)(site + 1);
	*site = (struct managed_function){
		.reader = reader,
		.key = identity_mix(seed,
				    facts.is_compiled | facts.is_stub << 1 | facts.is_guess << 2),
		.source = source,
		.inlined = inlined,
		.inlined_count = count - 1,
		.facts = facts,
	};
	char *room = (char *)site + head_size;
	for (uint32_t i = 0; i + 1 < count; i++)
		inlined[i] = keep_line(site, &room, lines[i]);
	site->name = keep_line(site, &room, lines[count - 1]);
	return site;
}

static uint32_t line_at(const struct managed_function *function, int32_t position)
{
	/* One unit before the start, it has not begun. */
	if (position < 0 && position >= -2)
		return function->name.start_line;
	uint32_t low = 0, high = function->span_count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (function->spans[middle].end <= (uint32_t)position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < function->span_count ? function->spans[low].line : 0;
}

struct frame managed_function_frame(struct managed_function *function, int32_t position)
{
	uint32_t line = line_at(function, position);
	return (struct frame){ .kind = FRAME_INTERPRETED,
			       .offset = identity_mix(function->key, line),
			       .function = function,
			       .line = line };
}
