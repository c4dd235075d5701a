/* Waits whose registers mislead, each in a thread that is named for it. Build it without PIE, so
 * that its data lies below 4 GiB. */
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DAY 86400

int word;
static int never;
static struct timespec day = { .tv_sec = DAY };

static void *in_futex(void *operation)
{
	struct timespec end = { .tv_sec = time(NULL) + DAY };
	syscall(SYS_futex, &word, operation, 0, &end, NULL, FUTEX_BITSET_MATCH_ANY);
	return NULL;
}

/* With 9 descriptors its second argument is FUTEX_WAIT_BITSET. */
static void *in_poll(void *count)
{
	struct pollfd all[FUTEX_WAIT_BITSET];
	for (int i = 0; i < FUTEX_WAIT_BITSET; i++)
		all[i] = (struct pollfd){ never, POLLIN, 0 };
	syscall(SYS_poll, all, count, DAY * 1000, &day);
	return NULL;
}

/* Its second argument is FUTEX_WAIT. */
static void *in_nanosleep(void *unused)
{
	syscall(SYS_nanosleep, &day, NULL, 0, &day);
	return NULL;
}

static void *in_clock_nanosleep(void *unused)
{
	syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &day, NULL);
	return NULL;
}

static void *in_read(void *unused)
{
	eventfd_read(never, &(eventfd_t){ 0 });
	return NULL;
}

/* It has the number of the 64-bit poll(), which would here be one of 5 descriptors. */
static void *in_32_bit_waitpid(void *unused)
{
	if (!fork()) {
		getchar();
		_exit(0);
	}
	long number = SYS_poll;
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(-1), "c"(0), "d"(0), "S"(5) : "memory");
	return NULL;
}

static void start(const char *name, void *(*run)(void *), long data, pthread_attr_t *attributes)
{
	pthread_t thread;
	pthread_create(&thread, attributes, run, (void *)data);
	pthread_setname_np(thread, name);
}

int main(void)
{
	never = eventfd(0, 0);
	start("futex", in_futex, FUTEX_WAIT_PRIVATE, NULL);
	start("shared futex", in_futex, FUTEX_WAIT_BITSET, NULL);
	start("poll", in_poll, 1, NULL);
	start("wide poll", in_poll, FUTEX_WAIT_BITSET, NULL);
	start("sleep", in_nanosleep, 0, NULL);
	start("clock sleep", in_clock_nanosleep, 0, NULL);
	start("32-bit", in_32_bit_waitpid, 0, NULL);
	static _Alignas(4096) char stack[1 << 17];
	pthread_attr_t low;
	pthread_attr_init(&low);
	pthread_attr_setstack(&low, stack, sizeof(stack));
	start("low stack", in_read, 0, &low);
	puts("ready");
	fflush(stdout);
	pause();
}
