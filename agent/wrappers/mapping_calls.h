/* How the wrappers that both libraries have reach agent/preload/mappings.c. Only the preload
 * library defines these functions. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

#define PRELOAD_ONLY __attribute__((weak, visibility("hidden")))

/* Whether a recording wants to hear of a call that returns to @caller. */
PRELOAD_ONLY bool mappings_are_followed(const void *caller);

/* Call it for each mmap(), even with no listener: a later one may need the notice. */
PRELOAD_ONLY void mappings_note_mapper(const void *caller, size_t size);

/* Calls @next, which is libc's function for the system call @number, and raises the events. */
PRELOAD_ONLY long mappings_call(void *next, long number, long a, long b, long c, long d, long e,
				long f);

/* The same for libc's syscall(). */
PRELOAD_ONLY long mappings_call_by_number(void *next, long number, long a, long b, long c, long d,
					  long e, long f);

/* Use it in the wrapper itself, after a NEXT(). */
#define CALLER_IS_FOLLOWED() \
	(mappings_are_followed && mappings_are_followed(__builtin_return_address(0)))

static inline bool system_call_changes_mappings(long number)
{
	return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
	       number == SYS_mprotect || number == SYS_pkey_mprotect;
}
