/* Opens for a worker the few kinds of file that profiling needs, and no others. */
#include "daemon/service/worker/broker_process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/descriptor_passing.h"
#include "collectors/agent/finder.h"
#include "collectors/bpf/bpf_collector.h"
#include "collectors/perf/perf_ring.h"
#include "daemon/control/wire.h"
#include "daemon/service/access.h"
#include "daemon/service/worker/probe_file.h"
#include "daemon/service/worker/probe_holders.h"
#include "daemon/service/worker/readers.h"
#include "daemon/service/worker_process.h"
#include "stacks/target/broker.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/procfs.h"

#define READERS_CHECK_MS 500

int broker_open_of_task(int id, const char *name, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", id, name);
	return open(path, flags | O_CLOEXEC);
}

static int open_agent(int pid)
{
	int fd = -1;
	errno = finder_open(pid, &fd);
	return fd;
}

bool broker_is_procfs_link(const char *path)
{
	if (!g_str_has_prefix(path, "/proc/"))
		return false;
	path += strlen("/proc/");
	path += strspn(path, G_CSET_DIGITS);
	if (g_str_has_prefix(path, "/map_files/"))
		return !strchr(path + strlen("/map_files/"), '/');
	return g_str_equal(path, "/exe");
}

/* The kernel names a mapped file by a path without links, so any link on it was planted. */
static int open_without_links(int root, const char *path)
{
	if (root == OWN_ROOT && broker_is_procfs_link(path))
		return open_regular_file(OWN_ROOT, path);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
	how.resolve |= root == OWN_ROOT ? 0 : RESOLVE_IN_ROOT;
	auto_close int found = (int)syscall(SYS_openat2, root == OWN_ROOT ? AT_FDCWD : root, path,
					    &how, sizeof(how));
	if (found < 0)
		return -1;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", found);
	return open_regular_file(OWN_ROOT, link);
}

static bool starts_with(int fd, const char magic[SELFMAG])
{
	char found[SELFMAG];
	return pread(fd, found, SELFMAG, 0) == SELFMAG && !memcmp(found, magic, SELFMAG);
}

/* Whether @fd is a zip file from which the process that @path leads through runs code. */
static bool is_running_archive(int fd, int root, const char *path)
{
	struct stat file;
	if (root != OWN_ROOT || !broker_is_procfs_link(path) || !starts_with(fd, "PK\3\4") ||
	    fstat(fd, &file) != 0)
		return false;
	/* A line at a time: the process decides how long the file is, and no limit holds a broker.
	 */
	g_autofree char *name =
		g_strdup_printf("/proc/%ld/maps", strtol(path + strlen("/proc/"), NULL, 10));
	FILE *maps = fopen(name, "re");
	if (!maps)
		return false;
	g_autofree char *line = NULL;
	bool is_found = false;
	for (size_t room = 0; !is_found && getline(&line, &room, maps) > 0;) {
		struct maps_reader reader = { .rest = line };
		is_found = maps_reader_next(&reader) && reader.file.inode == file.st_ino &&
			   reader.file.device == file.st_dev;
	}
	fclose(maps);
	return is_found;
}

/* So a worker that was taken over still cannot read /etc/shadow. */
static int open_mapped_file(int root, const char *path)
{
	int fd = open_without_links(root, path);
	if (fd < 0 || starts_with(fd, ELFMAG) || is_running_archive(fd, root, path))
		return fd;
	close(fd);
	errno = ENOEXEC;
	return -1;
}

static int open_code_list(int root, const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	if (g_pattern_match_simple("perf-*.map", name) ||
	    g_pattern_match_simple("jit-*.dump", name))
		return open_without_links(root, path);
	errno = EACCES;
	return -1;
}

/* Gives no descriptor, and sets errno to 0 on success. */
static int start_reporter(const Profd__Worker__Job *own, const struct broker_request *request,
			  int socket)
{
	if (!own->keeping || strchr(request->path, '/') ||
	    !g_str_has_prefix(request->path, "crash-")) {
		errno = EINVAL;
		return -1;
	}
	Profd__Worker__Crash crash = PROFD__WORKER__CRASH__INIT;
	crash.pid = request->id;
	crash.stem = (char *)request->path;
	Profd__Worker__Job job = PROFD__WORKER__JOB__INIT;
	job.kind_case = PROFD__WORKER__JOB__KIND_CRASH;
	job.crash = &crash;
	job.gid = own->gid;
	job.most_copied_bytes = own->most_copied_bytes;
	errno = worker_start_alone(
		&job, (struct worker_descriptors){ .crashes = CRASHES_FD, .socket = socket },
		&(pid_t){ 0 });
	return -1;
}

int broker_open(const struct broker_request *request, int root)
{
	switch (request->kind) {
	case BROKER_MAPS:
		return broker_open_of_task(request->id, "maps", O_RDONLY);
	case BROKER_ROOT_FOLDER:
		return broker_open_of_task(request->id, "root", O_PATH | O_DIRECTORY);
	case BROKER_AGENT:
		return open_agent(request->id);
	case BROKER_MAPPED_FILE:
		return open_mapped_file(root, request->path);
	case BROKER_CODE_LIST:
		return open_code_list(root, request->path);
	default:
		errno = EINVAL;
		return -1;
	}
}

bool broker_answer(int socket, broker_request_handler *run, const void *data)
{
	struct broker_request request;
	int root;
	ssize_t size = receive_with_descriptor(socket, &request, sizeof(request) - 1, 0, &root);
	if (size < (ssize_t)offsetof(struct broker_request, path))
		return false;
	((char *)&request)[size] = '\0';
	int fd = run(data, &request, root), failure = errno;
	send_with_descriptor(socket, &failure, sizeof(failure), fd);
	descriptor_close(&fd);
	descriptor_close(&root);
	return true;
}

struct kept_recording {
	const Profd__Worker__Job *job;
	const struct collector *collector;
	const struct kernel_events *events;
	struct readers *readers;
	struct probe_holders *holders;
	int socket;
};

static int handle_request(const void *data, const struct broker_request *request, int root)
{
	const struct kept_recording *kept = data;
	const Profd__Worker__Job *job = kept->job;
	/* Any worker holds the like of these for the other CPUs. */
	if (request->kind == BROKER_CPU_RECORDS)
		return perf_rings_open_records(request->id, !job->is_for_owner);
	if (request->kind == BROKER_CPU_TIMER || request->kind == BROKER_ONE_SHOT_TIMER)
		return bpf_collector_open_timer(kept->collector, request->id,
						request->kind == BROKER_ONE_SHOT_TIMER);
	if (request->kind == BROKER_ENGINE_TABLE || request->kind == BROKER_POLL_PROGRAM)
		return bpf_collector_open_for_engines(kept->collector,
						      request->kind == BROKER_ENGINE_TABLE);
	if (request->kind == BROKER_PROBE_FILE) {
		errno = probe_site_take_file(probe_site_by_number(kept->events, request->id), root);
		return -1;
	}
	if (request->kind == BROKER_PROBE_PROCESS) {
		errno = probe_holders_add(kept->holders, job, kept->collector, request->id,
					  kept->socket);
		return -1;
	}
	if (job->is_for_owner && request->kind == BROKER_MEMORY)
		return access_open_memory((struct ucred){ 0, job->owner, job->gid }, request->id);
	if (job->is_for_owner) {
		errno = EPERM;
		return -1;
	}
	if (request->kind == BROKER_ACCOUNT) {
		errno = (int)readers_find_account(request->id);
		return -1;
	}
	if (request->kind == BROKER_READER)
		return readers_start(kept->readers, job, request->id,
				     strtoull(request->path, NULL, 10));
	return request->kind == BROKER_CRASH_REPORTER ? start_reporter(job, request, root)
						      : broker_open(request, root);
}

/* Returns when a request has come, or no reader is left. */
static void watch_readers(const struct kept_recording *kept, uint64_t *check_time)
{
	while (kept->readers->count) {
		if (clock_now() >= *check_time) {
			readers_limit_memory(kept->readers, kept->job->most_reader_bytes);
			*check_time = clock_now() + READERS_CHECK_MS * MILLISECOND;
		}
		if (poll(&(struct pollfd){ kept->socket, POLLIN, 0 }, 1, READERS_CHECK_MS) > 0)
			return;
	}
}

static G_NORETURN void keep(const struct kept_recording *kept)
{
	prctl(PR_SET_NAME, "profd-broker");
	for (int fd = CHANNEL_FD; fd < WORKER_FD_END; fd++)
		if (fd != CRASHES_FD)
			close(fd);
	signal(SIGCHLD, SIG_IGN);
	for (uint64_t check_time = 0; broker_answer(kept->socket, handle_request, kept);)
		watch_readers(kept, &check_time);
	_exit(0);
}

gboolean broker_start(const Profd__Worker__Job *job, const struct collector *collector,
		      const struct kernel_events *events, GError **error)
{
	int pair[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;
	if (pid < 0)
		return refuse_as(UNAVAILABLE, error,
				 "the service cannot start a process: %s.\n"
				 "Try again when it is less busy.",
				 g_strerror(errno));
	close(pair[pid ? 1 : 0]);
	if (!pid)
		keep(&(struct kept_recording){ job, collector, events, &(struct readers){ 0 },
					       &(struct probe_holders){ 0 }, pair[1] });
	broker_connect(pair[0], !job->is_for_owner);
	return TRUE;
}
