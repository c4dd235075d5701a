/* Looks for the memfd among a process's descriptors, then among its mappings. */
#include "collectors/agent/finder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/abi/layout.h"
#include "stacks/target/procfs.h"

#define MEMFD_PATH "/memfd:" ABI_MEMFD_NAME " (deleted)"
#define DEEPEST_ANCESTOR 64

struct sought {
	pid_t own_pid;
	ino_t inode;
};

int finder_reopen(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	/* A lease would make a blocking open wait. */
	return open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

/* The link may be turned to a FIFO or a device at any time, so it is pinned and checked first.
 * A process can also hold others' memory: profd does, and so does a child until its agent runs. */
static int open_own_memory(const char *path, struct sought sought)
{
	int pinned = open(path, O_PATH | O_CLOEXEC);
	if (pinned < 0)
		return -1;
	struct stat status;
	struct statfs system;
	bool is_memory = fstatfs(pinned, &system) == 0 && system.f_type == TMPFS_MAGIC &&
			 fstat(pinned, &status) == 0 && S_ISREG(status.st_mode) &&
			 status.st_ino == sought.inode;
	int fd = is_memory ? finder_reopen(pinned) : -1;
	close(pinned);

	struct abi_header header;
	if (fd < 0 || (pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
		       header.pid == (uint32_t)sought.own_pid && header.has_announced))
		return fd;
	close(fd);
	return -1;
}

/* @is_open is set even for an agent that is not ready. */
static int search_descriptors(const char *task, struct sought sought, bool *is_open)
{
	g_autofree char *folder = g_strconcat(task, "/fd", NULL);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
	for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_autofree char *target = g_file_read_link(path, NULL);
		if (g_strcmp0(target, MEMFD_PATH) != 0)
			continue;
		*is_open = true;
		int fd = open_own_memory(path, sought);
		if (fd >= 0)
			return fd;
	}
	return -1;
}

/* A program under `profd record` holds no descriptor, but that recording does. */
static int search_ancestors(pid_t pid, struct sought sought)
{
	int fd = -1;
	for (int depth = 0; fd < 0 && depth < DEEPEST_ANCESTOR; depth++) {
		pid = (pid_t)procfs_status_number(pid, "PPid", 10);
		if (pid <= 1)
			break;
		g_autofree char *task = g_strdup_printf("/proc/%d", pid);
		fd = search_descriptors(task, sought, &(bool){ false });
	}
	return fd;
}

/* Only an agent maps the page of `listeners_of` by itself. Opening a mapping takes root's rights.
 */
static enum agent_search search_task(pid_t pid, const char *task, const char *maps, int *fd)
{
	for (const char *name = maps; (name = strstr(name, MEMFD_PATH "\n")); name++) {
		const char *line = name;
		while (line > maps && line[-1] != '\n')
			line--;
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
		if (end - start != ABI_PAGE_SIZE)
			continue;
		const char *inode = name;
		while (inode > line && inode[-1] == ' ')
			inode--;
		while (inode > line && inode[-1] != ' ')
			inode--;
		struct sought sought = { task_own_id(pid, pid), strtoull(inode, NULL, 10) };
		bool is_open = false;
		*fd = search_descriptors(task, sought, &is_open);
		if (*fd >= 0)
			return AGENT_FOUND;
		g_autofree char *path =
			g_strdup_printf("%s/map_files/%" PRIx64 "-%" PRIx64, task, start, end);
		*fd = open_own_memory(path, sought);
		if (*fd >= 0 || (*fd = search_ancestors(pid, sought)) >= 0)
			return AGENT_FOUND;
		return is_open || access(path, R_OK) == 0 ? AGENT_ABSENT : AGENT_CLOSED;
	}
	return AGENT_ABSENT;
}

enum agent_search finder_open(pid_t pid, int *fd)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);
	/* A main thread that has exited shows no mappings and no descriptors. */
	for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
		g_autofree char *task = g_build_filename("/proc", tid, NULL);
		g_autofree char *path = g_build_filename(task, "maps", NULL);
		g_autofree char *maps = NULL;
		g_autoptr(GError) error = NULL;
		if (g_file_get_contents(path, &maps, NULL, &error) && *maps)
			return search_task(pid, task, maps, fd);
		if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES))
			return AGENT_FORBIDDEN;
	}
	return AGENT_ABSENT;
}
