/* A symbol is "caml", the path of modules, the value's name and a stamp. Any other byte than a
 * letter, a digit or an underscore is written as $ and two hexadecimal digits. */
#include "stacks/symbols/ocaml_names.h"

#include <glib.h>
#include <string.h>

#define PREFIX "caml"

/* The runtime's own functions are C, and begin with "caml_". */
bool is_ocaml_symbol(const char *symbol)
{
	return strncmp(symbol, PREFIX, strlen(PREFIX)) == 0 &&
	       g_ascii_isupper(symbol[strlen(PREFIX)]) &&
	       (strstr(symbol, "__") || strchr(symbol, '.'));
}

size_t ocaml_length_without_stamp(const char *symbol, size_t length)
{
	size_t end = length;
	while (end && g_ascii_isdigit(symbol[end - 1]))
		end--;
	return end && end < length && symbol[end - 1] == '_' ? end - 1 : length;
}

static int escaped_byte(const char *at, const char *end)
{
	if (end - at < 3 || *at != '$' || !g_ascii_isxdigit(at[1]) || !g_ascii_isxdigit(at[2]))
		return 0;
	return g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]);
}

/* A value's own name may hold two underscores too. Only a module's starts with a capital. */
static const char *find_path_end(const char *symbol)
{
	const char *dot = strchr(symbol, '.'), *module = symbol;
	if (dot)
		return dot;
	for (const char *at = symbol; (at = strstr(at + 1, "__"));)
		if (g_ascii_isupper(at[2]))
			module = at + 2;
	return strstr(module, "__") ?: module;
}

void ocaml_demangle(const char *symbol, char *name)
{
	const char *end = symbol + ocaml_length_without_stamp(symbol, strlen(symbol));
	const char *path_end = find_path_end(symbol);
	for (const char *at = symbol + strlen(PREFIX); at < end;) {
		size_t separator = *at == '.' ? 1 : g_str_has_prefix(at, "__") ? 2 : 0;
		int byte = escaped_byte(at, end);
		if (at <= path_end && separator && at + separator < end) {
			*name++ = '.';
			at += separator;
		} else {
			*name++ = (char)(byte ?: *at);
			at += byte ? 3 : 1;
		}
	}
	*name = '\0';
}
