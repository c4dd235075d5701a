/* What /proc says of a process. All of it may be gone, or another's, by the time it is read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "stacks/target/image/image_store.h"

#define TASK_NAME_SIZE 16
#define MOST_ARGUMENT_BYTES 4096

struct task_status {
	char name[TASK_NAME_SIZE];
	/* The letter that ps shows. */
	char state;
	pid_t parent, group, session;
	bool is_kernel_thread;
	/* It has made no exec since its fork. */
	bool is_forked;
	/* It has waited for a child. It ignores SIGCHLD, so that its children just vanish. */
	bool has_reaped, ignores_children;
	/* Nanoseconds since boot. */
	uint64_t start_time;
	/* Changes with an exec. 0 while one is under way, after the exit, and for a stranger. */
	uint64_t program_mark;
	/* In nanoseconds, to a clock tick: its own, and that of the children it has waited for. */
	uint64_t cpu_time, reaped_cpu_time;
	unsigned threads;
	/* Where the exec put the program's own code. Empty for a stranger. */
	struct process_address code_start, code_end;
};

/* The whole file at /proc/@format, or NULL with errno set. @size may be NULL. */
char *procfs_read(size_t *size, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Of one thread, or of the whole process where @tid is 0. */
bool procfs_status(pid_t pid, pid_t tid, struct task_status *status);
bool procfs_parse_status(const char *text, struct task_status *status);

/* A time since boot before which the process of @tid mapped nothing; 0 where it is gone. */
uint64_t procfs_program_start(pid_t tid);

/* The first number behind "@key:" in /proc/@pid/status, in @base; or -1. */
int64_t procfs_status_number(pid_t pid, const char *key, unsigned base);

/* The inode of profd's pid namespace; 0 for the first one. */
uint32_t procfs_pid_namespace(void);

/* The id of thread @tid of @pid in its own pid namespace; 0 if it is gone. */
pid_t task_own_id(pid_t pid, pid_t tid);

/* Nanoseconds by which a time namespace puts a process's clocks ahead of the kernel's own, which
 * perf and BPF stamp with. Zeros outside one, and for a process that is gone. */
struct clock_offsets {
	int64_t monotonic, boottime;
};
struct clock_offsets time_namespace_offsets(pid_t pid);

/* The pid that was given out last; 0 where unknown. */
pid_t procfs_last_pid(void);

/* Arrays of pid_t, empty for what is gone. */
GArray *procfs_list_processes(void);
GArray *procfs_list_threads(pid_t pid);
/* Appends the children that one thread has started. */
void procfs_list_children(pid_t pid, pid_t tid, GArray *children);
/* Appends the pids in @text. */
void procfs_parse_ids(const char *text, GArray *ids);

/* The first is also true of a zombie. */
bool procfs_has_thread(pid_t pid, pid_t tid);
bool procfs_is_live(pid_t pid, pid_t tid);
/* A thread that has not exited: the main thread, unless it went before the others. */
pid_t procfs_live_thread(pid_t pid);

/* NULL where they cannot be read. Too long a list is cut, and ends with "...". */
char **procfs_arguments(pid_t pid);
/* The same from the @size bytes of @text, which it changes, as it does the one behind them. */
char **procfs_split_arguments(char *text, size_t size);
/* The one that it started with. Empty where it cannot be read. */
char **procfs_environment(pid_t pid);

/* Goes through the executable mappings in the text of a maps file, in order. */
struct maps_reader {
	/* The text, which it changes; or NULL. */
	char *rest;
	/* Also gives the private, writable mappings of files, as each loaded file has one. */
	bool wants_data;
	/* The mapping that was read last. */
	struct mapped_file file;
	uint64_t file_offset;
};

bool maps_reader_next(struct maps_reader *reader);

/* The path in the kernel's @name for a mapping, which it changes; NULL where there is no file. */
const char *mapping_name_to_path(char *name);
