/* Offers the runtime the library where it lies, or else a copy that lasts for the attach alone. */
#include "stacks/runtimes/dotnet/profiler.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "agent/abi/coreclr.h"
#include "base/descriptor.h"
#include "base/failure.h"
#include "stacks/runtimes/dotnet/socket.h"
#include "stacks/target/image/safe_open.h"

#define AGENT_LIBRARY "libprofd-agent.so.1"
#define NOT_LOADABLE 0x8007007e
#define ATTEMPTS 200
#define PAUSE_US 10000

static bool is_refusal(const GError *error, uint32_t code)
{
	return g_error_matches(error, DOTNET_REFUSAL, (int)code);
}

/* The runtime may be starting, or letting go of the library for an earlier recording. */
static gboolean offer(const struct dotnet_process *process, const char *path, GError **error)
{
	for (unsigned attempt = 1;; attempt++) {
		g_autoptr(GError) failure = NULL;
		if (dotnet_attach_profiler(process, path, &failure) ||
		    is_refusal(failure, CORECLR_ALREADY_ACTIVE))
			return TRUE;
		if (attempt == ATTEMPTS || !(is_refusal(failure, CORECLR_DETACHING) ||
					     is_refusal(failure, CORECLR_NOT_YET_AVAILABLE))) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return FALSE;
		}
		g_usleep(PAUSE_US);
	}
}

static bool sees_same_file(const struct dotnet_process *process, const char *path)
{
	auto_close int seen = open_path(process->root, path);
	struct stat theirs, ours;
	return seen >= 0 && fstat(seen, &theirs) == 0 && stat(path, &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static bool copy_file(const char *from_folder, const char *name, int to_folder)
{
	g_autofree char *path = g_build_filename(from_folder, name, NULL);
	auto_close int from = open(path, O_RDONLY | O_CLOEXEC);
	if (from < 0)
		return false;
	auto_close int to = openat(to_folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	ssize_t copied = -1;
	while (to >= 0 && (copied = sendfile(to, from, NULL, INT32_MAX)) > 0)
		continue;
	return copied == 0 && fchmod(to, 0555) == 0;
}

static bool is_own_and_empty(int folder)
{
	g_autofree char *path = g_strdup_printf("/proc/thread-self/fd/%d", folder);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
	struct stat status;
	return entries && !g_dir_read_name(entries) && fstat(folder, &status) == 0 &&
	       status.st_uid == geteuid();
}

/* The process may swap the new folder for another, so it is checked once it is open. */
static int make_folder(int parent, const char *name)
{
	if (mkdirat(parent, name, 0700) != 0)
		return -1;
	int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder >= 0 && !(is_own_and_empty(folder) && fchmod(folder, 0755) == 0))
		descriptor_close(&folder);
	return folder;
}

static gboolean offer_copy(const struct dotnet_process *process, const char *library,
			   GError **error)
{
	const char *temporary = dotnet_process_temporary_folder(process);
	g_autofree char *libraries = g_path_get_dirname(library);
	g_autofree char *name = g_strdup_printf("profd-%08x%08x", g_random_int(), g_random_int());
	g_autofree char *path = g_build_filename(temporary, name, CORECLR_LIBRARY, NULL);
	auto_close int parent = open_path(process->root, temporary);
	auto_close int folder = parent >= 0 ? make_folder(parent, name) : -1;
	bool is_copied = folder >= 0 && copy_file(libraries, AGENT_LIBRARY, folder) &&
			 copy_file(libraries, CORECLR_LIBRARY, folder);
	if (!is_copied)
		collector_set_error(
			error, "cannot copy %s to its %s: %s.\nLet it read %s under that path.",
			CORECLR_LIBRARY, temporary, g_strerror(errno), libraries);
	gboolean is_taken = is_copied && offer(process, path, error);
	if (folder >= 0) {
		unlinkat(folder, AGENT_LIBRARY, 0);
		unlinkat(folder, CORECLR_LIBRARY, 0);
	}
	if (parent >= 0)
		unlinkat(parent, name, AT_REMOVEDIR);
	return is_taken;
}

gboolean dotnet_profiler_attach(const struct dotnet_process *process, const char *library,
				GError **error)
{
	if (!dotnet_ping(process, error))
		return FALSE;
	/* The loader knows a library by its path even when the file is gone. A second copy would
	 * raise every event again. */
	g_autofree char *loaded = dotnet_mapped_path(process->pid, CORECLR_LIBRARY);
	const char *path = loaded ?: sees_same_file(process, library) ? library : NULL;
	g_autoptr(GError) failure = NULL;
	if (path && offer(process, path, &failure))
		return TRUE;
	if (is_refusal(failure, NOT_LOADABLE))
		g_clear_error(&failure);
	if (!failure && offer_copy(process, library, &failure))
		return TRUE;
	if (is_refusal(failure, NOT_LOADABLE))
		return collector_fail(error,
				      "it could not load %s from %s.\nThat needs a file system "
				      "without noexec, and the C library that profd was built for.",
				      CORECLR_LIBRARY, dotnet_process_temporary_folder(process));
	g_propagate_error(error, g_steal_pointer(&failure));
	return FALSE;
}
