/* Makes the agent's system calls, each after asking the program's sandbox. */
#include "agent/core/system.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/arch/system.h"
#include "agent/core/agent.h"
#include "agent/core/sandbox.h"

/* A call that takes longer has entered the kernel, and sleeps there. */
#define LONGEST_SETTLING (NANOSECONDS_PER_SECOND / 50)
#define LINE_ROOM 128

static _Atomic int calls_under_way;

long profd_system_call(long number, const long arguments[6])
{
	/* Pairs with system_settle(): a new filter is seen here, or this call is seen there. */
	atomic_fetch_add(&calls_under_way, 1);
	long result =
		sandbox_allows(number, arguments) ? system_enter_kernel(number, arguments) : -EPERM;
	atomic_fetch_sub(&calls_under_way, 1);
	return result;
}

void system_settle(void)
{
	if (atomic_load(&calls_under_way) <= 0)
		return;
	uint64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + LONGEST_SETTLING;
	while (atomic_load(&calls_under_way) > 0 && clock_nanoseconds(CLOCK_MONOTONIC) < deadline)
		continue;
}

void system_follow_fork(void)
{
	atomic_store(&calls_under_way, 0);
}

bool system_read_lines(const char *path, line_handler *handler, void *data)
{
	long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	char block[512] = "", line[LINE_ROOM];
	size_t length = 0;
	for (long size; (size = system_call(SYS_read, fd, block, sizeof(block))) > 0;) {
		for (const char *byte = block; byte < block + size; byte++) {
			if (*byte == '\n') {
				line[length] = '\0';
				handler(data, line);
				length = 0;
			} else if (length < sizeof(line) - 1) {
				line[length++] = *byte;
			}
		}
	}
	system_call(SYS_close, fd);
	return true;
}

struct signal_guard profd_signal_guard_enter(void)
{
	/* The kernel kills a thread that causes one of these while it is blocked. */
	const uint64_t blocked = ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS) |
				   signal_bit(SIGTRAP));
	struct signal_guard guard = { 0 };
	const long restoring[6] = { SIG_SETMASK, (long)&guard.mask, 0, KERNEL_SIGSET_SIZE };
	guard.is_on = sandbox_allows(SYS_rt_sigprocmask, restoring) &&
		      system_call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &guard.mask,
				  KERNEL_SIGSET_SIZE) == 0;
	return guard;
}

void profd_signal_guard_leave(struct signal_guard guard)
{
	if (guard.is_on)
		system_call(SYS_rt_sigprocmask, SIG_SETMASK, &guard.mask, NULL, KERNEL_SIGSET_SIZE);
}
