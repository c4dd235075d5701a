/* .NET spells a method differently in its events and in its perf maps. Both become one. */
#include "stacks/runtimes/dotnet/names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* The class of all methods that were made at run time, which says nothing. */
#define DYNAMIC_CLASS "dynamicClass"

static bool is_in_name(char byte)
{
	return g_ascii_isalnum(byte) || (byte && strchr("_.`+", byte)) || byte & 0x80;
}

/* Returns how much of the text at @at it has replaced. */
static size_t append_respelled(GString *text, const char *at)
{
	static const char *const words[][2] = {
		{ "instance ", "" },
		{ "value class ", "" },
		{ "valuetype ", "" },
		{ "class ", "" },
		{ "native ", "" },
		{ "generic ", "" },
		{ "0...", "" },
		{ "System.String", "string" },
		{ "System.Object", "object" },
		{ "uint", "unsigned int" },
		{ "char", "wchar" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		size_t length = strlen(words[i][0]);
		if (strncmp(at, words[i][0], length) == 0 &&
		    (!*words[i][1] || !is_in_name(at[length + strspn(at + length, "123468")]))) {
			g_string_append(text, words[i][1]);
			return length;
		}
	}
	return 0;
}

static void drop_last_name(GString *text)
{
	while (text->len && is_in_name(text->str[text->len - 1]))
		g_string_truncate(text, text->len - 1);
}

/* Without assemblies, the kinds of types, and the "Outer/" that only a perf map has. */
static void append_types(GString *text, const char *at, const char *end)
{
	bool is_in_array = false;
	for (char last = ' '; at < end; last = *at++) {
		size_t replaced = is_in_name(last) ? 0 : append_respelled(text, at);
		const char *assembly_end =
			*at == '[' && last == ' ' ? memchr(at, ']', end - at) : NULL;
		if (replaced || assembly_end) {
			at = assembly_end ?: at + replaced - 1;
			continue;
		}
		if (*at == '/') {
			drop_last_name(text);
			continue;
		}
		is_in_array = *at == '[' || (is_in_array && *at != ']');
		g_string_append_c(text, *at);
		if (*at == ',' && !is_in_array)
			g_string_append_c(text, ' ');
	}
}

struct jit_name dotnet_name_of(const char *type, const char *method, const char *signature)
{
	int bare_length = (int)strcspn(type, "[");
	bool has_type = bare_length && !g_str_equal(type, DYNAMIC_CLASS);
	struct jit_name name = {
		.name = has_type ? g_strdup_printf("%.*s.%s", bare_length, type, method)
				 : g_strdup(method),
	};
	const char *close = strrchr(signature, ')');
	const char *open = close ? find_opening(signature, close, '(') : NULL;
	if (open == close)
		return name;
	GString *text = g_string_new(NULL);
	g_string_printf(text, "%s%s%s", has_type ? type : "", has_type ? "." : "", method);
	append_types(text, open, close + 1);
	/* Only conversions can differ in their results alone. */
	if (g_str_equal(method, "op_Implicit") || g_str_equal(method, "op_Explicit"))
		append_types(g_string_append(text, ": "), signature, open);
	name.signature = g_strchomp(g_string_free(text, FALSE));
	return name;
}

struct jit_name dotnet_name_in_map(const char *line)
{
	const char *colons = strstr(line, "::");
	const char *last = colons ? strrchr(colons, ')') : NULL;
	if (!last || colons == line)
		return (struct jit_name){ 0 };
	const char *method = colons + 2, *method_end = find_opening(method, last, '(');
	const char *type_end = colons[-1] == ']' ? find_opening(line, colons - 1, '[') : colons;
	const char *assembly_end = g_strrstr_len(line, type_end - line, "] ");
	if (!assembly_end || method_end == last || method_end == method)
		return (struct jit_name){ 0 };

	g_autofree char *type = g_strndup(assembly_end + 2, colons - (assembly_end + 2));
	g_autofree char *own_name = g_strndup(method, method_end - method);
	g_autofree char *signature =
		g_strdup_printf("%.*s%.*s", (int)(find_opening(line, assembly_end, '[') - line),
				line, (int)(last + 1 - method_end), method_end);
	return dotnet_name_of(type, own_name, signature);
}
