/* The agent's reading of a seccomp filter agrees with the kernel's, on random filters. */
#include <errno.h>
#include <glib.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/core/seccomp.h"
#include "tests/unit/suite.h"

#define FILTERS 300
#define CALLS 8
#define BODY_LENGTH 24
#define SCRATCH_WORDS 2
#define REFUSE (SECCOMP_RET_ERRNO | EDOM)

#define PICK(random, values) ((values)[g_rand_int_range(random, 0, G_N_ELEMENTS(values))])

static struct sock_filter random_step(GRand *random, unsigned steps_left)
{
	static const uint16_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR,
					       BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH };
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	uint32_t k = g_rand_int_range(random, 1, 8),
		 source = g_rand_boolean(random) ? BPF_X : BPF_K;
	uint32_t argument =
		offsetof(struct seccomp_data, args) + 4 * g_rand_int_range(random, 0, 12);
	uint8_t near = g_rand_int_range(random, 0, MIN((int)steps_left, 3));
	const struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
		BPF_STMT((source ? BPF_LDX : BPF_LD) | BPF_W | BPF_LEN, 0),
		BPF_STMT((source ? BPF_LDX : BPF_LD) | BPF_IMM, k),
		BPF_STMT((source ? BPF_LDX : BPF_LD) | BPF_MEM, k % SCRATCH_WORDS),
		BPF_STMT(source ? BPF_STX : BPF_ST, k % SCRATCH_WORDS),
		BPF_STMT(BPF_MISC | (source ? BPF_TAX : BPF_TXA), 0),
		BPF_STMT(BPF_ALU | PICK(random, operations) | source, k),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, k),
		BPF_STMT(BPF_ALU | BPF_NEG, 0),
		BPF_STMT(BPF_JMP | BPF_JA, near),
		BPF_JUMP(BPF_JMP | PICK(random, tests) | source, k, near, 0),
	};
	return PICK(random, steps);
}

/* It judges getppid() alone, by the lowest bit of what it has computed. */
static unsigned write_filter(GRand *random, struct sock_filter *code)
{
	unsigned length = 0;
	code[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
	code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	for (unsigned word = 0; word < SCRATCH_WORDS; word++)
		code[length++] = (struct sock_filter)BPF_STMT(BPF_ST, word);
	for (unsigned left = BODY_LENGTH; left; left--)
		code[length++] = random_step(random, left);
	code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 1);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, REFUSE);
	return length;
}

/* A bit for each call that the kernel lets through. */
static unsigned ask_kernel(const struct sock_fprog *filter, long calls[CALLS][6])
{
	pid_t pid = fork();
	if (pid == 0) {
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) < 0)
			abort();
		unsigned allowed = 0;
		for (unsigned i = 0; i < CALLS; i++) {
			const long *a = calls[i];
			allowed |= (syscall(SYS_getppid, a[0], a[1], a[2], a[3], a[4], a[5]) >= 0)
				   << i;
		}
		_exit((int)allowed);
	}
	int status;
	ck_assert(waitpid(pid, &status, 0) == pid && WIFEXITED(status));
	return WEXITSTATUS(status);
}

START_TEST(random_filters_get_the_kernels_answers)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(13);
	unsigned mixed = 0;
	for (int round = 0; round < FILTERS; round++) {
		struct sock_filter code[BODY_LENGTH + 16];
		struct sock_fprog filter = { write_filter(random, code), code };
		long calls[CALLS][6];
		unsigned allowed = 0;
		for (unsigned i = 0; i < CALLS; i++) {
			for (unsigned j = 0; j < 6; j++)
				calls[i][j] = (long)g_rand_int_range(random, 0, 8) << 32 |
					      g_rand_int_range(random, 0, 8);
			allowed |= seccomp_allows(code, filter.len, SYS_getppid, calls[i]) << i;
		}
		ck_assert_uint_eq(allowed, ask_kernel(&filter, calls));
		bool is_all = allowed == (1 << CALLS) - 1;
		ck_assert(is_all || !seccomp_allows(code, filter.len, SYS_getppid, NULL));
		ck_assert(seccomp_allows(code, filter.len, SYS_getpid, NULL));
		mixed += allowed && !is_all;
	}
	ck_assert_uint_gt(mixed, FILTERS / 20);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, random_filters_get_the_kernels_answers);
}
