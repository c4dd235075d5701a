/* killer all|first N COMMAND...: runs the command, and at its Nth step kills it with all its
 * descendants, or alone. A step is a system call of any of them that changes another process, or
 * sends a message. Exits with 0 if it has killed, and with 3 if the command had fewer steps.
 * killer hold N COMMAND...: kills nothing, and waits for a cue before its Nth stop of a thread. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define RETURN_IF(value, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_##action)

static void run(char **command)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
		RETURN_IF(SYS_pwrite64, TRACE),
		RETURN_IF(SYS_sendto, TRACE),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args)),
		RETURN_IF(PTRACE_GETREGS, ALLOW),
		RETURN_IF(PTRACE_GETREGSET, ALLOW),
		RETURN_IF(PTRACE_GETSIGMASK, ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_TRACE),
	};
	ptrace(PTRACE_TRACEME, 0, 0, 0);
	raise(SIGSTOP);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	      &(struct sock_fprog){ sizeof(steps) / sizeof(*steps), steps });
	execv(command[0], command);
	_exit(127);
}

static int asks_for_stop(pid_t pid)
{
	struct __ptrace_syscall_info call;
	return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) > 0 &&
	       call.seccomp.nr == SYS_ptrace && call.seccomp.args[0] == PTRACE_INTERRUPT;
}

int main(int argc, char **argv)
{
	int steps_left = atoi(argv[2]), status, result = 1;
	pid_t first = fork();
	if (first == 0)
		run(argv + 3);
	waitpid(first, &status, 0);
	ptrace(PTRACE_SETOPTIONS, first, 0,
	       PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE |
		       PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
	ptrace(PTRACE_CONT, first, 0, 0);
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		if (pid == first && status == 0)
			result = 3;
		int is_step = status >> 16 == PTRACE_EVENT_SECCOMP;
		if (strcmp(argv[1], "hold") == 0) {
			if (is_step && asks_for_stop(pid) && --steps_left == 0)
				await_cue("held");
		} else if (is_step && --steps_left == 0) {
			if (strcmp(argv[1], "all") == 0)
				return 0;
			kill(first, SIGKILL);
		}
		int is_ours = status >> 16 || WSTOPSIG(status) == SIGSTOP;
		if (WIFSTOPPED(status))
			ptrace(PTRACE_CONT, pid, 0, is_ours ? 0 : WSTOPSIG(status));
	}
	return steps_left <= 0 ? 0 : result;
}
