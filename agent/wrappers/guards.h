/* Tells the agent of memory that the program makes unreadable, which a stack's copy must avoid. */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/core/stack.h"

/* Since Linux 6.13. */
#define ADVICE_GUARD_INSTALL 102

/* Takes any system call, with its first four arguments. */
static inline void guards_before_call(long number, long start, long size, long c, long d)
{
	bool is_unreadable = !(c & PROT_READ);
	if (number == SYS_munmap || (number == SYS_mprotect && is_unreadable) ||
	    (number == SYS_pkey_mprotect && (is_unreadable || (int)d > 0)) ||
	    (number == SYS_mmap && is_unreadable && d & MAP_FIXED) ||
	    (number == SYS_madvise && (int)c == ADVICE_GUARD_INSTALL))
		profd_stack_before_guard(start, size);
}
