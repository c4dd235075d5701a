/* Gives each process its runtime's dialect, runs the runtimes' clients, and removes their files as
 * soon as they are read, in containers too. The sweeper removes what this cannot. */
#include "stacks/runtimes/watch.h"

#include <fcntl.h>

#include "base/descriptor.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/root_folder.h"

struct runtime_watch {
	struct jit_store *store;
	runtime_set prepared;
	/* For each row of the table, its open client or NULL. */
	void *clients[8 * sizeof(runtime_set)];

	struct process_watcher watcher;
	/* For each struct process that the process table knows, its struct invocation or NULL. */
	GHashTable *processes;
	struct invocation *command;
	int command_folder;
	/* What the program that was forgotten last hands on, should an exec be the reason. */
	struct invocation *handed_on;
	pid_t handing_pid;
};

static pid_t own_pid(const struct process *process)
{
	return process->jit ? process->jit->files.own_pid : process->pid;
}

/* Each short process would leave logs among the user's files, so where its own flags are unknown,
 * the command's count. */
static void remove_logs(const struct runtime_watch *watch, const struct runtime *runtime,
			const struct process *process)
{
	const struct invocation *invocation =
		g_hash_table_lookup(watch->processes, process) ?: watch->command;
	if (!invocation || !runtime->are_logs_ours || !runtime->are_logs_ours(invocation))
		return;
	g_autofree char *present = g_strdup_printf("/proc/%d/cwd", process->pid);
	runtime->remove_logs(present, own_pid(process));
	g_autofree char *first = g_strdup_printf("/proc/self/fd/%d", watch->command_folder);
	runtime->remove_logs(first, own_pid(process));
}

/* Through the process's own root: the service's /tmp is read-only. */
static void remove_map(const struct runtime_watch *watch, const struct runtime *runtime,
		       const struct process *process)
{
	const struct invocation *invocation = g_hash_table_lookup(watch->processes, process);
	if (!invocation || !runtime->is_map_ours || !runtime->is_map_ours(invocation))
		return;
	auto_close int folder = open_path(root_folder_descriptor(process->root), "/tmp");
	if (folder < 0)
		return;
	g_autofree char *name = g_strdup_printf("perf-%d.map", own_pid(process));
	unlinkat(folder, name, 0);
}

void runtime_watch_meet(struct runtime_watch *watch, struct process *process, uint64_t time)
{
	struct jit_process *jit = jit_store_open(watch->store, process);
	const struct runtime *runtime = jit->is_met ? NULL : runtime_of_process(process);
	jit->is_met = true;
	if (runtime)
		jit->dialect = runtime->dialect;
	jit_process_catch_up(jit, time);
	if (!runtime)
		return;
	bool is_prepared = runtime_set_has(watch->prepared, runtime);
	if (is_prepared)
		remove_logs(watch, runtime, process);
	if (runtime->meet)
		runtime->meet(jit,
			      is_prepared ? g_hash_table_lookup(watch->processes, process) : NULL);
}

static void clean_up(void *key, void *unused, void *data)
{
	const struct runtime_watch *watch = data;
	const struct process *process = key;
	/* A mere copy has written nothing: files with its pid are those of its next program. */
	const struct runtime *runtime = process->is_forked ? NULL : runtime_of_process(process);
	if (!runtime_set_has(watch->prepared, runtime))
		return;
	remove_logs(watch, runtime, process);
	remove_map(watch, runtime, process);
}

static struct invocation *find_invocation(const struct runtime_watch *watch,
					  const struct process *process)
{
	if (process->is_forked)
		return invocation_ref(g_hash_table_lookup(
			watch->processes,
			process_table_find(watch->store->table, process->parent_pid)));
	/* A short program is gone before its exec is heard of. */
	return invocation_read(process->pid, process->is_before_command)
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
	return process->is_before_command || is_wrapper_program(process->name) ||
	       runtime_of_process(process);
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

struct runtime_watch *runtime_watch_new(struct jit_store *store)
{
	struct runtime_watch *watch = g_new(struct runtime_watch, 1);
	*watch = (struct runtime_watch){
		.store = store,
		.command_folder = -1,
		.watcher = { on_found, on_forgotten, watch },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, invocation_unref),
	};
	return watch;
}

void runtime_watch_expect(struct runtime_watch *watch, runtime_set prepared)
{
	watch->prepared = prepared;
	if (runtimes_leave_files(prepared))
		process_table_watch(watch->store->table, &watch->watcher);
}

gboolean runtime_watch_open(struct runtime_watch *watch, const struct scope *scope,
			    bool wants_events, GError **error)
{
	watch->store->asks_runtimes = true;
	for (int i = 0; runtimes[i]; i++) {
		const struct runtime_client *client = runtimes[i]->client;
		bool is_expected = scope->starts_at_exec && watch->prepared >> i & 1;
		if (client &&
		    !(watch->clients[i] = client->open(scope, is_expected, wants_events, error)))
			return FALSE;
	}
	return TRUE;
}

void runtime_watch_start(struct runtime_watch *watch)
{
	for (int i = 0; runtimes[i]; i++)
		if (watch->clients[i])
			runtimes[i]->client->start(watch->clients[i], watch->store);
}

static void leave_processes(struct runtime_watch *watch)
{
	process_table_unwatch(watch->store->table, &watch->watcher);
	g_hash_table_foreach(watch->processes, clean_up, watch);
	g_hash_table_remove_all(watch->processes);
	for (int i = 0; runtimes[i]; i++)
		if (watch->clients[i])
			runtimes[i]->client->free(g_steal_pointer(&watch->clients[i]));
}

void runtime_watch_finish(struct runtime_watch *watch)
{
	for (int i = 0; runtimes[i]; i++)
		if (watch->clients[i])
			runtimes[i]->client->finish(watch->clients[i]);
	jit_store_finish(watch->store);
	leave_processes(watch);
}

void runtime_watch_free(struct runtime_watch *watch)
{
	leave_processes(watch);
	g_hash_table_unref(watch->processes);
	invocation_unref(watch->command);
	invocation_unref(watch->handed_on);
	descriptor_close(&watch->command_folder);
	g_free(watch);
}
