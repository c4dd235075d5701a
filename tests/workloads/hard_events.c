/* Kernel events whose stacks, sizes or rhythm are hard for a sampler. Usage: MODE [ARGUMENT] */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define MEBIBYTE (1 << 20)

static char data[4 * MEBIBYTE];

static void check(int is_right)
{
	if (!is_right)
		abort();
}

FRAME static void write_small(int file)
{
	check(write(file, data, 1) == 1);
}

FRAME static void write_large(int file, ssize_t size)
{
	check(write(file, data, size) == size);
}

FRAME static void wait_briefly(void)
{
	check(poll(NULL, 0, 0) == 0);
}

FRAME static void wait_long(void)
{
	check(poll(NULL, 0, 30) == 0);
}

/* 200 bytes go to one file, and 3 MiB to another that then has the same descriptor. */
FRAME static void write_files(const char *folder)
{
	check(chdir(folder) == 0);
	int file = open("small", O_WRONLY | O_CREAT, 0600);
	for (int i = 0; i < 200; i++)
		write_small(file);
	close(file);
	file = open("large", O_WRONLY | O_CREAT, 0600);
	for (int i = 0; i < 3; i++)
		write_large(file, MEBIBYTE);
	check(write(-1, data, 1) < 0);
}

FRAME static void hide_rare_calls(const char *unused)
{
	int file = open("/dev/null", O_WRONLY);
	for (int i = 1; i <= 200000; i++) {
		write_small(file);
		wait_briefly();
		if (i % 50000 == 0) {
			write_large(file, sizeof(data));
			wait_long();
		}
	}
}

#define IN_STEP(name)                 \
	FRAME static void name(void)  \
	{                             \
		syscall(SYS_getppid); \
	}
IN_STEP(first)
IN_STEP(second)
IN_STEP(third)
IN_STEP(fourth)

FRAME static void call_in_step(const char *unused)
{
	for (int i = 0; i < 100000; i++) {
		first();
		second();
		third();
		fourth();
	}
}

/* Each level's first write faults on a page of the stack itself. */
FRAME static int descend(int depth)
{
	volatile char frame[4096];
	frame[0] = (char)depth;
	return depth ? descend(depth - 1) + frame[0] : 0;
}

FRAME static void *descend_in_thread(void *unused)
{
	descend(40);
	return NULL;
}

FRAME static void descend_in_handler(int number)
{
	descend(40);
}

/* It faults on its own first instruction, and no function ends where it begins. */
FRAME __attribute__((aligned(4096))) static void fetched(void)
{
}

FRAME __attribute__((aligned(4096))) static void fetch_code(void)
{
	for (int i = 0; i < 40; i++) {
		check(madvise((void *)fetched, 4096, MADV_DONTNEED) == 0);
		fetched();
	}
}

FRAME static void fault_in_kernel(void)
{
	int zeros = open("/dev/zero", O_RDONLY);
	char *fresh = mmap(NULL, 40 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(read(zeros, fresh, 40 * 4096) == 40 * 4096);
}

FRAME static void fault(const char *unused)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	pthread_t thread;
	pthread_create(&thread, NULL, descend_in_thread, NULL);
	pthread_join(thread, NULL);
	sigaltstack(&(stack_t){ .ss_sp = data, .ss_size = MEBIBYTE }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = descend_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	fetch_code();
	fault_in_kernel();
}

FRAME static void replace_program(void)
{
	execl("/nowhere", "true", NULL);
	execl("/bin/true", "true", NULL);
	abort();
}

FRAME static void leave(void)
{
	_exit(0);
}

FRAME static void exec_and_exit(const char *unused)
{
	if (!fork())
		replace_program();
	wait(NULL);
	leave();
}

FRAME static void sleep_through_a_stop(void)
{
	check(nanosleep(&(struct timespec){ .tv_nsec = 300000000 }, NULL) == 0);
}

FRAME static void stop_a_sleeper(const char *unused)
{
	pid_t child = fork();
	if (!child) {
		sleep_through_a_stop();
		_exit(0);
	}
	char path[64], state = 0;
	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	while (state != 'S' && state != 'Z') {
		FILE *file = fopen(path, "r");
		check(fscanf(file, "%*d %*s %c", &state) == 1);
		fclose(file);
	}
	kill(child, SIGSTOP);
	waitid(P_PID, child, &(siginfo_t){ 0 }, WSTOPPED | WEXITED | WNOWAIT);
	kill(child, SIGCONT);
	wait(NULL);
}

FRAME static long negate(long value)
{
	return -value;
}

/* The kernel emulates a first push, and runs a copy of most other instructions. */
FRAME static long pushes(long value)
{
	return negate(value) ^ value;
}

FRAME static long computes(long value)
{
	return value * 3;
}

FRAME static void call_probed(long count)
{
	for (long i = 0; i < count; i++)
		computes(pushes(i));
}

/* For a quarter of a second of CPU time. Prints how often. */
FRAME static void hit_probes(const char *unused)
{
	long count = 0;
	for (; clock() < CLOCKS_PER_SEC / 4; count += 1000)
		call_probed(1000);
	printf("%ld hits\n", count);
}

/* Hits the probes 10 times at each line of input. After "fork", a child goes on. */
FRAME static void serve(const char *unused)
{
	for (char line[16];
	     printf("%d\n", getpid()), fflush(stdout), fgets(line, sizeof(line), stdin);) {
		if (strcmp(line, "fork\n"))
			call_probed(10);
		else if (fork() > 0)
			exit(wait(NULL) < 0);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} modes[] = {
		{ "files", write_files }, { "rare", hide_rare_calls }, { "step", call_in_step },
		{ "faults", fault },	  { "exec", exec_and_exit },   { "stop", stop_a_sleeper },
		{ "probes", hit_probes }, { "serve", serve },
	};
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run(argv[2]);
			return 0;
		}
	return 2;
}
