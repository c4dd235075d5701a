/* What procfs says of a .NET process: its folders as it sees them, and how far it has started.
 * All of it may block, and none of it is trusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct dotnet_process {
	pid_t pid;
	/* In its own pid namespace, which the names of its files have. */
	pid_t own_pid;
	/* Its start, in the clock ticks of /proc/PID/stat, as profd reads it and as it does. */
	uint64_t start_ticks, own_start_ticks;
	int root;
	char **environment;
} dotnet_process;

/* The files whose mappings mark a .NET process. Ends with NULL. */
extern const char *const dotnet_libraries[];

/* NULL where it is gone or closed to us. */
struct dotnet_process *dotnet_process_open(pid_t pid, GError **error);
void dotnet_process_free(struct dotnet_process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dotnet_process, dotnet_process_free)

/* False once its pid is free, or another's. */
bool dotnet_process_lives(const struct dotnet_process *process);

/* Whether the runtime is far enough for a command. Some versions crash on an earlier one. */
bool dotnet_process_has_started(const struct dotnet_process *process);

/* Where it keeps its diagnostics socket. */
const char *dotnet_process_temporary_folder(const struct dotnet_process *process);

/* A descriptor of the file in memory that holds the code which it has compiled; or -1. */
int dotnet_process_open_code(const struct dotnet_process *process);

/* The path of the file called @name from which @pid has code mapped, or NULL. */
char *dotnet_mapped_path(pid_t pid, const char *name);

/* Whether @pid has code mapped that marks a .NET process. */
bool dotnet_runs_in(pid_t pid);
