/* Java on HotSpot: the flags for names and frame pointers, and its names. */
#include "collectors/unwind/step_x86_64.h"
#include "daemon/runtimes/runtime.h"

#define VARIABLE "JAVA_TOOL_OPTIONS"
#define FRAME_POINTER_FLAG "PreserveFramePointer"
#define MAP_FLAG "DumpPerfMapAtExit"
#define FLAGS "-XX:+" FRAME_POINTER_FLAG " -XX:+UnlockDiagnosticVMOptions -XX:+" MAP_FLAG
/* The spaces tell them from the user's own. */
#define OWN_FLAGS "-XX:+" FRAME_POINTER_FLAG "  -XX:+UnlockDiagnosticVMOptions  -XX:+" MAP_FLAG

static gboolean prepare(struct launch *launch, char **said, GError **error)
{
	launch_add_options(launch, VARIABLE, OWN_FLAGS);
	*said = g_strdup("added " FLAGS " to " VARIABLE ", for Java's names and whole stacks");
	return TRUE;
}

/* "long a.B.c(int, long)" becomes a.B.c. */
static void tidy(struct jit_code *code)
{
	if (g_str_equal(code->name, "Interpreter"))
		code->fixed_rule = interpreter_rule();
	char *space = strchr(code->name, ' '), *bracket = strchr(code->name, '(');
	if (!space || !bracket || bracket < space || !memchr(space, '.', bracket - space))
		return;
	*bracket = '\0';
	memmove(code->name, space + 1, bracket - space);
}

/* Changes @is_set by each mention of the flag in a file of procfs. False where it is not to be had.
 */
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
	bool is_set = false;
	if (!read_flag(process->pid, "environ", &is_set))
		is_set = is_prepared;
	read_flag(process->pid, "cmdline", &is_set);
	return is_set;
}

static void meet(struct jit_process *jit, const struct prepared_process *prepared)
{
	pid_t pid = jit->process->pid;
	if (keeps_frame_pointers(jit->process, prepared != NULL))
		jit->dialect.frame_pointers = FRAME_POINTERS_ALWAYS;
	if (!prepared && runtime_needs_hint(jit))
		capture_note(
			jit->files.capture,
			"the Java methods of pid %d have no names until it writes a perf map.\n"
			"Run `jcmd %d Compiler.perfmap` before the recording ends, or start it "
			"under `profd record --runtime java`.",
			pid, pid);
}

static bool is_map_ours(const struct invocation *invocation)
{
	static const char *const variables[] = { VARIABLE, "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS" };
	if (!invocation || !invocation_is_prepared(invocation, VARIABLE, OWN_FLAGS))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		if (invocation_mentions(invocation, variables[i], OWN_FLAGS, "+" MAP_FLAG))
			return false;
	return true;
}

static void clean_up(const struct prepared_process *prepared)
{
	g_autofree char *map = g_strdup_printf("perf-%d.map", prepared->process->pid);
	if (is_map_ours(prepared->invocation))
		runtime_remove_file(prepared, "/tmp", map);
}

const struct runtime java_runtime = {
	.name = "java",
	.programs =
		(const char *const[]){ "java", "javac", "jshell", "ant", "mvn", "mvnw", "gradle",
				       "gradlew", "sbt", "scala", "kotlin", "clojure", NULL },
	.libraries = (const char *const[]){ "libjvm.so", NULL },
	.dialect = { FRAME_POINTERS_NOT_ALWAYS, tidy },
	.prepare = prepare,
	.meet = meet,
	.clean_up = clean_up,
};
