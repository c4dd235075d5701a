/* Follows forks, execs and exits, and falls back on procfs for what it did not see happen. */
#include "stacks/target/process_table.h"

#include "base/clock.h"
#include "stacks/target/closed_memory.h"
#include "stacks/target/root_folder.h"

#define LONGEST_EXIT SECOND
#define SHORTEST_CGROUP_INTERVAL (50 * MILLISECOND)
/* A large tree of cgroups is read less often, so that it takes 1% of a CPU. */
#define LONGEST_CGROUP_INTERVAL SECOND
#define CGROUP_INTERVAL_IN_LISTINGS 100

struct process_table {
	const struct scope *scope;
	struct process_commons commons;
	/* Of struct process, by pid. */
	GHashTable *processes;
	/* Of struct thread, in order of exit. */
	GQueue exited;
	GPtrArray *watchers;
	/* Forks and exits may be among them. */
	bool has_missed_records;
	bool has_read_scope;
	uint64_t cgroup_interval, next_cgroup_reading;
};

static void drop_process(void *data)
{
	struct process *process = data;
	process->has_ended = true;
	closed_memory_leave(process);
	g_hash_table_remove_all(process->threads);
	process_unref(process);
}

struct process_table *process_table_new(const struct scope *scope, struct image_store *images)
{
	struct process_table *table = g_new0(struct process_table, 1);
	table->scope = scope;
	table->commons = (struct process_commons){ images, g_ptr_array_new() };
	table->processes = g_hash_table_new_full(NULL, NULL, NULL, drop_process);
	table->watchers = g_ptr_array_new();
	return table;
}

void process_table_free(struct process_table *table)
{
	g_queue_clear_full(&table->exited, (GDestroyNotify)thread_unref);
	g_hash_table_unref(table->processes);
	g_ptr_array_unref(table->commons.root_folders);
	g_ptr_array_unref(table->watchers);
	g_free(table);
}

void process_table_watch(struct process_table *table, const struct process_watcher *watcher)
{
	g_ptr_array_add(table->watchers, (void *)watcher);
	g_autoptr(GPtrArray) known = process_table_list(table);
	for (guint i = 0; watcher->found && i < known->len; i++)
		watcher->found(watcher->data, known->pdata[i]);
}

void process_table_unwatch(struct process_table *table, const struct process_watcher *watcher)
{
	g_ptr_array_remove(table->watchers, (void *)watcher);
}

static struct process *find_followed(struct process_table *table, pid_t pid)
{
	return g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));
}

struct process *process_table_find(struct process_table *table, pid_t pid)
{
	struct process *process = find_followed(table, pid);
	return process && !process->is_stranger ? process : NULL;
}

bool process_table_follows(struct process_table *table, pid_t pid)
{
	return find_followed(table, pid) != NULL;
}

static struct thread *find_thread(const struct process *process, pid_t tid)
{
	return process ? g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid)) : NULL;
}

static void forget(struct process_table *table, pid_t pid, uint64_t time)
{
	struct process *process = find_followed(table, pid);
	if (!process)
		return;
	GHashTableIter each;
	g_hash_table_iter_init(&each, process->threads);
	for (struct thread *thread; g_hash_table_iter_next(&each, NULL, (void **)&thread);)
		if (!thread->exit_time)
			thread->exit_time = time;
	for (guint i = 0; !process->is_stranger && i < table->watchers->len; i++) {
		const struct process_watcher *watcher = table->watchers->pdata[i];
		if (watcher->forgotten)
			watcher->forgotten(watcher->data, process);
	}
	g_hash_table_remove(table->processes, GINT_TO_POINTER(pid));
}

static void welcome(struct process_table *table, struct process *process)
{
	process->is_stranger = false;
	GHashTableIter each;
	g_hash_table_iter_init(&each, process->threads);
	for (struct thread *thread; g_hash_table_iter_next(&each, NULL, (void **)&thread);)
		thread->known_since = clock_now();
	for (guint i = 0; i < table->watchers->len; i++) {
		const struct process_watcher *watcher = table->watchers->pdata[i];
		if (watcher->found)
			watcher->found(watcher->data, process);
	}
}

static void admit(struct process_table *table, struct process *process, uint64_t time)
{
	forget(table, process->pid, time);
	g_hash_table_insert(table->processes, GINT_TO_POINTER(process->pid), process);
	if (!process->is_stranger)
		welcome(table, process);
}

static struct thread *add_thread(struct process *process, pid_t tid, const char *name)
{
	struct thread *thread = thread_new(process, tid, name);
	g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
	thread->known_since = clock_now();
	process->live_threads++;
	process->has_ended = false;
	return thread;
}

static void end_thread(struct process_table *table, struct thread *thread, uint64_t time)
{
	if (!thread || thread->exit_time)
		return;
	thread->exit_time = time;
	thread->process->has_ended |= --thread->process->live_threads == 0;
	g_queue_push_tail(&table->exited, thread_ref(thread));
}

static struct process *read_process(struct process_table *table, pid_t pid)
{
	uint64_t now = clock_now();
	struct process *process = process_new(&table->commons, pid, now);
	struct task_status status = { 0 };
	if (procfs_status(pid, pid, &status)) {
		process->parent_pid = status.parent;
		process->start_time = status.start_time;
		process->program_mark = status.program_mark;
		g_strlcpy(process->name, status.name, sizeof(process->name));
	}
	g_autoptr(GArray) tids = procfs_list_threads(pid);
	for (guint i = 0; i < tids->len; i++)
		add_thread(process, g_array_index(tids, pid_t, i), "");
	/* It is forgotten with its last thread, so one that is gone needs one too. */
	if (!tids->len)
		add_thread(process, pid, "");
	/* Its exit record is past. */
	if (status.state == 'Z' || !tids->len)
		end_thread(table, find_thread(process, pid), now);
	process_read_mappings(process);
	process_read_root(process);
	process->is_before_command = table->scope->starts_at_exec && pid == table->scope->pids[0];
	admit(table, process, now);
	return process;
}

/* A process that is known to be in scope. */
static struct process *find_member(struct process_table *table, pid_t pid)
{
	struct process *process = find_followed(table, pid);
	if (!process)
		return read_process(table, pid);
	if (process->is_stranger)
		welcome(table, process);
	return process;
}

bool process_table_confirm(struct process_table *table, struct process *process)
{
	/* A known start is never before the true one, and an exec keeps that. */
	struct task_status status;
	if (!procfs_status(process->pid, process->pid, &status) ||
	    status.start_time <= process->start_time)
		return true;
	GHashTableIter each;
	g_hash_table_iter_init(&each, process->threads);
	for (struct thread *thread; g_hash_table_iter_next(&each, NULL, (void **)&thread);)
		end_thread(table, thread, clock_now());
	return false;
}

GPtrArray *process_table_list(struct process_table *table)
{
	GPtrArray *members = g_ptr_array_new();
	GHashTableIter each;
	g_hash_table_iter_init(&each, table->processes);
	for (struct process *process; g_hash_table_iter_next(&each, NULL, (void **)&process);)
		if (!process->is_stranger)
			g_ptr_array_add(members, process);
	return members;
}

GArray *process_table_list_live(struct process_table *table)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	GHashTableIter each;
	g_hash_table_iter_init(&each, table->processes);
	for (struct process *process; g_hash_table_iter_next(&each, NULL, (void **)&process);)
		if (!process->has_ended && !process->is_stranger &&
		    (table->scope->kind != SCOPE_PROCESSES ||
		     process_table_confirm(table, process)))
			g_array_append_val(pids, process->pid);
	return pids;
}

/* One that is gone altogether stays, for the samples that are still on their way. */
static void forget_leaver(struct process_table *table, pid_t pid)
{
	if (!procfs_live_thread(pid))
		return;
	find_followed(table, pid)->is_in_doubt = true;
	forget(table, pid, clock_now());
}

void process_table_read_scope(struct process_table *table)
{
	g_autoptr(GArray) known = process_table_list_live(table);
	struct scope scope = *table->scope;
	if (scope.kind == SCOPE_PROCESSES && table->has_read_scope) {
		scope.pids = (const pid_t *)known->data;
		scope.pid_count = known->len;
	}
	table->has_read_scope = true;

	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID);
	g_autoptr(GArray) pids = scope_list_processes(&scope);
	cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cost;
	g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < pids->len; i++)
		g_hash_table_add(
			members,
			GINT_TO_POINTER(find_member(table, g_array_index(pids, pid_t, i))->pid));
	if (scope.kind != SCOPE_CGROUP)
		return;
	for (guint i = 0; i < known->len; i++)
		if (!g_hash_table_contains(members,
					   GINT_TO_POINTER(g_array_index(known, pid_t, i))))
			forget_leaver(table, g_array_index(known, pid_t, i));
	/* One slow listing, such as the first, must not hide newcomers for long. */
	uint64_t wanted = MIN(cost * CGROUP_INTERVAL_IN_LISTINGS, 2 * table->cgroup_interval);
	table->cgroup_interval = CLAMP(wanted, SHORTEST_CGROUP_INTERVAL, LONGEST_CGROUP_INTERVAL);
	table->next_cgroup_reading = clock_now() + table->cgroup_interval;
}

/* An exec or a new process under the same pid may be among the lost records. */
static struct process *settle_doubt(struct process_table *table, struct process *process)
{
	struct task_status status;
	if (procfs_status(process->pid, process->pid, &status) &&
	    !g_str_equal(status.name, process->name)) {
		uint32_t exec_count = process->exec_count + 1;
		process = read_process(table, process->pid);
		process->exec_count = exec_count;
		process->is_before_command = false;
	} else {
		process_read_mappings(process);
	}
	return process;
}

struct thread *process_table_thread(struct process_table *table, pid_t pid, pid_t tid)
{
	struct process *process = find_member(table, pid);
	if (process->is_in_doubt)
		process = settle_doubt(table, process);
	struct thread *thread = find_thread(process, tid);
	if (thread)
		return thread;
	thread = add_thread(process, tid, "");
	if (!procfs_has_thread(pid, tid))
		end_thread(table, thread, clock_now());
	return thread;
}

void process_table_fork(struct process_table *table, pid_t parent_pid, pid_t parent_tid, pid_t pid,
			pid_t tid, uint64_t time)
{
	struct process *process = find_followed(table, pid);
	/* procfs has told of a later time already. */
	if (process && time < process->read_time && find_thread(process, tid))
		return;
	struct process *parent = find_followed(table, parent_pid);
	struct thread *creator = find_thread(parent, parent_tid);
	if (creator && !creator->name[0])
		thread_describe(creator);
	const char *name = creator ? creator->name : parent ? parent->name : "";

	if (pid != tid) {
		if (process) {
			end_thread(table, find_thread(process, tid), time);
			add_thread(process, tid, name);
		}
		return;
	}
	if (!parent) {
		forget(table, pid, time);
		return;
	}
	process = process_new(&table->commons, pid, time);
	process->parent_pid = parent_pid;
	process->is_forked = true;
	process->program_mark = parent->program_mark;
	process->is_stranger = parent->is_stranger;
	g_strlcpy(process->name, name, sizeof(process->name));
	address_space_inherit(&process->space, &parent->space);
	process->is_in_doubt = parent->is_in_doubt || time < parent->read_time;
	process_read_root(parent);
	process->root = root_folder_ref(parent->root);
	add_thread(process, tid, name);
	admit(table, process, time);
}

void process_table_exec(struct process_table *table, pid_t pid, const char *name, uint64_t time)
{
	struct process *before = find_followed(table, pid);
	/* A stranger may join a cgroup at any time, and from here on all its mappings are told. */
	if (!before && table->scope->kind == SCOPE_PROCESSES)
		return;
	struct process *process = process_new(&table->commons, pid, time);
	g_strlcpy(process->name, name, sizeof(process->name));
	process->is_stranger = before ? before->is_stranger : table->scope->kind == SCOPE_CGROUP;
	if (before) {
		process->parent_pid = before->parent_pid;
		process->start_time = before->start_time;
		process->unread = before->unread;
		before->exec_time = time;
		process->exec_count = before->is_before_command ? 0 : before->exec_count + 1;
		process->root = root_folder_ref(before->root);
	}
	add_thread(process, pid, name);
	admit(table, process, time);
}

void process_table_rename(struct process_table *table, pid_t pid, pid_t tid, const char *name)
{
	struct thread *thread = find_thread(find_followed(table, pid), tid);
	if (thread)
		thread_rename(thread, name);
}

void process_table_map(struct process_table *table, pid_t pid, const struct mapped_file *file,
		       uint64_t file_offset, uint64_t time)
{
	struct process *process = find_followed(table, pid);
	if (!process || time < process->read_time)
		return;
	address_space_map(&process->space, file, file_offset, time);
	if (!file->path)
		process->anonymous_code_time = time;
}

void process_table_exit(struct process_table *table, pid_t pid, pid_t tid, uint64_t time)
{
	end_thread(table, find_thread(find_followed(table, pid), tid), time);
}

void process_table_doubt(struct process_table *table)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, table->processes);
	for (struct process *process; g_hash_table_iter_next(&each, NULL, (void **)&process);)
		process->is_in_doubt = true;
	table->has_missed_records = true;
}

static void look_for_exits(struct process_table *table, uint64_t time)
{
	GHashTableIter processes, threads;
	g_hash_table_iter_init(&processes, table->processes);
	for (struct process *process;
	     g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
		g_hash_table_iter_init(&threads, process->threads);
		for (struct thread *thread;
		     g_hash_table_iter_next(&threads, NULL, (void **)&thread);)
			if (!thread->exit_time && !procfs_has_thread(process->pid, thread->tid))
				end_thread(table, thread, time);
	}
}

void process_table_sweep(struct process_table *table, uint64_t time)
{
	if (table->has_missed_records)
		look_for_exits(table, time);
	if (table->has_missed_records ||
	    (table->scope->kind == SCOPE_CGROUP && time >= table->next_cgroup_reading))
		process_table_read_scope(table);
	table->has_missed_records = false;

	for (struct thread *thread; (thread = g_queue_peek_head(&table->exited)) &&
				    thread->exit_time + LONGEST_EXIT < time;) {
		struct process *process = thread->process;
		if (find_thread(process, thread->tid) == thread) {
			g_hash_table_remove(process->threads, GINT_TO_POINTER(thread->tid));
			if (g_hash_table_size(process->threads) == 0)
				forget(table, process->pid, time);
		}
		thread_unref(g_queue_pop_head(&table->exited));
	}
}
