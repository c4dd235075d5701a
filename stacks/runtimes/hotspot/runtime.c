/* Java on HotSpot: the flags for names and frame pointers, and its names. */
#include <unistd.h>

#include "arch/step.h"
#include "stacks/runtimes/hotspot/attach.h"
#include "stacks/runtimes/runtime.h"

#define VARIABLE "JAVA_TOOL_OPTIONS"
#define FRAME_POINTER_FLAG "PreserveFramePointer"
#define MAP_FLAG "DumpPerfMapAtExit"
#define UNLOCK_FLAG "UnlockDiagnosticVMOptions"
/* Every JVM takes these, so they can go where any may see them. No flag that writes a map can:
 * older JVMs refuse it, or else ignore the user's typing errors too. */
#define FLAGS "-XX:+" FRAME_POINTER_FLAG " -XX:+StartAttachListener"
/* The space tells them from the user's own. */
#define OWN_FLAGS "-XX:+" FRAME_POINTER_FLAG "  -XX:+StartAttachListener"
/* Comes just before profd's own request for a map, and tells it from the user's. */
#define MAP_MARK "-XX:-" MAP_FLAG

static const char *const variables[] = { VARIABLE, "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS" };

/* The JVM stops at the last word, once it has read those before it. */
static bool can_write_map(const struct launch *launch, const char *program, const char *prefix)
{
	g_autofree char *unlock = g_strconcat(prefix, "-XX:+" UNLOCK_FLAG, NULL);
	g_autofree char *flag = g_strconcat(prefix, MAP_MARK, NULL);
	g_autofree char *stop = g_strconcat(prefix, "-Xinternalversion", NULL);
	/* A JVM that cannot make its map says so on its standard output. */
	g_autofree char *obstacle = perf_map_obstacle();
	return !obstacle &&
	       launch_probe(launch, (const char *const[]){ program, unlock, flag, stop, NULL },
			    (const char *const[]){ VARIABLE "=",
						   "JDK_JAVA_OPTIONS=", "_JAVA_OPTIONS=", NULL });
}

/* Whether what the JVM reads before its arguments may unlock the diagnostic flags. */
static bool may_be_unlocked(const struct launch *launch)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		g_string_append(text, g_environ_getenv(launch->environment, variables[i]) ?: "");
	for (char **word = launch->words; *word; word++)
		g_string_append(text, *word);
	return strstr(text->str, UNLOCK_FLAG) || strstr(text->str, "-XX:Flags=") ||
	       strstr(text->str, "VMOptionsFile=") ||
	       strchr(g_environ_getenv(launch->environment, "JDK_JAVA_OPTIONS") ?: "", '@');
}

/* A JVM announces a variable on its standard error, but not an argument. */
static char *add_arguments(struct launch *launch, int index)
{
	const char *program = launch->words[index];
	const char *prefix = g_str_has_suffix(program, "java") ? "" : "-J";
	static const char *const flags[] = { "-XX:+" FRAME_POINTER_FLAG, "-XX:+" UNLOCK_FLAG,
					     MAP_MARK, "-XX:+" MAP_FLAG, "-XX:-" UNLOCK_FLAG };
	size_t count = can_write_map(launch, program, prefix)
			       ? G_N_ELEMENTS(flags) - may_be_unlocked(launch)
			       : 1;
	GPtrArray *words = g_ptr_array_new();
	for (int i = 0; launch->words[i]; i++) {
		g_ptr_array_add(words, g_strdup(launch->words[i]));
		for (size_t flag = 0; i == index && flag < count; flag++)
			g_ptr_array_add(words, g_strconcat(prefix, flags[flag], NULL));
	}
	g_ptr_array_add(words, NULL);
	launch->changed_words = (char **)g_ptr_array_free(words, FALSE);
	return g_strdup_printf("added %s to the JVM's arguments",
			       count > 1 ? "-XX:+" FRAME_POINTER_FLAG " and -XX:+" MAP_FLAG
					 : "-XX:+" FRAME_POINTER_FLAG);
}

static char *prepare(struct launch *launch)
{
	int index = launch_find_program(launch, (const char *const[]){ "java", "javac", NULL });
	g_autofree char *direct = index < 0 ? NULL : add_arguments(launch, index);
	bool needs_variable = !direct || launch->is_named;
	if (needs_variable)
		launch_prepend(launch, VARIABLE, OWN_FLAGS, " ");
	return g_strconcat(direct ?: "", direct && needs_variable ? ", and " : "",
			   needs_variable ? "added " FLAGS " to " VARIABLE : "",
			   ", for Java's names and whole stacks", NULL);
}

/* "long a.B.c(int, long)" becomes a.B.c. */
static void tidy(struct jit_code *code)
{
	code->is_interpreter = g_str_equal(code->name, "Interpreter");
	if (code->is_interpreter)
		code->fixed_rule = saved_sp_rule();
	char *space = strchr(code->name, ' '), *bracket = strchr(code->name, '(');
	if (!space || !bracket || bracket < space || !memchr(space, '.', bracket - space))
		return;
	code->signature = g_strdup(space + 1);
	*bracket = '\0';
	memmove(code->name, space + 1, bracket - space);
}

/* Changes @is_set by each mention of the flag in a file of procfs. False if that is unreadable. */
static bool read_flag(pid_t pid, const char *file, bool *is_set)
{
	size_t size;
	g_autofree char *text = procfs_read(&size, "%d/%s", pid, file);
	const size_t length = strlen(FRAME_POINTER_FLAG);
	for (const char *at = text;
	     at && (at = memmem(at, text + size - at, FRAME_POINTER_FLAG, length)); at += length)
		*is_set = at > text && at[-1] == '+';
	return text && size;
}

static bool keeps_frame_pointers(const struct process *process, bool is_prepared)
{
	if (process->finder)
		return g_strv_contains((const char *const *)process->arguments,
				       "-XX:+" FRAME_POINTER_FLAG);
	bool is_set = false;
	if (!read_flag(process->pid, "environ", &is_set))
		is_set = is_prepared;
	read_flag(process->pid, "cmdline", &is_set);
	return is_set;
}

static unsigned count_arguments(const struct invocation *invocation, const char *ending)
{
	unsigned count = 0;
	for (char **word = invocation->arguments; *word; word++)
		count += g_str_has_suffix(*word, ending);
	return count;
}

static bool is_map_ours(const struct invocation *invocation)
{
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		if (strstr(g_environ_getenv(invocation->environment, variables[i]) ?: "",
			   "+" MAP_FLAG))
			return false;
	unsigned marks = count_arguments(invocation, MAP_MARK);
	return count_arguments(invocation, "+" MAP_FLAG) <= marks &&
	       (marks || invocation_is_prepared(invocation, VARIABLE, OWN_FLAGS));
}

static void meet(struct jit_process *jit, const struct invocation *prepared)
{
	pid_t pid = jit->process->pid;
	if (keeps_frame_pointers(jit->process, prepared && is_map_ours(prepared)))
		jit->dialect.frame_pointers = FRAME_POINTERS_ALWAYS;
	if (!runtime_needs_hint(jit) ||
	    (prepared && (prepared->is_before_command || count_arguments(prepared, "+" MAP_FLAG))))
		return;
	if (prepared && invocation_is_prepared(prepared, VARIABLE, OWN_FLAGS))
		hotspot_attach_follow(jit);
	else
		notes_add(jit->store->notes,
			  "the Java methods of pid %d have no names until it writes a perf map, "
			  "which takes Java 16 or later.\nRun `jcmd %d Compiler.perfmap` before "
			  "the recording ends, or start it under `profd record --runtime java`.",
			  pid, pid);
}

const struct runtime hotspot_runtime = {
	.name = "java",
	.programs =
		(const char *const[]){ "java", "javac", "jshell", "ant", "mvn", "mvnw", "gradle",
				       "gradlew", "sbt", "scala", "kotlin", "clojure", NULL },
	.libraries = (const char *const[]){ "libjvm.so", NULL },
	.dialect = { .frame_pointers = FRAME_POINTERS_NOT_ALWAYS,
		     .tidy = tidy,
		     .snapshot_command = "jcmd PID Compiler.perfmap" },
	.prepare = prepare,
	.meet = meet,
	.is_map_ours = is_map_ours,
};
