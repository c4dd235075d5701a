/* Modified UTF-8, class names and method descriptors, as the JVM's specification has them. */
#include "stacks/runtimes/hotspot/spelling.h"

#define REPLACEMENT 0xfffd
#define LAMBDA "$$Lambda"
#define SHORTEST_ADDRESS 8

/* One unit of UTF-16; or -1, and nothing is taken. */
static int32_t take_unit(struct bytes *bytes)
{
	if (!bytes->left)
		return -1;
	uint8_t first = bytes->at[0];
	size_t size = first < 0x80 ? 1 : first >> 5 == 6 ? 2 : first >> 4 == 14 ? 3 : 0;
	if (!first || !size || size > bytes->left)
		return -1;
	int32_t unit = size == 1 ? first : first & 0xff >> (size + 1);
	for (size_t i = 1; i < size; i++) {
		if (bytes->at[i] >> 6 != 2)
			return -1;
		unit = unit << 6 | (bytes->at[i] & 0x3f);
	}
	bytes_skip(bytes, size);
	return unit;
}

bool java_append_text(GString *text, struct bytes bytes, bool is_cut)
{
	size_t plain = 0;
	while (plain < bytes.left && bytes.at[plain] && bytes.at[plain] < 0x80)
		plain++;
	g_string_append_len(text, (const char *)bytes.at, (gssize)plain);
	bytes_skip(&bytes, plain);
	for (int32_t unit; (unit = take_unit(&bytes)) >= 0;) {
		struct bytes rest = bytes;
		int32_t low = unit >> 10 == 0xd800 >> 10 ? take_unit(&rest) : 0;
		if (low > 0 && low >> 10 == 0xdc00 >> 10) {
			unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
			bytes = rest;
		}
		g_string_append_unichar(text,
					unit && g_unichar_validate(unit) ? unit : REPLACEMENT);
	}
	return bytes.left <= (is_cut ? 2 : 0);
}

/* The length of the name without an ending such as +0x00007f0012345678. */
static size_t without_address(const char *name, size_t length, char joint)
{
	size_t end = length;
	while (end && g_ascii_isxdigit(name[end - 1]))
		end--;
	bool is_address = length - end >= SHORTEST_ADDRESS && end > 3 && name[end - 3] == joint &&
			  memcmp(name + end - 2, "0x", 2) == 0;
	return is_address ? end - 3 : length;
}

/* Where "$$Lambda" or "$$Lambda$12" ends the name, the length of what comes before. Else 0. */
static size_t host_length(const char *name, size_t length)
{
	size_t end = length;
	while (end && g_ascii_isdigit(name[end - 1]))
		end--;
	if (end < length && (!end || name[--end] != '$'))
		return 0;
	size_t size = strlen(LAMBDA);
	return end > size && memcmp(name + end - size, LAMBDA, size) == 0 ? end - size : 0;
}

void java_append_class(GString *text, const char *name, size_t length)
{
	size_t start = text->len;
	length = without_address(name, length, '+');
	size_t host = host_length(name, length);
	/* A lambda's host may be a hidden class too. */
	g_string_append_len(text, name, (gssize)(host ? without_address(name, host, '_') : length));
	if (host)
		g_string_append(text, LAMBDA);
	g_strdelimit(text->str + start, "/", '.');
}

bool java_is_hidden_class(const char *name, size_t length)
{
	return without_address(name, length, '+') < length || host_length(name, length);
}

bool java_tidy_loader(GString *text)
{
	if (g_str_has_suffix(text->str, "'")) {
		g_string_truncate(text, 0);
		return false;
	}
	/* A name that was cut has lost its end. */
	const char *number = g_strrstr(text->str, " @");
	if (number)
		g_string_truncate(text, number - text->str);
	if (g_str_has_suffix(text->str, "'"))
		g_string_truncate(text, text->len - 1);
	if (g_str_has_prefix(text->str, "'"))
		g_string_erase(text, 0, 1);
	return true;
}

/* Returns what follows the type; or NULL, having appended nothing. */
static const char *append_type(GString *text, const char *at)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = { "byte", "char", "double", "float",
						  "int",  "long", "short",  "boolean" };
	size_t dimensions = strspn(at, "[");
	at += dimensions;
	const char *letter = *at ? strchr(letters, *at) : NULL;
	const char *last = letter ? at : *at == 'L' ? strchr(at, ';') : NULL;
	if (!last || last == at + 1)
		return NULL;
	if (letter)
		g_string_append(text, primitives[letter - letters]);
	else
		java_append_class(text, at + 1, last - at - 1);
	while (dimensions--)
		g_string_append(text, "[]");
	return last + 1;
}

bool java_append_parameters(GString *text, const char *descriptor, bool is_cut)
{
	if (*descriptor != '(')
		return false;
	g_string_append_c(text, '(');
	const char *at = descriptor + 1;
	while (at && *at != ')') {
		if (at > descriptor + 1)
			g_string_append(text, ", ");
		at = append_type(text, at);
	}
	g_string_append(text, at ? ")" : "...)");
	if (!at || is_cut)
		return is_cut;
	size_t length = text->len;
	const char *end = at[1] == 'V' ? at + 2 : append_type(text, at + 1);
	g_string_truncate(text, length);
	return end && !*end;
}
