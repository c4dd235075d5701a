/* A target chooses its names, so each step takes time in proportion to a name's length. */
#include "base/text/name_parts.h"

#include <string.h>

#define LONGEST_SHORT_ARGUMENTS 32

static bool is_among(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* The length of an operator's name or an arrow at @at, whose brackets enclose nothing; or 0. */
static size_t operator_length(const char *name, size_t at)
{
	const char *text = name + at;
	if (is_among(*text, "-=") && text[1] == '>')
		return 2;
	if (*text != 'o' || (at && is_word_byte(text[-1])) || strncmp(text, "operator", 8) != 0)
		return 0;
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					     ">=",  "->",  "()",  "[]",	 "<",  ">" };
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (strncmp(text + 8, signs[i], strlen(signs[i])) == 0)
			return 8 + strlen(signs[i]);
	return 8 + strspn(text + 8, "-+*/%^&|~!=,");
}

/* A copy of @name in which each operator is a word. */
static char *mask_operators(const char *name)
{
	char *masked = g_strdup(name);
	for (size_t at = 0; name[at];) {
		size_t length = operator_length(name, at);
		memset(masked + at, '_', length);
		at += length ?: 1;
	}
	return masked;
}

static void mark(struct name_parts *parts, size_t start, size_t end, uint8_t part)
{
	for (size_t at = start; at < end; at++)
		parts->bytes[at] |= part;
}

static bool opens_arguments(const char *name, size_t at)
{
	if (!at || name[at] == '{')
		return false;
	/* As in "f<int>(int)", "operator<< <int>" and Rust's "f::<T>". */
	return is_word_byte(name[at - 1]) || is_among(name[at - 1], ">}") ||
	       (at > 1 && name[at] == '<' &&
		(memcmp(name + at - 2, "_ ", 2) == 0 || memcmp(name + at - 2, "::", 2) == 0));
}

static bool opens(const char *name, size_t at)
{
	/* The sign in "a < b" is no bracket. */
	return is_among(name[at], "<([{") && name[at + 1] != ' ';
}

/* A long signature may have lost its middle to an ellipsis, and some opening brackets with it. */
static size_t count_lost_brackets(const char *name)
{
	size_t depth = 0, lost = 0;
	for (size_t at = 0; name[at]; at++) {
		bool closes = is_among(name[at], ">)]}");
		lost += closes && !depth;
		depth = depth - (closes && depth) + opens(name, at);
	}
	return lost;
}

static void mark_brackets(struct name_parts *parts, const char *name)
{
	/* The depth outside the open list of arguments, and where that list starts; or 0. */
	size_t depth = 0, list_depth = 0, list = 0;
	const char *ellipsis = strstr(name, "...");
	for (size_t at = 0; at <= parts->length; at++) {
		depth -= depth && is_among(name[at], ">)]}");
		if (list && (depth == list_depth || !name[at])) {
			bool is_long = at - list > LONGEST_SHORT_ARGUMENTS;
			mark(parts, list, at, PART_ARGUMENTS | (is_long ? PART_LONG_ARGUMENTS : 0));
			list = 0;
		}
		parts->bytes[at] |= depth ? PART_NESTED : 0;
		if (name + at == ellipsis && depth)
			depth += count_lost_brackets(name);
		if (!opens(name, at))
			continue;
		if (!list && opens_arguments(name, at)) {
			list = at + 1;
			list_depth = depth;
		}
		depth++;
	}
}

/* In the brackets with which a Rust method's name starts. */
static void mark_qualifier(struct name_parts *parts, const char *name)
{
	size_t word = 1;
	bool is_trait = false;
	for (size_t at = 1; at < parts->length && parts->bytes[at] & PART_NESTED; at++) {
		bool is_argument = parts->bytes[at] & PART_ARGUMENTS;
		is_trait |= !is_argument && strncmp(name + at, " as ", 4) == 0;
		parts->bytes[at] |= is_trait ? PART_TRAIT : 0;
		if (!is_argument && name[at] == ':')
			mark(parts, word, at + 1, PART_PATH);
		if (!is_word_byte(name[at]))
			word = at + 1;
	}
}

/* In "a::b", "a.b", "a/b" or after a return type. */
static bool follows_scope(const char *name, size_t at)
{
	if (at < 2 ||
	    !(g_ascii_isalpha(name[at]) || is_among(name[at], "_~({$'") || name[at] & 0x80))
		return false;
	char last = name[at - 1], before = name[at - 2];
	if (last == ' ')
		return is_among(before, ">*&") && name[at] != '(';
	return (last == ':' && before == ':') ||
	       (is_among(last, "./:") && (is_word_byte(before) || is_among(before, ")>]")));
}

/* A lambda, a closure or a compiler's clone, which says little without the scope before it. */
static bool is_nameless(const char *text)
{
	static const char *const starts[] = { "{", "operator()", "'lambda", "$_" };
	static const char *const words[] = { "func",	  "cold", "part",    "isra",
					     "constprop", "llvm", "lto_priv" };
	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
		if (strncmp(text, starts[i], strlen(starts[i])) == 0)
			return true;
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (strncmp(text, words[i], strlen(words[i])) != 0)
			continue;
		const char *end = text + strlen(words[i]);
		size_t digits = strspn(end, G_CSET_DIGITS);
		if ((digits > 0) == (i == 0) && (!end[digits] || is_among(end[digits], ". ")))
			return true;
	}
	return false;
}

/* Where the place in "run /app/main.js:3:9" starts; without one, the name's end. */
static size_t find_place(const struct name_parts *parts, const char *name)
{
	const char *space = strrchr(name, ' '), *colon = space ? strrchr(space, ':') : NULL;
	bool has_place = colon && g_ascii_isdigit(colon[1]) &&
			 !colon[1 + strspn(colon + 1, G_CSET_DIGITS)] &&
			 !(parts->bytes[space - name] & PART_NESTED);
	return has_place ? (size_t)(space - name) : parts->length;
}

static bool starts_rest(const char *name, size_t at)
{
	return (name[at] == ' ' && is_among(name[at + 1], "(<[#")) ||
	       (is_among(name[at], "(<[") && opens_arguments(name, at)) ||
	       strncmp(name + at, "::<", 3) == 0;
}

static void mark_scopes(struct name_parts *parts, const char *name, const char *masked)
{
	const char *offset = strstr(masked, "+0x");
	size_t end = find_place(parts, masked), last = 0;
	parts->bytes[0] |= PART_START;
	for (size_t at = 1; at < end; at++) {
		if (parts->bytes[at] & PART_NESTED ||
		    !(offset ? masked + at == offset : follows_scope(masked, at)))
			continue;
		last = at;
		if (!is_nameless(name + at)) {
			parts->bytes[at] |= PART_START;
			parts->own = at;
		}
	}
	parts->rest = MIN(last + 1, end);
	while (parts->rest < end &&
	       (parts->bytes[parts->rest] & PART_NESTED || !starts_rest(masked, parts->rest)))
		parts->rest++;
}

struct name_parts *name_parts_new(const char *name)
{
	size_t length = strlen(name);
	struct name_parts *parts = g_malloc0(sizeof(*parts) + length + 1);
	parts->length = length;
	g_autofree char *masked = mask_operators(name);
	mark_brackets(parts, masked);
	if (*name == '<')
		mark_qualifier(parts, masked);
	mark_scopes(parts, name, masked);
	return parts;
}
