/* Gives each process its runtime's dialect, and has the runtime clean up behind it. */
#include "daemon/runtimes/runtime_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include "collectors/runtime/jit_store.h"

struct runtime_watch {
	struct capture *capture;
	runtime_set prepared;
	struct process_watcher watcher;
	/* For each struct process that the process table knows, its struct invocation or NULL. */
	GHashTable *processes;
	struct invocation *command;
	int command_folder;
	/* What the program that was forgotten last hands on, should an exec be the reason. */
	struct invocation *handed_on;
	pid_t handing_pid;
};

static struct prepared_process describe(const struct runtime_watch *watch,
					const struct process *process)
{
	return (struct prepared_process){ process, g_hash_table_lookup(watch->processes, process),
					  watch->command, watch->command_folder };
}

static void meet(void *data, struct jit_process *jit)
{
	const struct runtime_watch *watch = data;
	int index = runtime_of_process(jit->process);
	if (index < 0)
		return;
	jit->dialect = runtimes[index]->dialect;
	struct prepared_process prepared = describe(watch, jit->process);
	if (runtimes[index]->meet)
		runtimes[index]->meet(jit, watch->prepared >> index & 1 ? &prepared : NULL);
}

static void clean_up(void *process, void *unused, void *data)
{
	const struct runtime_watch *watch = data;
	/* A mere copy has written nothing: files with its pid are those of its next program. */
	int index = ((struct process *)process)->is_forked ? -1 : runtime_of_process(process);
	struct prepared_process prepared = describe(watch, process);
	if (index >= 0 && watch->prepared >> index & 1 && runtimes[index]->clean_up)
		runtimes[index]->clean_up(&prepared);
}

static struct invocation *find_invocation(const struct runtime_watch *watch,
					  const struct process *process)
{
	if (process->is_forked)
		return invocation_ref(g_hash_table_lookup(
			watch->processes,
			process_table_find(watch->capture->processes, process->parent_pid)));
	/* A short program is gone before its exec is heard of. */
	return invocation_read(process)
		       ?: invocation_ref(watch->handing_pid == process->pid ? watch->handed_on
									    : NULL);
}

static void on_found(void *data, struct process *process)
{
	struct runtime_watch *watch = data;
	struct invocation *invocation = find_invocation(watch, process);
	g_hash_table_insert(watch->processes, process, invocation);
	if (!process->is_before_command || watch->command_folder >= 0)
		return;
	g_autofree char *folder = g_strdup_printf("/proc/%d/cwd", process->pid);
	watch->command_folder = open(folder, O_PATH | O_CLOEXEC);
	watch->command = watch->command ?: invocation_ref(invocation);
}

/* A shell, or any other program, may set what it likes for the next one. */
static bool hands_settings_on(const struct process *process)
{
	return process->is_before_command || runtime_is_wrapper(process->name) ||
	       runtime_of_process(process) >= 0;
}

static void on_forgotten(void *data, struct process *process)
{
	struct runtime_watch *watch = data;
	clean_up(process, NULL, watch);
	invocation_unref(watch->handed_on);
	watch->handed_on = invocation_ref(
		hands_settings_on(process) ? g_hash_table_lookup(watch->processes, process) : NULL);
	watch->handing_pid = process->pid;
	g_hash_table_remove(watch->processes, process);
}

static bool any_cleans_up(runtime_set set)
{
	for (int i = 0; runtimes[i]; i++)
		if (set >> i & 1 && runtimes[i]->clean_up)
			return true;
	return false;
}

struct runtime_watch *runtime_watch_new(struct capture *capture, runtime_set prepared)
{
	struct runtime_watch *watch = g_new(struct runtime_watch, 1);
	*watch = (struct runtime_watch){
		.capture = capture,
		.prepared = prepared,
		.command_folder = -1,
		.watcher = { on_found, on_forgotten, watch },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, invocation_unref),
	};
	capture->jit->meet = meet;
	capture->jit->meet_data = watch;
	if (any_cleans_up(prepared))
		process_table_watch(capture->processes, &watch->watcher);
	return watch;
}

void runtime_watch_free(struct runtime_watch *watch)
{
	watch->capture->jit->meet = NULL;
	process_table_unwatch(watch->capture->processes, &watch->watcher);
	g_hash_table_foreach(watch->processes, clean_up, watch);
	g_hash_table_unref(watch->processes);
	invocation_unref(watch->command);
	invocation_unref(watch->handed_on);
	if (watch->command_folder >= 0)
		close(watch->command_folder);
	g_free(watch);
}
