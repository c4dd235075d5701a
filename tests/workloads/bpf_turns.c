/* bpf_turns SECONDS TURNS: loads two BPF programs in turn, and runs each for that much CPU time.
 * `first` runs under run_first(), and `second` under run_second(). Each is unloaded before the next
 * is loaded, so the kernel uses their addresses again. Fails unless it has. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEPS 2000
#define MOST_TURNS 64

static double cpu_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int load(const char *name)
{
	static struct bpf_insn code[STEPS];
	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV, .imm = 1 };
	for (int i = 1; i < STEPS - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL, .imm = 1000003 };
	code[STEPS - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	union bpf_attr request = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				   .insns = (uintptr_t)code,
				   .insn_cnt = STEPS,
				   .license = (uintptr_t) "MIT" };
	snprintf(request.prog_name, sizeof(request.prog_name), "%s", name);
	int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
	if (program < 0)
		exit(2);
	return program;
}

static uint64_t address_of(int program)
{
	uint64_t address = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address };
	union bpf_attr request = { .info = { program, sizeof(info), (uintptr_t)&info } };
	syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request));
	return address;
}

static inline __attribute__((always_inline)) uint64_t run(const char *name, double seconds)
{
	int program = load(name);
	char packet[64] = { 0 };
	for (double end = cpu_time() + seconds; cpu_time() < end;) {
		union bpf_attr request = { .test = { .prog_fd = program,
						     .data_in = (uintptr_t)packet,
						     .data_size_in = sizeof(packet),
						     .repeat = 1000 } };
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)))
			exit(3);
	}
	uint64_t address = address_of(program);
	close(program);
	/* The memory is freed after a grace period. */
	usleep(30000);
	return address;
}

__attribute__((noinline)) static uint64_t run_first(double seconds)
{
	return run("first", seconds);
}

__attribute__((noinline)) static uint64_t run_second(double seconds)
{
	return run("second", seconds);
}

int main(int argc, char **argv)
{
	double seconds = strtod(argv[1], NULL);
	long turns = strtol(argv[2], NULL, 10);
	uint64_t addresses[MOST_TURNS];
	int shared = 0;
	/* The kernel may go back and forth between two places, so the order changes. */
	for (int i = 0; i < MOST_TURNS && (i < turns || !shared); i++) {
		addresses[i] = i % 3 ? run_first(seconds) : run_second(seconds);
		for (int j = 0; j < i; j++)
			shared += !(i % 3) != !(j % 3) &&
				  addresses[i] - addresses[j] + STEPS < 2 * STEPS;
	}
	return !shared;
}
