/* Takes the lock first and the crash second, so the agent never sees a taker without the lock. */
#include "collectors/agent/crash_offer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/agent/finder.h"

void crash_offer_ask(struct listening *listening)
{
	struct stat own = { 0 };
	stat("/proc/self/ns/pid", &own);
	listening->settings.flags |= ABI_CRASH_REPORTS;
	listening->settings.pid = getpid();
	listening->settings.pid_namespace = own.st_ino;
}

bool crash_offer_is_made(const struct listener *listener)
{
	const struct abi_crash *crash = &listener->memory.control->crash;
	return atomic_load(&crash->phase) == ABI_CRASH_PENDING &&
	       crash->listener == listener->memory.listener;
}

int crash_offer_take(struct listener *listener)
{
	struct flock lock = {
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = ABI_CRASH_LOCK, .l_len = 1
	};
	int fd = finder_reopen(listener->fd);
	if (fd < 0)
		return -1;
	/* Pairs with offer() in the agent. */
	if (fcntl(fd, F_OFD_SETLK, &lock) == 0 &&
	    atomic_compare_exchange_strong(&listener->memory.control->crash.phase,
					   &(uint32_t){ ABI_CRASH_PENDING }, ABI_CRASH_TAKEN))
		return fd;
	close(fd);
	return -1;
}

bool crash_offer_is_possible(const struct listener *listener)
{
	return atomic_load(&listener->memory.control->crash.is_armed);
}
