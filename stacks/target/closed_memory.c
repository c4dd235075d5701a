/* Keeps each process's descriptor, and bounds the time for which a worker waits for readers. */
#include "stacks/target/closed_memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "stacks/target/broker.h"

/* The longest wait for one answer. */
#define PATIENCE SECOND
/* An account earns one part in so many of the time that passes. */
#define SHARE_OF_TIME 4
/* Longer than a walk takes, so that none goes on to a bolder rule for want of an answer. */
#define PAUSE_AFTER_FAILURE (100 * MILLISECOND)
#define PAUSE_AFTER_REFUSAL SECOND

struct closed_memory {
	/* Its /proc/PID/mem, or its reader's socket; or -1. */
	int descriptor;
	bool is_closed;
	uint32_t account;
	uint64_t engine_address;
	/* Nobody waits for that answer any more, but it comes before any other. */
	bool is_answer_due;
	bool has_failed, has_told_failure;
	uint64_t retry_time;
};

/* For each account, the time at which it will have earned back all its waits. NULL where time is
 * not shared. Like the broker, it belongs to the whole process. */
static GHashTable *debts;
static uint64_t most_debt = PATIENCE;

void closed_memory_share_time(uint64_t credit)
{
	most_debt = credit;
	debts = g_hash_table_new(NULL, NULL);
}

static uint64_t debt_of(uint32_t account, uint64_t now)
{
	uint64_t end =
		debts ? GPOINTER_TO_SIZE(g_hash_table_lookup(debts, GUINT_TO_POINTER(account))) : 0;
	return end > now ? (end - now) / SHARE_OF_TIME : 0;
}

static gboolean is_paid(void *account, void *end, void *now)
{
	return GPOINTER_TO_SIZE(end) < *(uint64_t *)now;
}

static void charge(uint32_t account, uint64_t start)
{
	if (!debts)
		return;
	uint64_t end = start + (debt_of(account, start) + clock_now() - start) * SHARE_OF_TIME;
	if (g_hash_table_insert(debts, GUINT_TO_POINTER(account), GSIZE_TO_POINTER(end)))
		g_hash_table_foreach_remove(debts, is_paid, &start);
}

static struct closed_memory *state_of(struct process *process)
{
	if (!process->closed_memory) {
		process->closed_memory = g_new(struct closed_memory, 1);
		*process->closed_memory = (struct closed_memory){ .descriptor = -1 };
	}
	return process->closed_memory;
}

void closed_memory_leave(struct process *process)
{
	if (process->closed_memory)
		descriptor_close(&process->closed_memory->descriptor);
}

/* The pid may be another process's by now. A known start is never before the true one. */
static bool is_still_there(const struct process *process)
{
	struct task_status status;
	return !process->has_ended && procfs_status(process->pid, process->pid, &status) &&
	       status.start_time <= process->start_time && procfs_live_thread(process->pid);
}

static bool keep_descriptor(struct process *process, int descriptor)
{
	struct closed_memory *closed = process->closed_memory;
	closed->descriptor = descriptor;
	if (closed->descriptor >= 0 && is_still_there(process))
		return true;
	descriptor_close(&closed->descriptor);
	closed->retry_time = clock_now() + PAUSE_AFTER_REFUSAL;
	return false;
}

size_t closed_memory_read(struct process *process, uint64_t address, void *to, size_t size)
{
	if (!broker_exists())
		return 0;
	struct closed_memory *closed = state_of(process);
	closed->is_closed = true;
	if (broker_is_connected() ||
	    (closed->descriptor < 0 &&
	     (clock_now() < closed->retry_time ||
	      !keep_descriptor(process, broker_open_by_id(BROKER_MEMORY, process->pid))))) {
		errno = EPERM;
		return 0;
	}
	ssize_t done = pread(closed->descriptor, to, size, (off_t)address);
	if (done <= 0)
		errno = done ? EFAULT : ESRCH;
	return MAX(done, 0);
}

bool closed_memory_needs_reader(struct process *process)
{
	if (!broker_is_connected() || process->memory != &process->live_memory)
		return false;
	if (!process->closed_memory)
		target_memory_read(process->memory, 0, &(char){ 0 }, 1);
	return state_of(process)->is_closed;
}

void closed_memory_set_engine(struct process *process, uint64_t address)
{
	closed_memory_leave(process);
	state_of(process)->engine_address = address;
}

static bool start_reader(struct process *process)
{
	struct closed_memory *closed = process->closed_memory;
	closed->is_answer_due = false;
	return keep_descriptor(process, broker_start_reader(process->pid, closed->engine_address));
}

/* An answer is never empty, so 0 means that the reader is gone. */
static ssize_t receive(struct closed_memory *closed, void *answer, size_t room, uint64_t deadline)
{
	for (uint64_t now; (now = clock_now()) < deadline;) {
		struct timespec left = clock_timespec(deadline - now);
		if (ppoll(&(struct pollfd){ closed->descriptor, POLLIN, 0 }, 1, &left, NULL) >= 0)
			break;
	}
	ssize_t size = recv(closed->descriptor, answer, room, MSG_DONTWAIT | MSG_TRUNC);
	closed->is_answer_due = size < 0 && errno == EAGAIN;
	if (size > 0 && (size_t)size <= room)
		return size;
	if (size <= 0 && !closed->is_answer_due)
		descriptor_close(&closed->descriptor);
	return -1;
}

static ssize_t exchange(struct process *process, const struct msghdr *question, void *answer,
			size_t room)
{
	struct closed_memory *closed = process->closed_memory;
	uint64_t start = clock_now();
	if (closed->descriptor < 0 && debts)
		closed->account = broker_find_account(process->pid);
	uint64_t debt = debt_of(closed->account, start);
	if (debt >= most_debt)
		return -1;
	ssize_t size = -1;
	if ((closed->descriptor >= 0 || start_reader(process)) &&
	    sendmsg(closed->descriptor, question, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
		size = receive(closed, answer, room, clock_now() + MIN(most_debt - debt, PATIENCE));
	else
		descriptor_close(&closed->descriptor);
	charge(closed->account, start);
	return size;
}

ssize_t closed_memory_ask(struct process *process, enum reader_topic topic, const void *question,
			  size_t size, struct memory_range more, void *answer, size_t room)
{
	struct closed_memory *closed = state_of(process);
	if (process->has_ended || clock_now() < closed->retry_time)
		return -1;
	struct iovec parts[] = { { &(uint64_t){ topic }, sizeof(uint64_t) },
				 { (void *)question, size },
				 { (void *)more.bytes, more.size } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts) };
	if (closed->is_answer_due && closed->descriptor >= 0)
		receive(closed, NULL, 0, 0);
	bool had_reader = closed->descriptor >= 0;
	ssize_t done = had_reader && closed->is_answer_due
			       ? -1
			       : exchange(process, &message, answer, room);
	/* A reader that is not asked for a while ends. */
	if (done < 0 && had_reader && closed->descriptor < 0)
		done = exchange(process, &message, answer, room);
	if (done >= 0)
		return done;
	uint64_t pause = closed->descriptor < 0 ? PAUSE_AFTER_REFUSAL : PAUSE_AFTER_FAILURE;
	closed->retry_time = clock_now() + pause;
	closed->has_failed = closed->has_failed || is_still_there(process);
	return -1;
}

void closed_memory_tell_of_failure(struct process *process, struct notes *notes)
{
	struct closed_memory *closed = process->closed_memory;
	if (!closed->has_failed || closed->has_told_failure)
		return;
	closed->has_told_failure = true;
	notes_add(notes,
		  "some stacks of pid %d are truncated or lack names: the service's reader of its "
		  "compiled code was too slow, or could not run.\n"
		  "Attach to it as its user, or as root without the service.",
		  process->pid);
}
