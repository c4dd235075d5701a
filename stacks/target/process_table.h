/* The processes of a recording, kept in step with the timeline by the kernel's records. */
#pragma once

#include "stacks/target/process.h"
#include "stacks/target/scope.h"

/* Told when the table starts and stops to know a process. Either may be NULL. */
struct process_watcher {
	void (*found)(void *data, struct process *process);
	void (*forgotten)(void *data, struct process *process);
	void *data;
};

typedef struct process_table process_table;

/* @scope and @images must outlive the table, and the table all references to its processes. */
struct process_table *process_table_new(const struct scope *scope, struct image_store *images);
void process_table_free(struct process_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(process_table, process_table_free)

/* @watcher is not copied. It hears at once of the processes that are known. */
void process_table_watch(struct process_table *table, const struct process_watcher *watcher);
void process_table_unwatch(struct process_table *table, const struct process_watcher *watcher);

/* Reads from procfs the processes of the scope that are not yet known, and forgets those that have
 * left its cgroup. The scope's pids count at the first call only: they may be reused. */
void process_table_read_scope(struct process_table *table);

/* Of struct process: all that are in scope, ended or not. Good until the next change. */
GPtrArray *process_table_list(struct process_table *table);

/* Of pid_t: those that live, and still have their pids. */
GArray *process_table_list_live(struct process_table *table);

/* NULL where it is not known. */
struct process *process_table_find(struct process_table *table, pid_t pid);

/* Whether records of @pid are of use, if only for the day that it joins the scope. */
bool process_table_follows(struct process_table *table, pid_t pid);

/* False where the pid has gone to a later process unseen, which ends @process. */
bool process_table_confirm(struct process_table *table, struct process *process);

/* A thread that a collector has found in scope; it is read from procfs if it is new.
 * Take a reference to keep it past the next change to the table. */
struct thread *process_table_thread(struct process_table *table, pid_t pid, pid_t tid);

/* The kernel's records, in order of time. Those of strangers are passed over. */
void process_table_fork(struct process_table *table, pid_t parent_pid, pid_t parent_tid, pid_t pid,
			pid_t tid, uint64_t time);
void process_table_exec(struct process_table *table, pid_t pid, const char *name, uint64_t time);
void process_table_rename(struct process_table *table, pid_t pid, pid_t tid, const char *name);
void process_table_map(struct process_table *table, pid_t pid, const struct mapped_file *file,
		       uint64_t file_offset, uint64_t time);
void process_table_exit(struct process_table *table, pid_t pid, pid_t tid, uint64_t time);
/* Some records from now on may be missing. */
void process_table_doubt(struct process_table *table);

/* Forgets threads that exited well before @time: a thread can be sampled after its exit record.
 * Now and then it also reads a cgroup again, for no record tells of a move. */
void process_table_sweep(struct process_table *table, uint64_t time);
