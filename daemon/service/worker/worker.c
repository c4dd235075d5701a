/* What all jobs share: the job itself, the channel, and the loss of rights. */
#include "daemon/service/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text/values.h"
#include "collectors/bpf/bpf_collector.h"
#include "daemon/control/wire.h"
#include "daemon/service/worker/broker_process.h"
#include "stacks/symbols/kernel_printer.h"
#include "stacks/target/closed_memory.h"
#include "stacks/target/image/copy_budget.h"
#include "stacks/target/image/file_view.h"

/* When memory runs out, the kernel is to end a worker and not the supervisor; and a reader before
 * any other worker. */
#define WORKERS_OOM_SCORE "500"
#define READERS_OOM_SCORE "1000"
#define CLIENT_PATIENCE_MS 600000
/* On a saturated host each answer waits milliseconds for a CPU, and a new process needs hundreds.
 */
#define READERS_CREDIT (4 * SECOND)

bool worker_report(enum report_kind kind, uint64_t number, const void *data, size_t size)
{
	struct report report = { kind, (uint32_t)size, number };
	struct iovec parts[] = { { &report, sizeof(report) }, { (void *)data, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts) };
	while (parts[0].iov_len + parts[1].iov_len) {
		ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(CHANNEL_FD, &message, MSG_NOSIGNAL));
		if (sent < 0)
			return false;
		for (size_t i = 0; i < G_N_ELEMENTS(parts) && sent; i++) {
			size_t done = MIN((size_t)sent, parts[i].iov_len);
			parts[i] = (struct iovec){ (char *)parts[i].iov_base + done,
						   parts[i].iov_len - done };
			sent -= (ssize_t)done;
		}
	}
	return true;
}

int worker_take_order(int timeout_ms)
{
	if (poll(&(struct pollfd){ CHANNEL_FD, POLLIN, 0 }, 1, timeout_ms) <= 0)
		return -1;
	uint8_t order;
	return read(CHANNEL_FD, &order, 1) == 1 ? order : ORDER_STOP;
}

bool worker_has(enum worker_descriptor descriptor)
{
	struct stat status;
	return fstat((int)descriptor, &status) == 0 && !S_ISCHR(status.st_mode);
}

void worker_send(const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t sent = send(SOCKET_FD, (const char *)data + done, size - done,
				    MSG_NOSIGNAL | MSG_DONTWAIT);
		if (sent > 0)
			done += (size_t)sent;
		else if (errno != EAGAIN || poll(&(struct pollfd){ SOCKET_FD, POLLOUT, 0 }, 1,
						 CLIENT_PATIENCE_MS) == 0)
			_exit(0);
	}
}

void worker_send_reply(GBytes *reply)
{
	worker_send(g_bytes_get_data(reply, NULL), g_bytes_get_size(reply));
	g_bytes_unref(reply);
}

static void prefer_to_be_killed(const char *value)
{
	int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (score < 0)
		return;
	ssize_t ignored G_GNUC_UNUSED = write(score, value, strlen(value));
	close(score);
}

gboolean worker_give_up_rights(const Profd__Worker__Job *job, GError **error)
{
	bool is_reader = job->kind_case == PROFD__WORKER__JOB__KIND_READER;
	prefer_to_be_killed(is_reader ? READERS_OOM_SCORE : WORKERS_OOM_SCORE);
	struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
	bool is_user = geteuid() != 0 || (setgroups(job->n_groups, job->groups) == 0 &&
					  setresgid(job->gid, job->gid, job->gid) == 0 &&
					  setresuid(job->uid, job->uid, job->uid) == 0);
	if (is_user && prctl(PR_SET_DUMPABLE, 0) == 0 && syscall(SYS_capset, &self, none) == 0 &&
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		return TRUE;
	return refuse_as(UNAVAILABLE, error,
			 "the service's worker cannot give up its rights: %s.\n"
			 "Grant the service CAP_SETUID and CAP_SETGID.",
			 g_strerror(errno));
}

/* Only bpf can filter by owner or tell origins, and ptrace would need its rights to the end. */
struct collector *worker_open_collector(const Profd__Worker__Job *job,
					const struct sampling_options *sampling,
					struct naming_options *naming, GError **error)
{
	bool needs_bpf = geteuid() == 0 || sampling->tells_origins;
	const char *danger = bpf_collector_type.danger ? bpf_collector_type.danger() : NULL;
	if (needs_bpf && danger && (sampling->mode != SAMPLE_NOTHING || sampling->kernel_events)) {
		g_set_error_literal(error, REFUSAL, REASON(UNAVAILABLE), danger);
		return NULL;
	}
	g_autofree char *passed_over = NULL;
	g_autoptr(collector) collector = collector_open(needs_bpf ? &bpf_collector_type : NULL,
							sampling, &passed_over, error);
	if (!collector || !broker_start(job, collector, sampling->kernel_events, error))
		return NULL;
	if (!job->is_for_owner)
		naming->kernel_printer = kernel_printer_open();
	if (collector->type->give_up_control)
		collector->type->give_up_control(collector);
	return worker_give_up_rights(job, error) ? g_steal_pointer(&collector) : NULL;
}

static Profd__Worker__Job *read_job(void)
{
	struct stat status;
	if (fcntl(JOB_FD, F_GET_SEALS) < 0 || fstat(JOB_FD, &status) != 0)
		return NULL;
	size_t size = (size_t)status.st_size;
	g_autofree uint8_t *bytes = g_malloc(size + 1);
	if (!file_read_exactly(JOB_FD, bytes, size, 0) || ftruncate(JOB_FD, 0) != 0)
		return NULL;
	return profd__worker__job__unpack(NULL, size, bytes);
}

gboolean worker_run(GError **error)
{
	Profd__Worker__Job *job = read_job();
	if (!job)
		return usage_fail(error, "only the service starts workers.\nRun `profd daemon`.");
	prctl(PR_SET_NAME, "profd-worker");
	umask(027);
	for (int fd = CHANNEL_FD; fd < WORKER_FD_END; fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);

	g_autoptr(GError) failure = NULL;
	bool sees_many_users = !job->is_for_owner &&
			       job->kind_case == PROFD__WORKER__JOB__KIND_START &&
			       !job->start->n_pids;
	copy_budget_limit(job->most_copied_bytes, sees_many_users);
	if (sees_many_users)
		closed_memory_share_time(READERS_CREDIT);
	if (job->kind_case == PROFD__WORKER__JOB__KIND_START)
		recording_job_run(job, &failure);
	else if (job->kind_case == PROFD__WORKER__JOB__KIND_QUERY)
		query_job_run(job, &failure);
	else if (job->kind_case == PROFD__WORKER__JOB__KIND_DUMP)
		dump_job_run(job, &failure);
	else if (job->kind_case == PROFD__WORKER__JOB__KIND_CRASH)
		crash_job_run(job, &failure);
	else if (job->kind_case == PROFD__WORKER__JOB__KIND_READER)
		reader_job_run(job);
	else
		http_job_run(job, &failure);
	if (failure)
		worker_report(REPORT_FAILED,
			      failure->domain == REFUSAL ? failure->code : REASON(UNAVAILABLE),
			      failure->message, strlen(failure->message));
	message_free(job);
	return TRUE;
}
