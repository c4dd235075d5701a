/* Takes a function's name apart, in any language, by the rules of the page's names.js. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What a byte of a name belongs to; any sum of these. */
enum {
	/* Inside a list of arguments, as in "map<int>" or "f(int)"; and a list of over 32 bytes. */
	PART_ARGUMENTS = 1,
	PART_LONG_ARGUMENTS = 2,
	/* In Rust's "<a::Type as b::Trait>::f": "a::" and "b::"; and " as b::Trait". */
	PART_PATH = 4,
	PART_TRAIT = 8,
	/* Inside brackets of any kind. */
	PART_NESTED = 16,
	/* The first byte of a scope, or of the function's own name. */
	PART_START = 32,
};

/* "a::b<c::d>::run(e::f)" has the scopes "a::" and "b<c::d>::", its own name, and the rest
 * "(e::f)". The own name of a lambda or a clone starts with the function that it comes from. */
typedef struct name_parts {
	size_t length, own, rest;
	uint8_t bytes[];
} name_parts;

struct name_parts *name_parts_new(const char *name);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(name_parts, g_free)

static inline bool is_word_byte(char byte)
{
	return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || byte & 0x80;
}
