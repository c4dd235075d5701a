/* Parts a signature from the name in it. */
#include "stacks/runtimes/jit/name.h"

const char *find_opening(const char *start, const char *close, char open)
{
	unsigned depth = 0;
	for (const char *at = close; at >= start; at--) {
		depth += *at == *close;
		if (*at == open && --depth == 0)
			return at;
	}
	return close;
}

/* "List`1.Add" of "List`1[System.Int32].Add". */
static char *without_instance(const char *text, const char *end)
{
	const char *close = g_strrstr_len(text, end - text, "].");
	const char *open = close ? find_opening(text, close, '[') : NULL;
	if (open == close)
		return g_strndup(text, end - text);
	return g_strdup_printf("%.*s%.*s", (int)(open - text), text, (int)(end - close - 1),
			       close + 1);
}

struct jit_name jit_name_from_agent(const char *text)
{
	const char *close = strrchr(text, ')');
	const char *open =
		close && (!close[1] || close[1] == ':') ? find_opening(text, close, '(') : text;
	if (*open != '(' || open == text || open[-1] == ' ')
		return (struct jit_name){ .name = g_strdup(text) };
	return (struct jit_name){ without_instance(text, open), g_strdup(text) };
}

void jit_name_clear(struct jit_name *name)
{
	g_free(name->name);
	g_free(name->signature);
}

void jit_name_give(const struct jit_name *name, struct jit_code *code)
{
	if (!name->name || !*name->name)
		return;
	jit_code_set_name(code, name->name, SIZE_MAX);
	code->signature = g_strndup(
		name->signature, name->signature ? strnlen(name->signature, LONGEST_JIT_NAME) : 0);
}
