/* The note's registers are in ptrace's order. */
#include "stacks/arch/core_thread.h"

#include <errno.h>
#include <string.h>
#include <sys/user.h>

/* The kernel's own results for a call that is to start again. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

struct core_thread core_thread_of(const struct elf_prstatus *status)
{
	struct user_regs_struct saved;
	memcpy(&saved, status->pr_reg, sizeof(saved));
	struct core_thread thread = { .tid = status->pr_pid,
				      .system_call = (int64_t)saved.orig_rax };
	registers_from_kernel(&thread.registers, (const struct kernel_registers *)&saved);
	thread.registers.thread_pointer = saved.fs_base;
	uint64_t failure = -saved.rax;
	thread.was_waiting =
		thread.system_call >= 0 &&
		(failure == EINTR || (failure >= ERESTARTSYS && failure <= ERESTART_RESTARTBLOCK));
	return thread;
}
