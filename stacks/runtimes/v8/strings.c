/* Reads a string piece by piece, for its text or its lines. */
#include "stacks/runtimes/v8/strings.h"

#include "stacks/runtimes/v8/layout.h"

/* The bits of a string's type. */
enum { SEQUENTIAL, CONCATENATED, EXTERNAL, SLICED, THIN = 5, SHAPE_MASK = 7 };
#define ONE_BYTE_BIT 8
/* Only a call to its owner can tell where such an external string's characters are. */
#define UNCACHED_BIT 16

/* Every shape has up to two fields of its own, or its characters, from here on. */
#define FIRST_FIELD 16
#define SECOND_FIELD 24

#define LONGEST_STRING (1 << 29)
#define LONGEST_TEXT 1000
#define MOST_PARTS 512
#define CHUNK_SIZE (64 << 10)
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029
#define REPLACEMENT_CHARACTER 0xfffd

struct part {
	uint64_t string;
	uint32_t from, count;
};

/* Takes the next @count units, of @width bytes each. */
typedef void unit_taker(void *data, const void *units, size_t count, size_t width);

/* A script's strings are often young, and a scavenge can last. Meanwhile the old one leads to its
 * copy, which may have another shape. */
static uint64_t follow_move(struct v8_heap *heap, uint64_t string)
{
	uint64_t map = v8_heap_field(heap, string, 0);
	return v8_is_pointer(map) ? string : map + 1;
}

int32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
	string = follow_move(heap, string);
	if (v8_heap_type(heap, string) >= V8_FIRST_NONSTRING_TYPE)
		return -1;
	/* It shares its word with the hash. */
	uint64_t word = v8_heap_field(heap, string, V8_STRING_LENGTH / 8 * 8);
	return word >> 32 < LONGEST_STRING ? (int32_t)(word >> 32) : -1;
}

static bool read_units(struct v8_heap *heap, uint64_t address, struct part part, size_t width,
		       unit_taker *take, void *data)
{
	size_t left = part.count * width;
	g_autofree void *chunk = g_malloc(MIN(left, CHUNK_SIZE));
	address += part.from * width;
	for (size_t size; (size = MIN(left, CHUNK_SIZE)); left -= size, address += size) {
		if (!target_memory_read(heap->target->memory, address, chunk, size))
			return false;
		take(data, chunk, size / width, width);
	}
	return true;
}

/* Puts the halves of a concatenation on @todo, which has room for them, with the first on top. */
static bool split(struct v8_heap *heap, struct part part, struct part *todo, size_t *depth)
{
	uint64_t first = v8_heap_field(heap, part.string, FIRST_FIELD);
	int32_t length = v8_string_length(heap, first);
	if (length < 0)
		return false;
	uint32_t from = MIN(part.from, (uint32_t)length), count = MIN(part.count, length - from);
	todo[(*depth)++] = (struct part){ v8_heap_field(heap, part.string, SECOND_FIELD),
					  part.from - from, part.count - count };
	todo[(*depth)++] = (struct part){ first, from, count };
	return true;
}

/* The first @count units of @string. */
static bool read_string(struct v8_heap *heap, uint64_t string, uint32_t count, unit_taker *take,
			void *data)
{
	struct part todo[MOST_PARTS + 1];
	todo[0] = (struct part){ string, 0, count };
	size_t depth = 1;
	for (int turn = 0; depth && turn < MOST_PARTS; turn++) {
		struct part part = todo[--depth];
		if (!part.count)
			continue;
		part.string = follow_move(heap, part.string);
		if ((int64_t)part.from + part.count > v8_string_length(heap, part.string))
			return false;
		uint16_t type = v8_heap_type(heap, part.string);
		size_t width = type & ONE_BYTE_BIT ? 1 : 2;
		uint64_t units = part.string - 1 + FIRST_FIELD;
		int32_t offset = 0;
		switch (type & SHAPE_MASK) {
		case CONCATENATED:
			if (!split(heap, part, todo, &depth))
				return false;
			break;
		case SLICED:
			if (!v8_heap_integer(heap, part.string, SECOND_FIELD, &offset) ||
			    offset < 0)
				return false;
			G_GNUC_FALLTHROUGH;
		case THIN:
			todo[depth++] =
				(struct part){ v8_heap_field(heap, part.string, FIRST_FIELD),
					       part.from + offset, part.count };
			break;
		case EXTERNAL:
			if (type & UNCACHED_BIT)
				return false;
			units = v8_heap_field(heap, part.string, SECOND_FIELD);
			G_GNUC_FALLTHROUGH;
		case SEQUENTIAL:
			if (!read_units(heap, units, part, width, take, data))
				return false;
			break;
		default:
			return false;
		}
	}
	return !depth;
}

static gunichar2 unit_at(const void *units, size_t index, size_t width)
{
	return width == 1 ? ((const uint8_t *)units)[index] : ((const gunichar2 *)units)[index];
}

struct text {
	size_t count;
	gunichar2 units[LONGEST_TEXT];
};

static void take_text(void *data, const void *units, size_t count, size_t width)
{
	struct text *text = data;
	for (size_t i = 0; i < count; i++)
		text->units[text->count++] = unit_at(units, i, width);
}

char *v8_string_text(struct v8_heap *heap, uint64_t string)
{
	int32_t length = v8_string_length(heap, string);
	struct text text;
	text.count = 0;
	if (length < 0 || !read_string(heap, string, MIN(length, LONGEST_TEXT), take_text, &text))
		return NULL;
	g_autoptr(GString) utf8 = g_string_sized_new(text.count);
	for (const gunichar2 *at = text.units, *end = at + text.count; at < end; at++) {
		gunichar character = *at;
		/* No name has one, but the objects behind a string do, if its length is wrong. */
		if (!character)
			return NULL;
		if (character >> 10 == 0xd800 >> 10 && at + 1 < end && at[1] >> 10 == 0xdc00 >> 10)
			character = 0x10000 + ((character & 0x3ff) << 10 | (*++at & 0x3ff));
		g_string_append_unichar(
			utf8, g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
	}
	if (length > LONGEST_TEXT)
		g_string_append(utf8, "...");
	return g_string_free(g_steal_pointer(&utf8), FALSE);
}

static void take_hash(void *data, const void *units, size_t count, size_t width)
{
	uint64_t *hash = data;
	for (size_t i = 0; i < count; i++)
		*hash = identity_mix(*hash, unit_at(units, i, width));
}

bool v8_string_hash(struct v8_heap *heap, uint64_t string, uint32_t *hash)
{
	int32_t length = v8_string_length(heap, string);
	uint64_t whole = 0;
	bool is_read = length >= 0 && read_string(heap, string, length, take_hash, &whole);
	*hash = whole >> 32;
	return is_read;
}

struct lines {
	GArray *starts;
	uint32_t done;
	bool follows_return;
};

static void add_line(struct lines *lines, size_t index)
{
	uint32_t start = lines->done + (uint32_t)index;
	if (lines->starts->len < V8_MOST_LINES)
		g_array_append_val(lines->starts, start);
}

static void take_lines(void *data, const void *units, size_t count, size_t width)
{
	struct lines *lines = data;
	if (width == 1 && !lines->follows_return && !memchr(units, '\r', count)) {
		const char *first = units;
		for (const char *at = first; (at = memchr(at, '\n', first + count - at));)
			add_line(lines, ++at - first);
	} else {
		for (size_t i = 0; i < count; i++) {
			gunichar2 unit = unit_at(units, i, width);
			if (unit == '\n' && lines->follows_return)
				lines->starts->len--;
			if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR ||
			    unit == PARAGRAPH_SEPARATOR)
				add_line(lines, i + 1);
			lines->follows_return = unit == '\r';
		}
	}
	lines->done += (uint32_t)count;
}

bool v8_string_find_lines(struct v8_heap *heap, uint64_t string, GArray *starts)
{
	int32_t length = v8_string_length(heap, string);
	struct lines lines = { .starts = starts };
	add_line(&lines, 0);
	return length >= 0 && read_string(heap, string, length, take_lines, &lines);
}
