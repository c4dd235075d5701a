/* Spells the names of JavaScript functions. */
#include "stacks/runtimes/v8/spelling.h"

#include <glib.h>
#include <string.h>

#include "base/names.h"

char *v8_spell_file(const char *script)
{
	char *path = g_filename_from_uri(script, NULL, NULL);
	if (path && g_utf8_validate(path, -1, NULL))
		return path;
	g_free(path);
	return g_strdup(script);
}

char *v8_spell_function(const char *name, const char *file, uint32_t line)
{
	if (*name)
		return g_strdup(name);
	g_autofree char *script = g_path_get_basename(file);
	return g_strdup_printf("(anonymous %s:%u)", script, line);
}

char *v8_spell_signature(const char *function, uint32_t line, uint32_t column)
{
	return g_strdup_printf("%s" SERIAL_MARK "%u:%u", function, line, column);
}

/* How much of @builtin comes before its @member; 0 unless it ends in that. */
static size_t owner_length(const char *builtin, const char *member)
{
	const char *prototype = strstr(builtin, "Prototype");
	if (prototype && g_ascii_isupper(prototype[strlen("Prototype")]) &&
	    !g_str_has_prefix(prototype, "PrototypeOf"))
		return prototype - builtin;
	size_t length = strlen(builtin), tail = strlen(member);
	return length > tail && g_ascii_strcasecmp(builtin + length - tail, member) == 0
		       ? length - tail
		       : 0;
}

char *v8_spell_builtin(const char *name, const char *builtin)
{
	if (!g_str_is_ascii(builtin))
		builtin = "";
	if (!*name)
		return g_strdup(*builtin ? builtin : "(anonymous)");
	/* A constructor's own name says all. */
	size_t length = g_ascii_isupper(*name) ? 0 : owner_length(builtin, name);
	if (!length || g_str_has_prefix(builtin, "Global"))
		return g_strdup(name);
	if (g_str_has_prefix(builtin, "Json"))
		return g_strconcat("JSON.", name, NULL);
	return g_strdup_printf("%.*s.%s", (int)length, builtin, name);
}
