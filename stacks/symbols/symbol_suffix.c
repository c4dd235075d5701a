/* One table of suffixes. A dot alone proves nothing: Go and OCaml have it in plain names. */
#include "stacks/symbols/symbol_suffix.h"

#include <string.h>

#include "stacks/symbols/demangler.h"

struct suffix {
	const char *text;
	/* Otherwise it only makes a static's name unique, for link-time optimisation. */
	bool marks_clone;
};

static const struct suffix suffixes[] = {
	{ "cold", true },      { "constprop", true },	{ "isra", true },
	{ "part", true },      { "localalias", true },	{ "llvm", false },
	{ "lto_priv", false }, { "specialized", true }, { "__uniq", false },
};

static size_t length_without_version(const char *symbol)
{
	size_t length = strnlen(symbol, MAX_NAME_LENGTH);
	const char *version = length ? memchr(symbol + 1, '@', length - 1) : NULL;
	return version ? (size_t)(version - symbol) : length;
}

static size_t find_suffix(const char *symbol, bool only_of_clone)
{
	size_t length = length_without_version(symbol);
	const char *end = symbol + length;
	for (const char *dot = symbol; dot < end && (dot = memchr(dot + 1, '.', end - dot - 1));) {
		for (size_t i = 0; dot[-1] != '.' && i < G_N_ELEMENTS(suffixes); i++) {
			size_t size = strlen(suffixes[i].text);
			if (size < (size_t)(end - dot) &&
			    !memcmp(dot + 1, suffixes[i].text, size) &&
			    (dot + 1 + size == end || dot[1 + size] == '.') &&
			    (suffixes[i].marks_clone || !only_of_clone))
				return dot - symbol;
		}
	}
	return length;
}

size_t symbol_stem_length(const char *symbol)
{
	return find_suffix(symbol, false);
}

bool symbol_is_clone(const char *symbol)
{
	return find_suffix(symbol, true) < length_without_version(symbol);
}
