/* C++'s new and delete. libstdc++ builds them on malloc(), but jemalloc and tcmalloc do not.
 * Every form takes at most three integer arguments, so one signature passes them all on. */
#include <stdlib.h>

#include "agent/core/lookup.h"
#include "agent/preload/cpp_runtime.h"
#include "agent/preload/sampler.h"
#include "agent/preload/start.h"

typedef void *new_operator(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_operator(void *block, uintptr_t second, uintptr_t third);

/* Where the program begins without a C++ runtime, each plugin brings its own operators, and must
 * be bound to those. */
void new_start(void)
{
	if (!NEXT_NAMED("_Znwm"))
		lookup_withdraw("_Z");
}

/* For a reference that was bound all the same. A plugin's runtime may be unloaded again, so none is
 * remembered. Only the real operator can run the new handler and throw std::bad_alloc. */
static void *new_without_runtime(const char *name, const void *caller, bool is_aligned, size_t size,
				 uintptr_t second, uintptr_t third)
{
	void *block = is_aligned ? aligned_alloc(second, size ? size : 1) : malloc(size ? size : 1);
	return block ? block
		     : ((new_operator *)cpp_runtime_find(caller, name))(size, second, third);
}

#define NEW(name, is_aligned)                                                               \
	PROFD_API new_operator new_##name __asm__("_Z" #name);                              \
	void *new_##name(size_t size, uintptr_t second, uintptr_t third)                    \
	{                                                                                   \
		new_operator *next = NEXT_NAMED("_Z" #name);                                \
		if (unlikely(!next))                                                        \
			return new_without_runtime("_Z" #name, __builtin_return_address(0), \
						   is_aligned, size, second, third);        \
		if (unlikely(next_is_sanitized))                                            \
			return next(size, second, third);                                   \
		uint64_t mark = sampler_mark();                                             \
		return sampler_count(next(size, second, third), size, mark);                \
	}

#define DELETE(name)                                                       \
	PROFD_API delete_operator delete_##name __asm__("_Z" #name);       \
	void delete_##name(void *block, uintptr_t second, uintptr_t third) \
	{                                                                  \
		delete_operator *next = NEXT_NAMED("_Z" #name);            \
		if (sampler_may_hold(block))                               \
			sampler_release(block);                            \
		if (likely(next))                                          \
			next(block, second, third);                        \
		else                                                       \
			free(block);                                       \
	}

NEW(nwm, false)
NEW(nam, false)
NEW(nwmRKSt9nothrow_t, false)
NEW(namRKSt9nothrow_t, false)
NEW(nwmSt11align_val_t, true)
NEW(namSt11align_val_t, true)
NEW(nwmSt11align_val_tRKSt9nothrow_t, true)
NEW(namSt11align_val_tRKSt9nothrow_t, true)

DELETE(dlPv)
DELETE(daPv)
DELETE(dlPvm)
DELETE(daPvm)
DELETE(dlPvRKSt9nothrow_t)
DELETE(daPvRKSt9nothrow_t)
DELETE(dlPvSt11align_val_t)
DELETE(daPvSt11align_val_t)
DELETE(dlPvmSt11align_val_t)
DELETE(daPvmSt11align_val_t)
DELETE(dlPvSt11align_val_tRKSt9nothrow_t)
DELETE(daPvSt11align_val_tRKSt9nothrow_t)
