/* The instructions that the agent needs without libc, whose functions a sanitizer intercepts. */
#pragma once

#include <linux/audit.h>
#include <stddef.h>
#include <sys/syscall.h>

#define SYSTEM_AUDIT_ARCH AUDIT_ARCH_X86_64
/* The call by which the loader checks a path, and which a filter therefore allows. */
#define SYSTEM_ACCESS SYS_access
#define SYSTEM_ACCESS_CALL(path, mode) SYS_access, path, mode

/* That of the running kernel. */
#define system_page_size() 4096

static inline long system_enter_kernel(long number, const long arguments[6])
{
	__asm__ volatile("movq 24(%4), %%r10\n\t"
			 "movq 32(%4), %%r8\n\t"
			 "movq 40(%4), %%r9\n\t"
			 "syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(arguments)
			 : "rcx", "r8", "r9", "r10", "r11", "memory");
	return number;
}

static inline void system_copy(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void system_fill(void *to, int byte, size_t size)
{
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}
