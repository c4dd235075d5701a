/* Preloaded: the uptime is as after a suspend of as many seconds as the link /tmp/slept names. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int (*read_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void find_clock(void)
{
	read_clock = dlsym(RTLD_NEXT, "clock_gettime");
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	int saved = errno;
	char seconds[32] = "";
	if (clock_id == CLOCK_BOOTTIME && readlink("/tmp/slept", seconds, sizeof(seconds) - 1) < 0)
		errno = saved;
	int result = read_clock ? read_clock(clock_id, tp)
				: (int)syscall(SYS_clock_gettime, clock_id, tp);
	if (result == 0)
		tp->tv_sec += atoi(seconds);
	return result;
}
