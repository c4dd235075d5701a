/* Tidies the names of a JVM's perf map, and finds whether its code keeps frame pointers. */
#include "stacks/runtimes/hotspot/perf_map.h"

#include "arch/step.h"
#include "stacks/target/procfs.h"

#define FRAME_POINTER_FLAG "PreserveFramePointer"

/* "long a.B.c(int, long)" becomes a.B.c. */
void hotspot_tidy_name(struct jit_code *code)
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

/* Changes @is_set by each mention of the flag in a file of procfs. */
static void read_flag(pid_t pid, const char *file, bool *is_set)
{
	size_t size;
	g_autofree char *text = procfs_read(&size, "%d/%s", pid, file);
	const size_t length = strlen(FRAME_POINTER_FLAG);
	for (const char *at = text;
	     at && (at = memmem(at, text + size - at, FRAME_POINTER_FLAG, length)); at += length)
		*is_set = at > text && at[-1] == '+';
}

static bool keeps_frame_pointers(const struct process *process)
{
	/* The pid of a core's process may be a stranger's. */
	if (process->finder)
		return g_strv_contains((const char *const *)process->arguments,
				       "-XX:+" FRAME_POINTER_FLAG);
	bool is_set = false;
	read_flag(process->pid, "environ", &is_set);
	read_flag(process->pid, "cmdline", &is_set);
	return is_set;
}

void hotspot_meet(struct jit_process *jit)
{
	if (keeps_frame_pointers(jit->process))
		jit->dialect.frame_pointers = FRAME_POINTERS_ALWAYS;
}
