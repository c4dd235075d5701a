/* Takes the function, script and line from the names that V8 writes for perf. */
#include "stacks/runtimes/v8/perf_map.h"

#include "stacks/runtimes/v8/spelling.h"

/* Takes ":NUMBER" off the end of @text. */
static bool cut_number(char *text, uint32_t *number)
{
	char *colon = strrchr(text, ':');
	guint64 value;
	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &value, NULL))
		return false;
	*colon = '\0';
	*number = (uint32_t)value;
	return true;
}

/* Both may hold spaces, as in "get size /my files/a.js". */
static char *find_space_before_script(char *text)
{
	return strstr(text, " file:") ?: strstr(text, " /") ?: strrchr(text, ' ');
}

/* The mark of a tier: ~ interpreted, ^ baseline, + Maglev, * TurboFan. The last two have an o
 * before them in code that a running loop enters, and a ' after them in code for one closure. */
static const char *skip_tier(const char *text)
{
	if (*text == '~' || *text == '^')
		return text + 1;
	const char *mark = text + (*text == 'o');
	if (*mark != '+' && *mark != '*')
		return text;
	return mark + 1 + (mark[1] == '\'');
}

/* WebAssembly's "parse-12-liftoff" has the function's index and its tier at the end. */
static bool tidy_webassembly(struct jit_code *code, const char *text)
{
	if (!g_str_has_suffix(text, "-liftoff") && !g_str_has_suffix(text, "-turbofan"))
		return false;
	g_autofree char *function = g_strndup(text, strrchr(text, '-') - text);
	char *dash = strrchr(function, '-');
	if (!dash || dash == function)
		return false;
	*dash = '\0';
	code->signature = g_strdup_printf("%s #%s", function, dash + 1);
	g_free(code->name);
	code->name = g_steal_pointer(&function);
	return true;
}

/* Takes " SCRIPT:LINE:COLUMN" off @function. Before Node.js 20 there was no column. */
static void cut_source(struct jit_code *code, char *function, uint32_t *column)
{
	char *space = find_space_before_script(function);
	if (!space || !cut_number(space, &code->line))
		return;
	uint32_t last = code->line;
	if (cut_number(space, &code->line))
		*column = last;
	*space = '\0';
	g_free(code->file);
	code->file = v8_spell_file(space + 1);
}

/* "JS:*parse /app/a.js:3:15" becomes parse, in /app/a.js at line 3. The mark of its tier goes, so
 * that a function has one name however often it is compiled. */
void v8_tidy_name(struct jit_code *code)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	const char *rest = NULL;
	for (size_t i = 0; !rest && i < G_N_ELEMENTS(kinds); i++)
		if (g_str_has_prefix(code->name, kinds[i]))
			rest = code->name + strlen(kinds[i]);
	if (!rest || tidy_webassembly(code, rest))
		return;
	g_autofree char *function = g_strdup(skip_tier(rest));
	uint32_t column = 0;
	cut_source(code, function, &column);
	g_free(code->name);
	code->name = v8_spell_function(function, code->file ?: "", code->line);
	code->signature = v8_spell_signature(code->name, code->line, column);
	code->is_local_to_file = true;
}
