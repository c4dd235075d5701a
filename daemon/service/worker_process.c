/* Spawns `profd worker` in a process group of its own, which its broker shares. */
#include "daemon/service/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "daemon/control/wire.h"
#include "daemon/snapshot/signal_names.h"
#include "proto/stream_format.h"
#include "stacks/target/procfs.h"

#define LARGEST_REPORT (STREAM_MAX_PACKET_SIZE + 16)
#define READS_AT_ONCE 64

static void end(struct worker *worker)
{
	int status = worker->status;
	g_autofree char *signal = WIFSIGNALED(status) ? signal_name(WTERMSIG(status)) : NULL;
	if (!worker->failure && signal)
		g_set_error(&worker->failure, REFUSAL, REASON(FAILED),
			    "the service's worker was ended by %s.\n"
			    "See `journalctl -u profd`, and report it if it happens again.",
			    signal);
	else if (!worker->failure && status)
		g_set_error(
			&worker->failure, REFUSAL, REASON(FAILED),
			"the service's worker exited with status %d.\nSee `journalctl -u profd`.",
			WEXITSTATUS(status));
	g_queue_remove(&worker->set->all, worker);
	if (worker->watcher.ended) {
		worker->set->crashes += WIFSIGNALED(status);
		worker->watcher.ended(worker->watcher.data, worker);
	}
	close(worker->job);
	g_clear_error(&worker->failure);
	g_free(worker->bytes);
	g_free(worker);
}

static void hand_on_report(struct worker *worker)
{
	const struct report report = worker->report;
	g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&worker->bytes), report.size);
	worker->received = 0;
	worker->report_time = clock_now();
	if (report.kind == REPORT_FAILED && !worker->failure)
		g_set_error(&worker->failure, REFUSAL, (int)MIN(report.number, REASON(UNAVAILABLE)),
			    "%.*s", (int)report.size, (const char *)g_bytes_get_data(bytes, NULL));
	else if (worker->watcher.reported)
		worker->watcher.reported(worker->watcher.data, worker, &report, bytes);
}

/* As recv(). */
static ssize_t receive(struct worker *worker)
{
	const size_t head = sizeof(worker->report);
	size_t done = worker->received;
	ssize_t got = done < head ? recv(worker->channel, (char *)&worker->report + done,
					 head - done, MSG_DONTWAIT)
				  : recv(worker->channel, worker->bytes + done - head,
					 head + worker->report.size - done, MSG_DONTWAIT);
	if (got <= 0)
		return got;
	worker->received += got;
	if (worker->received == head) {
		if (worker->report.size > LARGEST_REPORT) {
			worker_kill(worker, SIGKILL, "sent nonsense");
			return 0;
		}
		worker->bytes = g_malloc(worker->report.size + 1);
	}
	if (worker->received >= head && worker->received == head + worker->report.size)
		hand_on_report(worker);
	return got;
}

static gboolean on_readable(int channel, GIOCondition condition, void *data)
{
	struct worker *worker = data;
	ssize_t got = 1;
	for (int i = 0; i < READS_AT_ONCE && got > 0 && !worker->is_held; i++)
		got = receive(worker);
	if (got > 0 || (got < 0 && errno == EAGAIN))
		return G_SOURCE_CONTINUE;
	g_clear_handle_id(&worker->watch, g_source_remove);
	descriptor_close(&worker->channel);
	if (worker->has_exited)
		end(worker);
	return G_SOURCE_REMOVE;
}

void worker_hold(struct worker *worker, bool is_held)
{
	worker->is_held = is_held;
	worker->report_time = clock_now();
	g_clear_handle_id(&worker->watch, g_source_remove);
	if (!is_held && worker->channel >= 0)
		worker->watch =
			g_unix_fd_add(worker->channel, G_IO_IN | G_IO_HUP, on_readable, worker);
}

static int store_job(const Profd__Worker__Job *job)
{
	g_autofree uint8_t *bytes = g_malloc(profd__worker__job__get_packed_size(job) + 1);
	size_t size = profd__worker__job__pack(job, bytes);
	int fd = memfd_create("profd-job", MFD_CLOEXEC);
	if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

/* Returns an error number. */
static int spawn(int channel, int job, struct worker_descriptors more, pid_t *pid)
{
	const int given[] = { channel,	    job,	 more.history,
			      more.crashes, more.socket, more.introductions };
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
	/* Copies above all the slots, so that no move covers a descriptor that is yet to move. */
	int copies[WORKER_FD_END];
	for (int slot = CHANNEL_FD; slot < WORKER_FD_END; slot++) {
		int fd = given[slot - CHANNEL_FD];
		copies[slot] = fd > 0 ? fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END) : -1;
		posix_spawn_file_actions_adddup2(&actions, MAX(copies[slot], STDIN_FILENO), slot);
	}
	posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_FD_END);

	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	char *environment[] = { "PATH=/usr/local/bin:/usr/bin:/bin",
				g_getenv("PROFD_DEBUG_BPF") ? "PROFD_DEBUG_BPF=1" : NULL, NULL };
	int failure = posix_spawn(pid, "/proc/self/exe", &actions, &attributes,
				  (char *[]){ "profd", "worker", NULL }, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	for (int slot = CHANNEL_FD; slot < WORKER_FD_END; slot++)
		descriptor_close(&copies[slot]);
	return failure;
}

struct worker *worker_start(struct workers *set, Profd__Worker__Job *job,
			    const struct peer *account, struct worker_descriptors descriptors,
			    struct worker_watcher watcher, GError **error)
{
	job->most_copied_bytes = set->most_copied_bytes;
	job->most_reader_bytes = set->most_reader_bytes;
	job->uid = account->credentials.uid;
	job->gid = account->credentials.gid;
	job->n_groups = account->group_count;
	job->groups = (uint32_t *)account->groups;
	int channel[2] = { -1, -1 }, job_fd = store_job(job);
	pid_t pid = 0;
	int failure = job_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0
			      ? errno
			      : spawn(channel[1], job_fd, descriptors, &pid);
	close(channel[1]);
	if (failure) {
		close(channel[0]);
		close(job_fd);
		g_set_error(
			error, REFUSAL, REASON(UNAVAILABLE),
			"the service cannot start a worker: %s.\nTry again when it is less busy.",
			g_strerror(failure));
		return NULL;
	}
	struct worker *worker = g_new(struct worker, 1);
	*worker = (struct worker){ .set = set,
				   .watcher = watcher,
				   .pid = pid,
				   .start_time = clock_now(),
				   .channel = channel[0],
				   .job = job_fd };
	g_queue_push_tail(&set->all, worker);
	worker_hold(worker, false);
	return worker;
}

int worker_start_alone(const Profd__Worker__Job *job, struct worker_descriptors descriptors,
		       pid_t *pid)
{
	auto_close int job_fd = store_job(job);
	return job_fd < 0 ? errno : spawn(0, job_fd, descriptors, pid);
}

void worker_order(struct worker *worker, enum order order)
{
	if (worker->channel >= 0)
		send(worker->channel, &(uint8_t){ order }, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void worker_kill(struct worker *worker, int signal, const char *why)
{
	if (!worker->failure)
		g_set_error(&worker->failure, REFUSAL, REASON(FAILED), "the service's worker %s",
			    why);
	if (!worker->has_exited)
		kill(worker->pid, signal);
}

void worker_abandon(struct worker *worker)
{
	worker->watcher = (struct worker_watcher){ 0 };
	worker_hold(worker, false);
	worker_kill(worker, SIGKILL, "was not needed");
}

uint64_t worker_private_bytes(const struct worker *worker)
{
	int64_t kibibytes =
		worker->has_exited ? 0 : procfs_status_number(worker->pid, "RssAnon", 10);
	return (uint64_t)MAX(kibibytes, 0) << 10;
}

/* The first signal lets it say which file it was parsing. */
static void put_down(struct worker *worker, const char *why)
{
	worker_kill(worker, worker->failure ? SIGKILL : SIGABRT, why);
}

void worker_limit_silence(struct worker *worker, uint64_t longest)
{
	if (!worker->is_held && clock_now() - worker->report_time > longest)
		put_down(worker, "stopped answering.\nSee whether a target's file system hangs.");
}

void workers_limit_memory(struct workers *set, uint64_t most)
{
	for (const GList *link = set->all.head; link; link = link->next) {
		struct worker *worker = link->data;
		if (!worker->is_held && worker_private_bytes(worker) > most)
			put_down(worker,
				 "took more memory than a recording may.\n"
				 "Raise memory-per-recording in profd.conf, or record with sudo.");
	}
}

bool worker_blames(const struct worker *worker, struct file_identity *file)
{
	struct stat status;
	return fstat(worker->job, &status) == 0 && status.st_size == sizeof(*file) &&
	       pread(worker->job, file, sizeof(*file), 0) == sizeof(*file) && file->inode;
}

static struct worker *find_living(const struct workers *set, pid_t pid)
{
	for (GList *link = set->all.head; link; link = link->next) {
		struct worker *worker = link->data;
		if (worker->pid == pid && !worker->has_exited)
			return worker;
	}
	return NULL;
}

void workers_reap(struct workers *set)
{
	for (;;) {
		siginfo_t child = { 0 };
		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || !child.si_pid)
			return;
		struct worker *worker = find_living(set, child.si_pid);
		/* While it is a zombie, its number is no other group's. */
		if (worker)
			kill(-worker->pid, SIGKILL);
		waitpid(child.si_pid, worker ? &worker->status : NULL, 0);
		if (!worker)
			continue;
		worker->has_exited = true;
		if (worker->channel < 0)
			end(worker);
	}
}
