/* Hides a stop from the system call that it raced with. */
#include "stacks/arch/stopped_thread.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* The kernel's own: start the call again, unless a handler runs, which then sees EINTR. */
#define ERESTARTNOHAND 514

bool stopped_thread_read(pid_t tid, struct registers *registers)
{
	struct user_regs_struct saved;
	if (ptrace(PTRACE_GETREGS, tid, 0, &saved) != 0)
		return false;
	/* They begin with the layout that the kernel saves on entry. */
	registers_from_kernel(registers, (const struct kernel_registers *)&saved);
	registers->thread_pointer = saved.fs_base;

	/* Most calls restart by themselves; epoll_wait() and a few others give EINTR. close() has
	 * closed its descriptor even so, and must not run twice. */
	long call = (long)saved.orig_rax;
	if (call >= 0 && call != SYS_close && (long)saved.rax == -EINTR)
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax),
		       (long)-ERESTARTNOHAND);
	return true;
}
