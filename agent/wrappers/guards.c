/* Stands in front of each call by which a program can put a guard page into a stack. Most of them
 * also take or give back memory. */
#include "agent/wrappers/guards.h"

#include "agent/wrappers/mapping_calls.h"
#include "agent/wrappers/next.h"

PROFD_API int mprotect(void *start, size_t size, int protection)
{
	guards_before_call(SYS_mprotect, (long)start, (long)size, protection, 0);
	__typeof__(&mprotect) next = NEXT(mprotect);
	if (CALLER_IS_FOLLOWED())
		return (int)mappings_call(next, SYS_mprotect, (long)start, (long)size, protection,
					  0, 0, 0);
	return next(start, size, protection);
}

PROFD_API int pkey_mprotect(void *start, size_t size, int protection, int key)
{
	guards_before_call(SYS_pkey_mprotect, (long)start, (long)size, protection, key);
	__typeof__(&pkey_mprotect) next = NEXT(pkey_mprotect);
	if (CALLER_IS_FOLLOWED())
		return (int)mappings_call(next, SYS_pkey_mprotect, (long)start, (long)size,
					  protection, key, 0, 0);
	return next(start, size, protection, key);
}

PROFD_API int madvise(void *start, size_t size, int advice)
{
	guards_before_call(SYS_madvise, (long)start, (long)size, advice, 0);
	return NEXT(madvise)(start, size, advice);
}

PROFD_API int munmap(void *start, size_t size)
{
	guards_before_call(SYS_munmap, (long)start, (long)size, 0, 0);
	__typeof__(&munmap) next = NEXT(munmap);
	if (CALLER_IS_FOLLOWED())
		return (int)mappings_call(next, SYS_munmap, (long)start, (long)size, 0, 0, 0, 0);
	return next(start, size);
}

#define MAP(name)                                                                             \
	PROFD_API __typeof__(mmap) wrap_##name __asm__(#name);                                \
	void *wrap_##name(void *start, size_t size, int protection, int flags, int fd,        \
			  off_t offset)                                                       \
	{                                                                                     \
		guards_before_call(SYS_mmap, (long)start, (long)size, protection, flags);     \
		__typeof__(&mmap) next = NEXT_NAMED(#name);                                   \
		if (mappings_note_mapper)                                                     \
			mappings_note_mapper(__builtin_return_address(0), size);              \
		if (CALLER_IS_FOLLOWED())                                                     \
			return (void *)mappings_call(next, SYS_mmap, (long)start, (long)size, \
						     protection, flags, fd, offset);          \
		return next(start, size, protection, flags, fd, offset);                      \
	}

MAP(mmap)
MAP(mmap64)
