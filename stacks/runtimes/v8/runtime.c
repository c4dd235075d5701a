/* Node.js: the flags that make V8 write a perf map, its names, and the files that it leaves. */
#include <glob.h>
#include <unistd.h>

#include "stacks/runtimes/runtime.h"

#define VARIABLE "NODE_OPTIONS"
/* Without the second, all interpreted functions share one frame of the interpreter. */
#define FLAGS "--perf-basic-prof --interpreted-frames-native-stack"
/* The space tells them from the user's own. */
#define OWN_FLAGS "--perf-basic-prof  --interpreted-frames-native-stack"

/* The one that the command names, or else the one that a script would find. */
static const char *find_node(char **words)
{
	for (char **word = words; *word && (word == words || is_wrapper_program(*words)); word++)
		if (!strchr(*word, '=') &&
		    file_name_matches((const char *const[]){ "node", "nodejs", NULL }, *word))
			return *word;
	return "node";
}

/* A Node.js that does not know a flag refuses to start. */
static bool takes_flags(const struct launch *launch)
{
	return launch_probe(launch,
			    (const char *const[]){ find_node(launch->words), "--version", NULL },
			    (const char *const[]){ VARIABLE "=" FLAGS, NULL });
}

static char *prepare(struct launch *launch)
{
	/* V8 aborts where it cannot make its map. */
	g_autofree char *obstacle =
		takes_flags(launch) ? perf_map_obstacle() : g_strdup("this Node.js is too old");
	if (obstacle)
		return g_strdup_printf("JavaScript functions get no names, since %s", obstacle);
	launch_prepend(launch, VARIABLE, OWN_FLAGS, " ");
	return g_strdup("added " FLAGS " to " VARIABLE ", for the names of JavaScript functions");
}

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
	code->file = g_filename_from_uri(space + 1, NULL, NULL) ?: g_strdup(space + 1);
}

/* "JS:*parse /app/a.js:3:15" becomes parse, in /app/a.js at line 3. The mark of its tier goes, so
 * that a function has one name however often it is compiled. */
static void tidy(struct jit_code *code)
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
	/* Otherwise all of them would count as one function. */
	g_autofree char *script = g_path_get_basename(code->file ?: "");
	code->name = *function ? g_steal_pointer(&function)
			       : g_strdup_printf("(anonymous %s:%u)", script, code->line);
	/* Methods have no class in their names, so only lines and columns tell them apart. */
	code->signature = g_strdup_printf("%s #%u:%u", code->name, code->line, column);
	code->is_local_to_file = true;
}

/* With any profiling flag V8 also starts a log, and NODE_OPTIONS may not turn that off. */
static void remove_logs(const char *folder, pid_t pid)
{
	g_autofree char *pattern = g_strdup_printf("%s/isolate-0x*-%d-v8.log", folder, pid);
	glob_t found;
	if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			unlink(found.gl_pathv[i]);
	globfree(&found);
}

/* Whether @flag is in an argument, or in the variable outside of profd's own words. */
static bool has_flag(const struct invocation *invocation, const char *flag)
{
	for (char **word = invocation->arguments; *word; word++)
		if (strstr(*word, flag))
			return true;
	g_autoptr(GString) value =
		g_string_new(g_environ_getenv(invocation->environment, VARIABLE));
	g_string_replace(value, OWN_FLAGS, "", 0);
	return strstr(value->str, flag);
}

static bool are_logs_ours(const struct invocation *invocation)
{
	return !has_flag(invocation, "--prof") && !has_flag(invocation, "--log");
}

static bool is_map_ours(const struct invocation *invocation)
{
	return invocation_is_prepared(invocation, VARIABLE, OWN_FLAGS) &&
	       !has_flag(invocation, "--perf-basic-prof") &&
	       !has_flag(invocation, "--perf_basic_prof");
}

static void meet(struct jit_process *jit, const struct invocation *prepared)
{
	if (runtime_needs_hint(jit))
		notes_add(jit->store->notes,
			  "the JavaScript functions of pid %d have no names: it writes no perf "
			  "map.\nStart it with `node " FLAGS "`, or under `profd record "
			  "--runtime node`.",
			  jit->process->pid);
}

const struct runtime v8_runtime = {
	.name = "node",
	.programs = (const char *const[]){ "node", "nodejs", "npm", "npx", "pnpm", "yarn", NULL },
	.libraries = (const char *const[]){ "libnode.so*", NULL },
	.dialect = { .frame_pointers = FRAME_POINTERS_ALWAYS, .tidy = tidy },
	.prepare = prepare,
	.meet = meet,
	.is_map_ours = is_map_ours,
	.are_logs_ours = are_logs_ours,
	.remove_logs = remove_logs,
};
