/* Reads a .NET process's identity, environment, threads and mappings. */
#include "stacks/runtimes/dotnet/process.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "stacks/runtimes/launch.h"
#include "stacks/target/broker.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/procfs.h"

/* The last thread that the runtime's start-up makes. */
#define FINALIZER_THREAD ".NET Finalizer"
#define CODE_FILE "memfd:doublemapper"

/* A single-file program has the runtime inside it, and shows only the file of its JIT code. */
const char *const dotnet_libraries[] = { "libcoreclr.so", CODE_FILE, NULL };

static bool read_start(pid_t pid, uint64_t *ticks)
{
	struct task_status status;
	if (!procfs_status(pid, 0, &status) || status.state == 'Z')
		return false;
	*ticks = status.start_time / (SECOND / sysconf(_SC_CLK_TCK));
	return true;
}

struct dotnet_process *dotnet_process_open(pid_t pid, GError **error)
{
	g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
	uint64_t start_ticks;
	int root = read_start(pid, &start_ticks) ? open(root_path, O_PATH | O_CLOEXEC) : -1;
	if (root < 0) {
		if (broker_is_connected())
			collector_set_error(
				error, "the service's worker may not use its socket.\n"
				       "As root, record without the service: set PROFD_SOCKET=.");
		else
			collector_set_error(error,
					    "cannot open %s: %s.\nRun as root, or as its user.",
					    root_path, g_strerror(errno));
		return NULL;
	}
	struct dotnet_process *process = g_new(struct dotnet_process, 1);
	int64_t lead =
		time_namespace_offsets(pid).boottime - time_namespace_offsets(getpid()).boottime;
	uint64_t own_ticks =
		start_ticks + (uint64_t)(lead / ((int64_t)SECOND / sysconf(_SC_CLK_TCK)));
	*process = (struct dotnet_process){ pid,  task_own_id(pid, pid),  start_ticks, own_ticks,
					    root, procfs_environment(pid) };
	return process;
}

void dotnet_process_free(struct dotnet_process *process)
{
	close(process->root);
	g_strfreev(process->environment);
	g_free(process);
}

bool dotnet_process_lives(const struct dotnet_process *process)
{
	uint64_t ticks;
	return read_start(process->pid, &ticks) && ticks == process->start_ticks;
}

bool dotnet_process_has_started(const struct dotnet_process *process)
{
	g_autoptr(GArray) tids = procfs_list_threads(process->pid);
	struct task_status status;
	for (guint i = 0; i < tids->len; i++)
		if (procfs_status(process->pid, g_array_index(tids, pid_t, i), &status) &&
		    g_str_equal(status.name, FINALIZER_THREAD))
			return true;
	return false;
}

const char *dotnet_process_temporary_folder(const struct dotnet_process *process)
{
	const char *folder = g_environ_getenv(process->environment, "TMPDIR");
	return folder && *folder ? folder : "/tmp";
}

int dotnet_process_open_code(const struct dotnet_process *process)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/fd", process->pid);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
	for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
		g_autofree char *link = g_build_filename(folder, number, NULL);
		g_autofree char *target = g_file_read_link(link, NULL);
		if (target && g_strcmp0(mapping_name_to_path(target), "/" CODE_FILE) == 0)
			return open_regular_file(OWN_ROOT, link);
	}
	return -1;
}

static char *find_mapped(pid_t pid, const char *const *globs)
{
	g_autofree char *maps = procfs_read(NULL, "%d/maps", pid);
	for (struct maps_reader each = { .rest = maps }; maps_reader_next(&each);)
		if (file_name_matches(globs, each.file.path))
			return g_strdup(each.file.path);
	return NULL;
}

char *dotnet_mapped_path(pid_t pid, const char *name)
{
	return find_mapped(pid, (const char *const[]){ name, NULL });
}

bool dotnet_runs_in(pid_t pid)
{
	g_autofree char *path = find_mapped(pid, dotnet_libraries);
	return path != NULL;
}
