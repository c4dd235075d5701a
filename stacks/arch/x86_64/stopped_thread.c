/* Both come in ptrace's order. A stop is hidden from the system call that it raced with. */
#include "stacks/arch/stopped_thread.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/restart.h"

/* In its struct pthread, behind a header of 704 bytes and a link. */
const uint32_t glibc_thread_id_offset = 0x2d0;

/* They begin with the layout that the kernel saves on entry. */
static void registers_from_ptrace(struct registers *registers, const struct user_regs_struct *saved)
{
	registers_from_kernel(registers, (const struct kernel_registers *)saved);
	registers->thread_pointer = saved->fs_base;
}

void stopped_thread_set_result(pid_t tid, long result)
{
	ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), result);
}

bool stopped_thread_read(pid_t tid, struct registers *registers)
{
	struct user_regs_struct saved;
	if (ptrace(PTRACE_GETREGS, tid, 0, &saved) != 0)
		return false;
	registers_from_ptrace(registers, &saved);

	/* Most calls restart by themselves; epoll_wait() and a few others give EINTR. close() has
	 * closed its descriptor even so, and must not run twice. */
	long call = (long)saved.orig_rax;
	if (call >= 0 && call != SYS_close && (long)saved.rax == -EINTR)
		stopped_thread_set_result(tid, -ERESTARTNOHAND);
	return true;
}

struct core_thread core_thread_of(const struct elf_prstatus *status)
{
	struct user_regs_struct saved;
	memcpy(&saved, status->pr_reg, sizeof(saved));
	struct core_thread thread = { .tid = status->pr_pid,
				      .system_call = (int64_t)saved.orig_rax };
	registers_from_ptrace(&thread.registers, &saved);
	uint64_t failure = -saved.rax;
	thread.was_waiting =
		thread.system_call >= 0 &&
		(failure == EINTR || (failure >= ERESTARTSYS && failure <= ERESTART_RESTARTBLOCK));
	return thread;
}
